import type { Finding, Gpu, Health, Node, Severity } from "../api/types";
import { slotOf } from "./topology";

/** One node, with its findings and the one that is selected. */
export interface Scene {
  node: Node;
  findings: Finding[];
  selected?: Finding;
}

export const worstSeverity = (findings: Finding[]): Severity | undefined =>
  (["critical", "warning"] as const).find((severity) => findings.some((finding) => finding.severity === severity));

export const isFaulty = (health?: Health): boolean => health === "degraded" || health === "failed";

export const namesAddress = ({ marks }: Finding, address: string | null): boolean =>
  address !== null && marks.pci.some((each) => slotOf(each) === slotOf(address));

export const namesGpu = (finding: Finding, gpu: Gpu): boolean =>
  finding.marks.gpus.some((index) => index === gpu.index) || namesAddress(finding, gpu.pci);

export const namesLink = ({ marks }: Finding, gpu: Gpu, link: number): boolean =>
  marks.links.some((each) => each.gpu === gpu.index && each.link === link);

/** It names the GPU, or a process on it. */
export const concernsGpu = (node: Node, finding: Finding, gpu: Gpu): boolean =>
  namesGpu(finding, gpu) ||
  node.processes.some(({ pid, gpus }) => finding.marks.pids.includes(pid) && gpus.some((index) => index === gpu.index));
