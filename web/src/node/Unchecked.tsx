import type { Coverage } from "../api/types";
import { Command } from "../ui/Command";
import { capitalised, count } from "../ui/format";
import { HealthIcon } from "../ui/Health";
import { groupBy } from "./topology";

const firstShown = 5;

function Rules({ names }: { names: string[] }) {
  const more = names.length > firstShown ? ` and ${names.length - firstShown} more` : "";
  return (
    <code class="muted" title={names.join(", ")}>
      {names.slice(0, firstShown).join(", ")}
      {more}
    </code>
  );
}

const reasons = (coverage: Coverage[]) =>
  groupBy(coverage, ({ reason }) => reason ?? "no reason was given").map(([reason, rules]) => (
    <li key={reason}>
      <HealthIcon state="unknown" decorative />
      <span>
        {capitalised(reason)} <Rules names={rules.map(({ rule }) => rule)} />
      </span>
    </li>
  ));

export function Unchecked({ coverage, next }: { coverage: Coverage[]; next: string[] }) {
  if (coverage.length + next.length === 0) return null;
  const having = (state: Coverage["state"]) => coverage.filter((rule) => rule.state === state);
  const [passed, excused] = [having("passed"), having("not-applicable")];
  // A rule that passed or found something may still have missed a device.
  const gapped = coverage.filter(({ state, reason }) => state === "unknown" || (reason && state !== "not-applicable"));
  const gaps = reasons(gapped);
  return (
    <section class="card unchecked" aria-label="Not checked">
      <header>
        <h2>Not checked</h2>
        {coverage.length > 0 && (
          <span class="muted small">
            {gaps.length === 0
              ? "Nothing: every rule that applies was judged"
              : `${gapped.length} of ${count(coverage.length, "rule")}, in whole or in part`}
          </span>
        )}
      </header>
      <div class="stack">
        {gaps.length > 0 && <ul>{gaps.slice(0, firstShown)}</ul>}
        {gaps.length > firstShown && (
          <details>
            <summary>{count(gaps.length - firstShown, "more reason")}</summary>
            <ul>{gaps.slice(firstShown)}</ul>
          </details>
        )}
        {next.length > 0 && <h4>To see more</h4>}
        {next.map((command) => (
          <Command key={command} text={command} />
        ))}
        {passed.length > 0 && (
          <details>
            <summary>{passed.length} passed</summary>
            <code>{passed.map(({ rule }) => rule).join(", ")}</code>
          </details>
        )}
        {excused.length > 0 && (
          <details>
            <summary>{excused.length} not applicable</summary>
            <ul>{reasons(excused)}</ul>
          </details>
        )}
      </div>
    </section>
  );
}
