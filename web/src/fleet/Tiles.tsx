import { nodeHref } from "../shell/router";
import { HealthIcon } from "../ui/Health";
import { useFleet } from "./context";
import { caveats, described, labelsOf } from "./facts";
import type { FleetNode } from "./types";
import "./tiles.css";

const mostPips = 16;

function Pips({ node }: { node: FleetNode }) {
  const bad = node.bad_gpus ?? [];
  // A GPU that has gone from the count keeps its place.
  const length = Math.min(Math.max(node.gpus, ...bad.map((gpu) => gpu + 1)), mostPips);
  return (
    <span class="tile-pips" aria-hidden="true">
      {Array.from({ length }, (_, gpu) => <i class={bad.includes(gpu) ? "bad" : ""} />)}
    </span>
  );
}

function trouble({ state, gpus, bad_gpus: bad, rules }: FleetNode): string | undefined {
  if (bad?.length) return `GPU ${bad.join(", ")}`;
  if (gpus === 0) return "no GPU seen";
  return state === "warning" || state === "critical" ? rules?.[0] : undefined;
}

function Tile({ node }: { node: FleetNode }) {
  const { commonLabels } = useFleet();
  const labels = labelsOf(node).filter((label) => !commonLabels.includes(label));
  const notes = [trouble(node), ...caveats(node)].filter(Boolean);
  return (
    <a class={`tile tone-${node.state}`} href={nodeHref(node.name)} title={described(node)}>
      <span class="tile-name"><HealthIcon state={node.state} /><b>{node.name}</b></span>
      <span class="tile-gpus"><Pips node={node} /><span>{notes.join(" · ")}</span></span>
      {labels.length > 0 && <span class="tile-labels">{labels.map((label) => <span class="chip">{label}</span>)}</span>}
    </a>
  );
}

export function Tiles({ nodes }: { nodes: FleetNode[] }) {
  return <ul class="node-tiles">{nodes.map((node) => <li key={node.name}><Tile node={node} /></li>)}</ul>;
}
