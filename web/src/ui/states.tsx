import type { ComponentChildren } from "preact";
import type { Polled } from "../api/poll";
import { ago, capitalised } from "./format";
import { HealthIcon, type State, toneOf } from "./Health";
import "./states.css";

export function Empty({ title, children }: { title: string; children?: ComponentChildren }) {
  return (
    <div class="empty">
      <h3>{title}</h3>
      {children && <div class="muted">{children}</div>}
    </div>
  );
}

export function Loading({ what }: { what: string }) {
  return (
    <div class="empty loading muted" role="status">
      Loading {what}…
    </div>
  );
}

export function Notice({ state, children }: { state: State; children: ComponentChildren }) {
  return (
    <div class={`notice tone-${toneOf(state)}`} role="status">
      <HealthIcon state={state} decorative />
      <div>{children}</div>
    </div>
  );
}

/** In place of data that has not come: loading, or why it failed. */
export function Pending({ polled, what }: { polled: Polled<unknown>; what: string }) {
  if (!polled.error) return <Loading what={what} />;
  return (
    <Empty title={`Could not load ${what}`}>
      <p role="alert">{capitalised(polled.error.message)}</p>
      <button onClick={polled.refresh}>Try again</button>
    </Empty>
  );
}

/** Above data that is no longer being refreshed; nothing while it is. */
export function Stale({ polled }: { polled: Polled<unknown> }) {
  if (polled.state !== "stale") return null;
  return (
    <Notice state="warning">
      <b>Stale:</b> {polled.error?.message}. This is from {ago(polled.updated ?? 0)}.
    </Notice>
  );
}
