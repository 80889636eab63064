import type { Finding, Gpu, Port } from "../api/types";
import { concernsGpu, namesAddress, namesGpu, type Scene } from "../node/findings";
import { deviceAt, gpuId, gpuName, processName } from "../node/topology";
import { hrefWith } from "../shell/router";
import { HealthIcon, toneOf } from "../ui/Health";
import { numberOf, quantity } from "../ui/quantity";
import { Empty } from "../ui/states";
import { Cpu, cpuRows, cpuWidth } from "./Cpu";
import { NvLinks } from "./NvLinks";
import { Box, cut, lookOf, middleOf, rowHeight, shortAddress, Wire } from "./parts";
import { type Branch, depthOf, everyBranch, socketsOf } from "./tree";
import "./diagram.css";

const [gap, switchWidth, gpuWidth, nicWidth, fabricRoom] = [40, 84, 212, 104, 250];

interface Placed {
  scene: Scene;
  x: number;
  y: number;
}

function GpuBox({ scene, gpu, x, y }: Placed & { gpu: Gpu }) {
  const processes = scene.node.processes.filter((process) => process.gpus.some((index) => index === gpu.index));
  const doing =
    processes.length > 1
      ? `${processes.length} processes`
      : processes[0]
        ? processName(processes[0])
        : gpu.index === null
          ? ""
          : gpu.pci;
  const look = {
    ...lookOf(scene, (finding) => concernsGpu(scene.node, finding, gpu)),
    tone: gpu.health === "ok" ? undefined : toneOf(gpu.health),
  };
  return (
    <a href={hrefWith({ view: "gpus", gpu: gpuId(scene.node, gpu) })} aria-label={`${gpuName(gpu)}, ${gpu.health}`}>
      <Box
        kind="gpu"
        x={x}
        y={y}
        width={gpuWidth}
        look={look}
        title={[gpuName(gpu), gpu.model, gpu.pci].filter(Boolean).join(" · ")}
      >
        <text x="8">
          <tspan class="strong">{gpuName(gpu)}</tspan>
          <tspan class="faint" dx="8">
            {cut(gpu.index === null ? "" : (doing ?? ""), 24)}
          </tspan>
        </text>
      </Box>
    </a>
  );
}

function NicBox({ scene, ports, x, y }: Placed & { ports: Port[] }) {
  const [port] = ports;
  if (!port) return null;
  const names = (finding: Finding) =>
    namesAddress(finding, port.pci) || ports.some(({ name }) => finding.marks.ports.includes(name));
  const onCable = (finding: Finding) => finding.segment === "nic-to-switch" || finding.segment === "fabric";
  const up = ports.find((each) => each.signals.state === 4);
  const speed = numberOf(up, "rate");
  const down = ports.every((each) => numberOf(each, "state") !== undefined) ? "not active" : "not seen";
  const network = `${port.link_layer === "InfiniBand" ? "IB" : "Eth"} ${!up ? down : speed ? quantity(speed, "gigabits_per_second") : "active"}`;
  const end = x + nicWidth;
  return (
    <>
      <Wire
        path={`M${end} ${y}h30`}
        at={[end + 15, y]}
        unseen={!up}
        look={lookOf(scene, (finding) => onCable(finding) && names(finding))}
      />
      <text class="faint network" x={end + 35} y={y}>
        {network}
      </text>
      <Box
        kind="nic"
        x={x}
        y={y}
        width={nicWidth}
        height={22}
        look={lookOf(scene, names)}
        title={`${ports.map(({ name }) => name).join(", ")} ${port.pci ?? ""}`}
      >
        <text x="8">
          {cut(port.name, 11)}
          {ports.length > 1 && <tspan class="faint"> +{ports.length - 1}</tspan>}
        </text>
      </Box>
    </>
  );
}

