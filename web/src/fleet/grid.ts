// Where each node is on the map. Lengths are CSS pixels.

import type { FleetNode } from "./types";

const wantedHeight = 560;
const leastPitch = 4;
const mostPitch = 22;
/** The least size at which the shapes can be told apart. On a dense map, a mark covers its neighbours. */
const leastMark = 11;

export interface Grid {
  pitch: number;
  mark: number;
  /** Room for the marks at the edge. */
  margin: number;
  columns: number;
  width: number;
  height: number;
}

export function gridFor(nodes: number, width: number): Grid {
  const fitting = Math.round(Math.sqrt((width * wantedHeight) / nodes));
  const pitch = Math.min(Math.max(fitting, leastPitch), mostPitch);
  const mark = Math.max(pitch - 3, leastMark);
  const margin = Math.max(0, Math.ceil((mark - pitch) / 2));
  const columns = Math.max(1, Math.floor((width - 2 * margin) / pitch));
  return { pitch, mark, margin, columns, width, height: Math.ceil(nodes / columns) * pitch + 2 * margin };
}

export function centre({ pitch, margin, columns }: Grid, index: number): { x: number; y: number } {
  return { x: margin + ((index % columns) + 0.5) * pitch, y: margin + (Math.floor(index / columns) + 0.5) * pitch };
}

/** The nearest mark that covers the point, else the tile under it. */
export function indexAt(grid: Grid, nodes: FleetNode[], x: number, y: number): number | undefined {
  let nearest: number | undefined;
  let least = Infinity;
  nodes.forEach((node, index) => {
    const at = centre(grid, index);
    const distance = Math.max(Math.abs(at.x - x), Math.abs(at.y - y));
    const marked = node.state !== "ok";
    if (distance > (marked ? Math.max(grid.mark, grid.pitch) : grid.pitch) / 2) return;
    const rank = marked ? distance : distance + grid.mark;
    if (rank < least) [nearest, least] = [index, rank];
  });
  return nearest;
}

/** Where a key leads from `index`, if it is one of the map's. */
export function indexAfterKey(key: string, index: number, grid: Grid, nodes: FleetNode[]): number | undefined {
  const moves: Record<string, () => number> = {
    ArrowLeft: () => index - 1,
    ArrowRight: () => index + 1,
    ArrowUp: () => index - grid.columns,
    ArrowDown: () => index + grid.columns,
    Home: () => 0,
    End: () => nodes.length - 1,
    n: () => nodes.findIndex((node, other) => other > index && node.state !== "ok"),
    p: () => nodes.findLastIndex((node, other) => other < index && node.state !== "ok"),
  };
  const target = moves[key]?.();
  return target === undefined || nodes[target] ? target : index;
}
