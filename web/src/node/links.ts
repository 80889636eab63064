// A GPU's NVLinks, and sums over them.

import type { Gpu, Link, Measured } from "../api/types";
import { quantity, rate } from "../ui/quantity";
import { slotOf } from "./topology";

/** Each NVLink generation has its own few of these. */
export const linkErrors = [
  "flit_crc_errors",
  "data_crc_errors",
  "replays",
  "receive_errors",
  "symbol_errors",
  "effective_errors",
  "integrity_errors",
  "malformed_packets",
  "header_errors",
  "buffer_overruns",
];

/** Boards leave some links unwired, and those have no counters. */
export const wiredLinks = (gpu: Gpu): Link[] =>
  gpu.links.filter((link) => link.peer !== "unknown" || link.signals.state !== 0 || Number(link.signals.tx) > 0);

export const leadsTo = (link: Link, gpu: Gpu): boolean =>
  (link.peer_uuid !== null && link.peer_uuid === gpu.uuid) ||
  (link.peer_pci !== null && gpu.pci !== null && slotOf(link.peer_pci) === slotOf(gpu.pci));

export const isSwitched = (gpu: Gpu): boolean => gpu.links.some((link) => link.peer === "nvswitch");

/** A link that is down no longer says where it led. */
export const switchLinks = (gpu: Gpu): Link[] =>
  wiredLinks(gpu).filter((link) => link.peer === "nvswitch" || link.peer === "unknown");

export const activeCount = (links: Link[]): number => links.filter((link) => link.signals.state === 1).length;

export function activeText(links: Link[]): string {
  if (!links.some((link) => typeof link.signals.state === "number")) return "not seen";
  const asleep = links.filter((link) => link.signals.state === 2).length;
  return `${activeCount(links)} of ${links.length}${asleep > 0 ? `, ${asleep} asleep` : ""}`;
}

/** A sum, or the reason that there is none. `value` is the rate where there is one, and otherwise absent. */
export interface Sum {
  text: string;
  value?: number;
  total?: number;
}

export function sumOf(devices: Measured[], signals: string[], unit = ""): Sum {
  const parts = devices.flatMap((device) =>
    signals.map((signal) => ({ total: device.signals[signal], rate: device.per_second?.[signal] })),
  );
  // A part that could not be read would make the sum too low.
  const unread = parts.find(({ total }) => total === "failed" || total === "denied");
  if (unread) return { text: String(unread.total) };
  const read = parts.filter(({ total }) => typeof total === "number");
  if (read.length === 0) return { text: parts.some(({ total }) => total) ? "unsupported" : "not seen" };
  const total = read.reduce((sum, part) => sum + Number(part.total), 0);
  if (read.some((part) => part.rate === undefined)) return { text: `${quantity(total, unit)} in all`, total };
  const value = read.reduce((sum, part) => sum + (part.rate ?? 0), 0);
  return { text: rate(value, unit), value, total };
}
