// Findings and jobs as stretches of time, from the entries that open and end them.

import type { Entry } from "../api/types";

export interface Span {
  entry: Entry;
  name: string;
  from: number;
  /** Absent while it lasts. */
  to?: number;
}

function spansOf(
  entries: Entry[],
  keyOf: (entry: Entry) => string,
  ends: (entry: Entry) => boolean,
  nameOf = keyOf,
): Span[] {
  const spans: Span[] = [];
  const open = new Map<string, Span>();
  for (const entry of entries) {
    const key = keyOf(entry);
    let span = open.get(key);
    if (!span) {
      // What ends without having begun began before these entries.
      span = {
        entry,
        name: nameOf(entry),
        from: ends(entry) || entry.kind === "updated" ? -Infinity : entry.timestamp,
      };
      spans.push(span);
      open.set(key, span);
    }
    if (entry.kind === "updated") span.entry = entry;
    if (!ends(entry)) continue;
    span.to = entry.timestamp;
    open.delete(key);
  }
  return spans;
}

export function findingSpans(entries: Entry[]): Span[] {
  const own = entries.filter(({ kind }) => kind === "opened" || kind === "updated" || kind === "cleared");
  // A finding's id changes when it spreads to another device, and its rule does not.
  const opened = new Map<string | undefined, string[]>();
  const keys = new Map(
    own.map((entry) => {
      const ids = opened.get(entry.rule) ?? [];
      const id = entry.finding ?? "";
      const key = entry.kind === "opened" || ids.includes(id) ? id : (ids[0] ?? id);
      opened.set(
        entry.rule,
        entry.kind === "cleared" ? ids.filter((each) => each !== key) : [...new Set([...ids, key])],
      );
      return [entry, key];
    }),
  );
  return spansOf(
    own,
    (entry) => keys.get(entry) ?? "",
    ({ kind }) => kind === "cleared",
    ({ rule, title }) => rule ?? title,
  );
}

// An entry names its job only in its title.
const jobName = ({ title }: Entry) => title.replace(/ (ended|(started|is running) on GPUs? [\d,-]+)\.$/, "");

export const jobSpans = (entries: Entry[]): Span[] =>
  spansOf(
    entries.filter(({ kind }) => kind === "job"),
    jobName,
    ({ title }) => title.endsWith(" ended."),
  );
