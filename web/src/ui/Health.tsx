import type { ComponentChildren } from "preact";
import type { Health, Severity } from "../api/types";
import "./health.css";

export type State = Health | Severity | "silent";
export type Tone = "ok" | "info" | "unknown" | "silent" | "warning" | "critical";

export const toneOf = (state: State): Tone =>
  state === "degraded" ? "warning" : state === "failed" ? "critical" : state;

/** One silhouette each, so that none depends on colour. Paths in a box of 12 by 12, to fill even-odd. */
export const shapes: Record<Tone, string> = {
  ok: "M.8 6.6 2 5.4l2.4 2.4L10 2.2l1.2 1.2-6.8 6.8z",
  info: "M6 .5a5.5 5.5 0 1 0 0 11 5.5 5.5 0 0 0 0-11zM5.3 5.2h1.4V9H5.3zM5.3 3h1.4v1.4H5.3z",
  unknown: "M6 1a5 5 0 1 0 0 10A5 5 0 0 0 6 1zM6 2.4a3.6 3.6 0 1 1 0 7.2 3.6 3.6 0 0 1 0-7.2z",
  silent: "M1 1h10v10H1zM3 5.3h6v1.4H3z",
  warning: "M6 .4 12 11.2H0zM5.35 4.2h1.3v3.5h-1.3zM5.35 8.6h1.3v1.3h-1.3z",
  critical:
    "M3.6 .2h4.8l3.4 3.4v4.8l-3.4 3.4H3.6L.2 8.4V3.6zM4.1 3.1l-1 1L5 6 3.1 7.9l1 1L6 7l1.9 1.9 1-1L7 6l1.9-1.9-1-1L6 5z",
};

/** Without `decorative`, it is read out as its state. */
export function HealthIcon({ state, decorative }: { state: State; decorative?: boolean }) {
  const tone = toneOf(state);
  const naming = decorative ? { "aria-hidden": true } : { role: "img" as const, "aria-label": state };
  return (
    <svg class={`icon health tone-${tone}`} viewBox="0 0 12 12" {...naming}>
      <path d={shapes[tone]} fill-rule="evenodd" />
    </svg>
  );
}

export function HealthBadge({ state, children }: { state: State; children?: ComponentChildren }) {
  return (
    <span class={`badge tone-${toneOf(state)}`}>
      <HealthIcon state={state} decorative />
      {children ?? state}
    </span>
  );
}
