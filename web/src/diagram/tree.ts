// The PCI tree as people draw it: a switch's ports are one box, and so are a card's functions.

import type { Gpu, Node, Port } from "../api/types";
import { byHome, deviceAt, groupBy, homeOf, slotOf } from "../node/topology";

export interface Branch {
  key: string;
  /** The two ends of the link to its parent. */
  uplink: string[];
  /** All that the box stands for. */
  addresses: string[];
  gpu?: Gpu;
  ports?: Port[];
  children: Branch[];
  /** Its place in the PCI tree was not seen. */
  adrift?: boolean;
  /** From the top, in rows. */
  row: number;
}

export interface Socket {
  home: string;
  branches: Branch[];
  firstRow: number;
  rows: number;
}

/** From the root port down. */
function bridgesAbove(node: Node, address: string | null): string[] {
  const chain: string[] = [];
  for (let at = deviceAt(node, address)?.parent; at && !chain.includes(at); at = deviceAt(node, at)?.parent)
    chain.unshift(at);
  return chain;
}

function attach(
  node: Node,
  roots: Branch[],
  address: string | null,
  leaf: Pick<Branch, "key" | "gpu" | "ports">,
): void {
  const chain = bridgesAbove(node, address);
  let level = roots;
  // Under the root port, each switch is an upstream port and a downstream port.
  for (let place = 1; place < chain.length; place += 2) {
    const key = chain[place] ?? "";
    let box = level.find((branch) => branch.key === key);
    if (!box)
      level.push((box = { key, uplink: chain.slice(place - 1, place + 1), addresses: [], children: [], row: 0 }));
    box.addresses.push(...chain.slice(place, place + 2));
    level = box.children;
  }
  const addresses = address ? [address] : [];
  level.push({
    ...leaf,
    addresses,
    uplink: [...chain.slice(-1), ...addresses],
    children: [],
    adrift: chain.length === 0,
    row: 0,
  });
}

export const depthOf = (branches: Branch[]): number =>
  Math.max(0, ...branches.map(({ children }) => (children.length > 0 ? 1 + depthOf(children) : 0)));

export const everyBranch = (branches: Branch[]): Branch[] =>
  branches.flatMap((branch) => [branch, ...everyBranch(branch.children)]);

/** `leastRows` leaves room for what is written in a CPU's box. */
export function socketsOf(node: Node, leastRows: (home: string) => number): Socket[] {
  const cards = groupBy(node.ports, (port) => (port.pci ? slotOf(port.pci) : port.name));
  const leaves = [
    ...node.gpus.map((gpu, place) => ({ key: `gpu${place}`, gpu, address: gpu.pci, home: homeOf(node, gpu) })),
    ...cards.map(([key, ports]) => ({ key, ports, address: ports[0]?.pci ?? null, home: homeOf(node, ports[0]) })),
  ];
  // A process can run on a CPU that has no device.
  const homes = [
    ...node.host.numa.filter(({ cpus }) => cpus).map(({ id }) => `NUMA ${id}`),
    ...leaves.map(({ home }) => home),
  ];

  let row = 0;
  const place = (branch: Branch) => {
    const first = row;
    branch.children.forEach(place);
    if (branch.children.length === 0) row += 1;
    branch.row = (first + row - 1) / 2;
    if (branch.children.length > 0) row += 0.2;
  };
  return byHome(homes, (home) => home).map(([home]) => {
    const branches: Branch[] = [];
    for (const leaf of leaves.filter((each) => each.home === home)) attach(node, branches, leaf.address, leaf);
    const firstRow = row;
    branches.forEach(place);
    const rows = Math.max(row - firstRow, leastRows(home));
    row = firstRow + rows + 0.5;
    return { home, branches, firstRow, rows };
  });
}
