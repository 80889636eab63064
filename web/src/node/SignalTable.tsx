import { useSignals } from "../api/signals";
import type { Measured, Scope, Signal } from "../api/types";
import { rate, readingText, signalName } from "../ui/quantity";

/** Every signal that was read, then the names of those that were not, by reason. */
export function SignalTable({ scope, device }: { scope: Scope; device: Measured }) {
  const table = useSignals(scope);
  // A newer agent may send signals that this server's table lacks.
  const extra = Object.keys(device.signals)
    .filter((name) => !table.some(({ signal }) => signal === name))
    .map((signal): Signal => ({ scope, signal, kind: "gauge", unit: "", help: "" }));
  const signals = [...table, ...extra];
  const lacking = (reason: string) => signals.filter((signal) => readingText(device, signal) === reason);

  const entry = (signal: Signal) => {
    const change = device.per_second?.[signal.signal];
    return (
      <div key={signal.signal} title={`${signal.signal}: ${signal.help}`}>
        <dt>{signalName(signal.signal)}</dt>
        <dd>
          {change ? <span class="muted">+{rate(change, signal.unit)} · </span> : null}
          {readingText(device, signal)}
        </dd>
      </div>
    );
  };
  return (
    <div class="stack">
      <dl class="facts">{signals.filter(({ signal }) => typeof device.signals[signal] === "number").map(entry)}</dl>
      {["failed", "denied", "unsupported", "not seen"].map((reason) => {
        const names = lacking(reason).map(({ signal }) => signal);
        return names.length === 0 ? null : (
          <details key={reason} class="small muted">
            <summary>
              {names.length} {reason}
            </summary>
            <code>{names.join(", ")}</code>
          </details>
        );
      })}
    </div>
  );
}
