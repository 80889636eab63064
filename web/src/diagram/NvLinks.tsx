import type { Finding, Gpu } from "../api/types";
import { isFaulty, namesAddress, namesGpu, type Scene } from "../node/findings";
import { activeText, isSwitched, wiredLinks } from "../node/links";
import { toneOf } from "../ui/Health";
import { Box, lookOf, shortAddress, Wire } from "./parts";

interface Props {
  scene: Scene;
  gpus: { gpu: Gpu; y: number }[];
  /** The room between the GPUs and the edge of the diagram. */
  left: number;
  right: number;
}

const switchWidth = 100;

function Switched({ scene, gpus, left, right }: Props) {
  const switches = scene.node.pci.filter((device) => device.role === "nvswitch");
  const x = right - switchWidth;
  const [top, bottom] = [Math.min(...gpus.map(({ y }) => y)) - 12, Math.max(...gpus.map(({ y }) => y)) + 12];
  const ofSwitch = (address: string) => (finding: Finding) => namesAddress(finding, address);
  const ofWholeFabric = (finding: Finding) =>
    finding.segment === "gpu-to-gpu" &&
    finding.marks.gpus.length === 0 &&
    !switches.some(({ address }) => namesAddress(finding, address));
  const pitch = Math.min(30, (bottom - top - 40) / switches.length);
  const first = (top + bottom) / 2 - (pitch * (switches.length - 1)) / 2 + 10;
  return (
    <>
      {gpus.map(({ gpu, y }) => {
        const links = wiredLinks(gpu);
        const look = lookOf(scene, (finding) => finding.segment === "gpu-to-gpu" && namesGpu(finding, gpu));
        return (
          <g>
            <Wire path={`M${left} ${y}H${x}`} look={look} at={[x - 22, y]} unseen={links.length === 0} />
            <text class="faint" x={left + 10} y={y - 8}>
              {links.length > 0 ? `${activeText(links)} NVLinks` : "NVLinks not seen"}
            </text>
          </g>
        );
      })}
      <Box
        kind="fabric"
        x={x}
        y={(top + bottom) / 2}
        width={switchWidth}
        height={bottom - top}
        title="NVSwitches"
        look={lookOf(scene, ofWholeFabric)}
      >
        <text
          class="strong"
          x={switchWidth / 2}
          y={switches.length > 0 ? first - (top + bottom) / 2 - 26 : 0}
          text-anchor="middle"
        >
          NVSwitches
        </text>
      </Box>
      {switches.map(({ address }, place) => (
        <Box
          kind="nvswitch"
          x={x + 6}
          y={first + place * pitch}
          width={switchWidth - 12}
          height={Math.max(pitch - 6, 12)}
          look={lookOf(scene, ofSwitch(address))}
          title={`NVSwitch ${address}`}
        >
          <text class="faint" x="8">
            {shortAddress(address)}
          </text>
        </Box>
      ))}
    </>
  );
}

function Direct({ scene, gpus, left, right }: Props) {
  const height = (index: number) => gpus.find(({ gpu }) => gpu.index === index)?.y;
  const span = Math.max(...gpus.map(({ y }) => y)) - Math.min(...gpus.map(({ y }) => y));
  const lost = (a: number, b: number) => (finding: Finding) =>
    finding.segment === "gpu-to-gpu" && finding.marks.pairs.some((pair) => pair.a === a && pair.b === b);
  const arcs = scene.node.pairs.map(({ a, b, path, health }) => {
    const [from, to] = [height(a), height(b)];
    const look = lookOf(scene, lost(a, b));
    if (from === undefined || to === undefined || !(path.startsWith("NV") || look.tone)) return null;
    const reach = 40 + ((right - left - 60) * Math.abs(to - from)) / span;
    const bulge = left + (reach * 4) / 3;
    return (
      <Wire
        path={`M${left} ${from}C${bulge} ${from} ${bulge} ${to} ${left} ${to}`}
        at={[left + reach, (from + to) / 2]}
        unseen={!path.startsWith("NV")}
        look={{
          ...look,
          tone: isFaulty(health) ? toneOf(health) : undefined,
          why: `GPU ${a} and GPU ${b}: ${path}, ${health}`,
        }}
      />
    );
  });
  return <>{arcs}</>;
}

export function NvLinks(props: Props) {
  const { gpus, pci } = props.scene.node;
  if (gpus.length === 0) return null;
  return gpus.some(isSwitched) || pci.some(({ role }) => role === "nvswitch") ? (
    <Switched {...props} />
  ) : (
    <Direct {...props} />
  );
}
