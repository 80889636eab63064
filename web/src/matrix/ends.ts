// What is measured at each end of a cell.

import type { Gpu, Link, Measured, Node } from "../api/types";
import { isSwitched, leadsTo, linkErrors, switchLinks } from "../node/links";
import { gpuAt } from "../node/topology";
import { type Cell, portNamed } from "./cells";

export interface End {
  name: string;
  gpu?: Gpu;
  links: Link[];
  devices: Measured[];
  counters: { tx: string; rx: string; errors: string[]; recoveries: string };
}

const ofLinks = { tx: "tx", rx: "rx", errors: linkErrors, recoveries: "recoveries" };
const ofPcie = {
  tx: "pcie_tx",
  rx: "pcie_rx",
  errors: ["pcie_replays", "pcie_correctable_errors", "pcie_nonfatal_errors", "pcie_fatal_errors"],
  recoveries: "pcie_recoveries",
};
const ofPort = {
  tx: "tx",
  rx: "rx",
  errors: ["symbol_errors", "receive_errors", "integrity_errors", "phy_symbol_errors", "phy_crc_errors"],
  recoveries: "link_recoveries",
};

/** `note` says whose traffic the numbers count. */
export function endsOf(node: Node, cell: Cell): { ends: End[]; note: string } {
  const gpus = cell.gpus.map((index) => ({ name: `GPU ${index}`, gpu: gpuAt(node, index) }));
  if (cell.path.startsWith("NV")) {
    const direct = gpus.map(({ gpu }, place) => {
      const other = gpus[1 - place]?.gpu;
      return gpu?.links.filter((link) => other && leadsTo(link, other)) ?? [];
    });
    const switched = direct.flat().length === 0 && gpus.some(({ gpu }) => gpu && isSwitched(gpu));
    const ends = gpus.map((end, place) => {
      const links = (switched && end.gpu ? switchLinks(end.gpu) : direct[place]) ?? [];
      return { ...end, links, devices: links, counters: ofLinks };
    });
    if (switched)
      return {
        ends,
        note: "Through NVSwitches: these are each GPU's own links, which also carry its traffic with other GPUs.",
      };
    return {
      ends,
      note:
        direct.flat().length > 0
          ? "The links that join these two GPUs directly."
          : "The links between these GPUs were not seen.",
    };
  }
  const ends: End[] = gpus.map((end) => ({ ...end, links: [], devices: end.gpu ? [end.gpu] : [], counters: ofPcie }));
  if (!cell.nic) return { ends, note: "These are each GPU's PCIe counters, for all its traffic." };
  const port = portNamed(node, cell.nic);
  return {
    ends: [{ name: cell.nic, links: [], devices: port ? [port] : [], counters: ofPort }, ...ends],
    note: "These are the NIC's network port and the GPU's PCIe link, for all their traffic.",
  };
}
