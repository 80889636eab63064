// From the API's series to the lines of a chart.

import type { SignalHistory } from "../api/types";
import { groupBy } from "../node/topology";

export interface Lines {
  times: number[];
  lines: { device: string; values: (number | null)[] }[];
}

type Points = [time: number, value: number][];

/** Longer than this between two points, nothing was recorded. */
function longestStep(points: Points, step: number): number {
  const steps = points
    .slice(1)
    .map(([time], place) => time - (points[place]?.[0] ?? time))
    .sort((a, b) => a - b);
  // Old history is coarser than new, and a hub's samples are 10 s apart.
  return 3 * Math.max(step, 10, steps[Math.floor(steps.length * 0.9) - 1] ?? 0);
}

/** A value for each slot of `step` seconds that a pair of points spans. A counter gives its rate; one that fell was reset. */
function slotted(points: Points, counter: boolean, step: number): Map<number, number> {
  const slots = new Map<number, number>();
  const longest = longestStep(points, step);
  points.forEach(([time, value], place) => {
    const [before, was] = points[place - 1] ?? [-Infinity, 0];
    const joined = time - before <= longest && time > before;
    if (counter && (!joined || value < was)) return;
    const last = Math.round(time / step);
    const first = joined ? Math.min(last, Math.round(before / step) + 1) : last;
    for (let slot = first; slot <= last; slot++)
      slots.set(slot, counter ? (value - was) / (time - before) : slot === last ? value : was);
  });
  return slots;
}

/** The counters of a GPU's links become one line. */
export function linesOf({ scope, kind, series }: SignalHistory, step: number): Lines {
  const counter = kind === "counter";
  const slottedSeries = series.map(({ device, points }) => ({ device, slots: slotted(points, counter, step) }));
  const used = [...new Set(slottedSeries.flatMap(({ slots }) => [...slots.keys()]))];
  if (used.length === 0) return { times: [], lines: [] };
  const first = Math.min(...used);
  const slots = Array.from({ length: Math.max(...used) - first + 1 }, (_, place) => first + place);

  const owner = ({ device }: { device: string }) => (scope === "link" ? (device.split("/")[0] ?? device) : device);
  const lines = groupBy(slottedSeries, owner).map(([device, parts]) => ({
    device,
    values: slots.map((slot) => {
      const values = parts.flatMap((part) => part.slots.get(slot) ?? []);
      if (values.length === 0) return null;
      return counter ? values.reduce((sum, value) => sum + value) : Math.max(...values);
    }),
  }));
  return { times: slots.map((slot) => slot * step), lines };
}