/** `from` is where its line starts, and `leafX` the column of GPUs and NICs. */
function Subtree({
  scene,
  branch,
  from,
  leafX,
}: {
  scene: Scene;
  branch: Branch;
  from: [number, number];
  leafX: number;
}) {
  const { gpu, ports, children, uplink, addresses } = branch;
  const [x, y] = [children.length > 0 ? from[0] + gap : leafX, middleOf(branch.row)];
  const onPcie = (finding: Finding) =>
    (finding.segment === "gpu-to-pcie" || finding.segment === "pcie-to-nic") &&
    (uplink.some((address) => namesAddress(finding, address)) || (!!gpu && namesGpu(finding, gpu)));
  const device = deviceAt(scene.node, uplink.at(-1) ?? null);
  const [speed, lanes] = [numberOf(device, "speed"), numberOf(device, "width")];
  const look = lookOf(scene, onPcie);
  const why = [speed && lanes ? `PCIe ${speed} GT/s x${lanes}` : "", look.why].filter(Boolean).join("\n");
  return (
    <>
      <Wire
        path={`M${from[0]} ${from[1]}h12V${y}H${x}`}
        at={[x - 14, y]}
        look={{ ...look, why }}
        unseen={branch.adrift}
      />
      {children.map((child) => (
        <Subtree key={child.key} scene={scene} branch={child} from={[x + switchWidth, y]} leafX={leafX} />
      ))}
      {gpu && <GpuBox scene={scene} gpu={gpu} x={x} y={y} />}
      {ports && <NicBox scene={scene} ports={ports} x={x} y={y} />}
      {children.length > 0 && (
        <Box
          kind="switch"
          x={x}
          y={y}
          width={switchWidth}
          height={children.length > 1 ? 36 : 27}
          title={`PCIe switch ${branch.key}`}
          look={lookOf(scene, (finding) => addresses.some((address) => namesAddress(finding, address)))}
        >
          <text x="8" y="-6">
            Switch
          </text>
          <text class="faint" x="8" y="7">
            {shortAddress(branch.key)}
          </text>
        </Box>
      )}
    </>
  );
}

export function Diagram({ scene }: { scene: Scene }) {
  const { node, selected } = scene;
  if (node.gpus.length + node.ports.length === 0)
    return (
      <div class="card">
        <Empty title="No GPU or NIC was seen" />
      </div>
    );
  const sockets = socketsOf(node, (home) => cpuRows(node, home));
  const roots = sockets.flatMap((socket) => socket.branches);
  const leafX = cpuWidth + gap + depthOf(roots) * (switchWidth + gap);
  const width = leafX + gpuWidth + fabricRoom;
  const height = Math.max(...sockets.map(({ firstRow, rows }) => firstRow + rows)) * rowHeight;
  const gpus = everyBranch(roots).flatMap(({ gpu, row }) => (gpu ? [{ gpu, y: middleOf(row) }] : []));
  return (
    <section class="card" aria-label="Diagram">
      <header>
        <h2>Diagram</h2>
        <span class="muted small">CPUs with their processes, PCIe switches, GPUs and NICs, and NVLink</span>
      </header>
      <div class="scroll">
        <svg
          class={`diagram ${selected ? "has-selection" : ""}`}
          viewBox={`0 0 ${width} ${height}`}
          role="group"
          aria-label="Devices and their links"
          style={{ minWidth: width * 0.85, maxWidth: width * 1.2 }}
        >
          <NvLinks scene={scene} gpus={gpus} left={leafX + gpuWidth} right={width - 1} />
          {sockets.map((socket) => (
            <Cpu key={socket.home} scene={scene} socket={socket} />
          ))}
          {roots.map((branch) => (
            <Subtree
              key={branch.key}
              scene={scene}
              branch={branch}
              from={[cpuWidth, middleOf(branch.row)]}
              leafX={leafX}
            />
          ))}
        </svg>
      </div>
      <div class="legend">
        {(["warning", "critical", "unknown"] as const).map((state) => (
          <span>
            <HealthIcon state={state} decorative /> {state}
          </span>
        ))}
        <span class="push">A dashed line is inactive or was not seen. A plain line has no finding.</span>
      </div>
    </section>
  );
}
