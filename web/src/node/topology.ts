// Look-ups in one node of a report.

import type { Gpu, Node, Port, Process } from "../api/types";

/** Two functions of one card share it. */
export const slotOf = (address: string): string => address.replace(/\.\d$/, "");

export const gpuAt = (node: Node, index: number): Gpu | undefined => node.gpus.find((gpu) => gpu.index === index);

/** For a URL. Saved output may give a GPU no index. */
export const gpuId = (node: Node, gpu: Gpu): string =>
  String(gpu.index ?? gpu.pci ?? gpu.uuid ?? `n${node.gpus.indexOf(gpu)}`);

export const gpuName = (gpu: Gpu): string => `GPU ${gpu.index ?? gpu.pci ?? gpu.uuid?.slice(4, 12) ?? "?"}`;

export const processName = (process: Process): string =>
  [process.program, process.script].filter(Boolean).join(" ") || "process";

export const deviceAt = (node: Node, address: string | null) => node.pci.find((device) => device.address === address);

/** The NUMA node of a GPU or a port, or its CPUs where only they are known. Empty if neither is. */
export function homeOf(node: Node, device: Gpu | Port | undefined): string {
  if (!device) return "";
  const gpu = "links" in device ? device : undefined;
  const numa = deviceAt(node, device.pci)?.numa_node ?? gpu?.memory_affinity;
  return numa != null ? `NUMA ${numa}` : gpu?.cpu_affinity ? `CPUs ${gpu.cpu_affinity}` : "";
}

export function cpusOfHome(node: Node, home: string): string | undefined {
  const numa = node.host.numa.find(({ id }) => home === `NUMA ${id}`);
  if (numa || !home.startsWith("NUMA")) return numa?.cpus;
  return node.gpus.find((gpu) => homeOf(node, gpu) === home)?.cpu_affinity ?? undefined;
}

export function groupBy<T>(items: T[], keyOf: (item: T) => string): [key: string, items: T[]][] {
  const groups = new Map<string, T[]>();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.get(key)?.push(item)) groups.set(key, [item]);
  }
  return [...groups];
}

/** In the order of their numbers, with the unknown last. */
export const byHome = <T>(items: T[], home: (item: T) => string) =>
  groupBy(items, home).sort(([a], [b]) => Number(!a) - Number(!b) || a.localeCompare(b, "en", { numeric: true }));

/** Whether a list such as "0-55,112-167" holds the CPU. */
export const holdsCpu = (list: string, cpu: number): boolean =>
  list.split(",").some((part) => {
    const [first = NaN, last = first] = part.split("-").map((text) => parseInt(text));
    return cpu >= first && cpu <= last;
  });

export function rangesOf(numbers: number[]): string {
  const set = new Set(numbers);
  const starts = [...set].filter((number) => !set.has(number - 1)).sort((a, b) => a - b);
  const range = (first: number) => {
    let last = first;
    while (set.has(last + 1)) last++;
    return last > first ? `${first}-${last}` : `${first}`;
  };
  return starts.map(range).join(",");
}
