import { usePoll } from "./poll";
import type { Scope, Signal } from "./types";

interface Table {
  signals: Signal[];
}

// A file from --html carries the table; a server gives it once.
const saved = document.getElementById("signals")?.textContent;
let table = saved ? (JSON.parse(saved) as Table) : undefined;

/** Empty until the table has come. */
export function useSignals(scope?: Scope): Signal[] {
  const { data } = usePoll<Table>(table ? null : "signals", 5);
  table ??= data;
  return table?.signals.filter((signal) => !scope || signal.scope === scope) ?? [];
}
