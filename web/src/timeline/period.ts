import type { Query } from "../api/client";
import type { Route } from "../shell/router";

export const ranges: Record<string, number> = {
  "5m": 300,
  "15m": 900,
  "1h": 3600,
  "6h": 21600,
  "1d": 86400,
  "7d": 604800,
  "30d": 2592000,
};

/** The stretch of time on the axis, in seconds since 1970. */
export interface Period {
  from: number;
  to: number;
  /** The name of its length, unless it was dragged out. */
  range?: string;
  /** For the API. It stays the same while the period moves with the clock. */
  query: Query;
  /** Between two requests; 0 for a period that is over. */
  pollSeconds: number;
}

export function periodOf(query: Route["query"], moment: number | undefined, now: number): Period {
  const fixed = (from: number, to: number) => ({
    from,
    to,
    query: { since: Math.floor(from), until: Math.ceil(to) },
    pollSeconds: 0,
  });
  const [from, to] = [Number(query.from), Number(query.to)];
  if (from > 0 && to > from) return fixed(from, to);
  const range = Object.keys(ranges).find((name) => name === query.range) ?? "1h";
  const seconds = ranges[range] ?? 3600;
  if (moment && moment < now - seconds) return { ...fixed(moment - seconds / 2, moment + seconds / 2), range };
  return {
    from: now - seconds,
    to: now,
    range,
    query: { since: range },
    pollSeconds: Math.min(300, Math.max(5, seconds / 360)),
  };
}

/** An hour, unless the whole history is shorter. */
export const fittingRange = (age: number): string => ["5m", "15m"].find((name) => age < (ranges[name] ?? 0)) ?? "1h";

/** Where a time lies on the axis, in percent. */
export const percentOf = ({ from, to }: Period, time: number): number =>
  Math.min(100, Math.max(0, (100 * (time - from)) / (to - from)));
