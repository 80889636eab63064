// The matrix as rows of cells: GPUs, then NICs, against GPUs, each grouped by NUMA node.

import type { Finding, Gpu, Health, Node, Pair, Port } from "../api/types";
import { byHome, gpuAt, homeOf } from "../node/topology";

export interface Cell {
  /** "0-2" or "mlx5_0-2", as in the URL. */
  id: string;
  title: string;
  path: string;
  health: Health;
  gpus: number[];
  pair?: Pair;
  nic?: string;
}

export interface Row {
  name: string;
  gpu?: number;
  /** Beside the columns. A GPU has no cell with itself. */
  cells: (Cell | undefined)[];
}

export interface Band {
  kind: "GPUs" | "NICs";
  home: string;
  rows: Row[];
}

export const routes: Record<string, string> = {
  PIX: "one PCIe switch",
  PXB: "several PCIe switches",
  PHB: "a CPU's host bridge",
  NODE: "host bridges of one NUMA node",
  SYS: "the link between CPUs",
};

export function routeText(path: string): string {
  const links = /^NV(\d+)$/.exec(path)?.[1];
  if (links) return links === "1" ? "1 NVLink" : `${links} bonded NVLinks`;
  return routes[path] ? `through ${routes[path]}` : "the route was not seen";
}

export const portNamed = (node: Node, name?: string): Port | undefined => node.ports.find((port) => port.name === name);

export const covers = ({ marks }: Finding, { pair, nic, gpus }: Cell): boolean =>
  pair
    ? marks.pairs.some(({ a, b }) => a === pair.a && b === pair.b)
    : marks.nics.some((mark) => mark.nic === nic && mark.gpu === gpus[0]);

const hasIndex = (gpu: Gpu): gpu is Gpu & { index: number } => gpu.index !== null;

export function layOut(node: Node): { groups: [home: string, gpus: number[]][]; bands: Band[] } {
  const indexes = new Set([
    ...node.gpus.filter(hasIndex).map((gpu) => gpu.index),
    ...node.pairs.flatMap(({ a, b }) => [a, b]),
  ]);
  const groups = byHome(
    [...indexes].sort((a, b) => a - b),
    (index) => homeOf(node, gpuAt(node, index)),
  );
  const columns = groups.flatMap(([, gpus]) => gpus);
  const pairs = new Map(node.pairs.map((pair) => [`${pair.a}-${pair.b}`, pair]));

  const pairCell = (row: number, column: number): Cell | undefined => {
    if (row === column) return undefined;
    const [a, b] = [Math.min(row, column), Math.max(row, column)];
    const pair = pairs.get(`${a}-${b}`) ?? {
      a,
      b,
      path: "unknown",
      health: "unknown",
      p2p: "unknown",
      transport: null,
    };
    return {
      id: `${a}-${b}`,
      title: `GPU ${a} and GPU ${b}`,
      path: pair.path,
      health: pair.health,
      gpus: [a, b],
      pair,
    };
  };
  const gpuBands = groups.map(([home, gpus]): Band => ({
    kind: "GPUs",
    home,
    rows: gpus.map((gpu) => ({ name: `GPU ${gpu}`, gpu, cells: columns.map((column) => pairCell(gpu, column)) })),
  }));
  const nicBands = byHome(node.nics, (nic) => homeOf(node, portNamed(node, nic.name))).map(([home, nics]): Band => ({
    kind: "NICs",
    home,
    rows: nics.map(({ name, paths, health }) => ({
      name,
      cells: columns.map((gpu) => ({
        id: `${name}-${gpu}`,
        title: `${name} and GPU ${gpu}`,
        path: paths[gpu] ?? "unknown",
        health: health[gpu] ?? "unknown",
        gpus: [gpu],
        nic: name,
      })),
    })),
  }));
  return { groups, bands: [...gpuBands, ...nicBands] };
}
