import type { Node, Process } from "../api/types";
import type { Scene } from "../node/findings";
import { cpusOfHome, holdsCpu, processName, rangesOf } from "../node/topology";
import { Box, cut, lookOf, rowHeight } from "./parts";
import type { Socket } from "./tree";

export const cpuWidth = 216;
const mostListed = 8;
const [headHeight, entryHeight] = [46, 38];

/** The processes that ran on this NUMA node's CPUs, or may run there if no more is known. */
function residents(node: Node, home: string): { process: Process; where: string }[] {
  const local = cpusOfHome(node, home) ?? "";
  return node.processes.flatMap((process) => {
    const used = Object.keys(process.cpu_seconds).map(Number);
    const here = used.filter((cpu) => holdsCpu(local, cpu));
    if (here.length > 0) return [{ process, where: `CPUs ${rangesOf(here)}` }];
    const startsIn = (a: string, b: string) => a.split(",").some((part) => holdsCpu(b, parseInt(part)));
    const allowed = process.allowed_cpus ?? "";
    return used.length === 0 && (startsIn(allowed, local) || startsIn(local, allowed))
      ? [{ process, where: "allowed here" }]
      : [];
  });
}

export function cpuRows(node: Node, home: string): number {
  const number = residents(node, home).length;
  return (headHeight + Math.min(number, mostListed) * entryHeight + (number > mostListed ? 22 : 4)) / rowHeight;
}

export function Cpu({ scene, socket: { home, firstRow, rows } }: { scene: Scene; socket: Socket }) {
  const cpus = cpusOfHome(scene.node, home);
  const entries = residents(scene.node, home)
    .map((entry) => ({ ...entry, look: lookOf(scene, ({ marks }) => marks.pids.includes(entry.process.pid)) }))
    .sort((a, b) => Number(!a.look.tone) - Number(!b.look.tone));
  return (
    <g class="cpu" transform={`translate(1 ${firstRow * rowHeight})`}>
      <rect y="3" width={cpuWidth - 1} height={rows * rowHeight - 6} rx="7" />
      <text class="strong" x="10" y="19">
        {cut(home.startsWith("NUMA") ? `CPU · ${home}` : home || "CPU not known", 28)}
      </text>
      {cpus && (
        <text class="faint" x="10" y="34">
          {cut(`CPUs ${cpus}`, 32)}
        </text>
      )}
      {entries.slice(0, mostListed).map(({ process, where, look }, place) => (
        <Box
          key={process.pid}
          kind="process"
          x={7}
          y={headHeight + place * entryHeight + 16}
          width={cpuWidth - 15}
          height={34}
          look={look}
          title={`${processName(process)} (PID ${process.pid}), ${where}`}
        >
          <text x="7" y="-7">
            {cut(processName(process), 26)}
          </text>
          <text class="faint" x="7" y="8">
            {cut(`GPU ${rangesOf(process.gpus)} · ${where}`, 32)}
          </text>
        </Box>
      ))}
      {entries.length > mostListed && (
        <text class="faint" x="10" y={headHeight + mostListed * entryHeight + 6}>
          and {entries.length - mostListed} more
        </text>
      )}
    </g>
  );
}
