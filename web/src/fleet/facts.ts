// What the views say about nodes and incidents.

import { ago, count } from "../ui/format";
import { type FleetNode, type Incident, type NodeState, nodeStates } from "./types";

export const labelsOf = (node: FleetNode): string[] =>
  Object.entries(node.labels ?? {}).map(([name, value]) => `${name}=${value}`);

export function sharedLabels(nodes: FleetNode[]): string[] {
  return Object.entries(nodes[0]?.labels ?? {})
    .filter(([name, value]) => nodes.every((node) => node.labels?.[name] === value))
    .map(([name, value]) => `${name}=${value}`);
}

export const rulesOf = (incident: Incident): string[] => [
  ...new Set([incident.rule, ...incident.findings.map(({ rule }) => rule)]),
];

/** Keeps the given order within a state. */
export const worstFirst = <T extends { state: NodeState }>(items: T[]): T[] =>
  items.toSorted((a, b) => nodeStates.indexOf(a.state) - nodeStates.indexOf(b.state));

/** Why a node's state may not be the whole story. */
export function caveats(node: FleetNode): string[] {
  return [node.last_seen && `seen ${ago(node.last_seen)}`, node.paused && "paused", node.silenced && "silenced"].filter(
    (caveat): caveat is string => Boolean(caveat),
  );
}

export const hardware = (node: FleetNode): string =>
  node.model ? `${node.gpus} × ${node.model}` : count(node.gpus, "GPU");

export const described = (node: FleetNode): string =>
  [`${node.name}: ${[node.state, ...caveats(node)].join(", ")}`, node.summary, hardware(node), labelsOf(node).join(" ")]
    .filter(Boolean)
    .join("\n");

export function listed(names: string[], most = 3): string {
  const rest = names.length - most;
  return names.slice(0, most).join(", ") + (rest > 0 ? ` and ${rest.toLocaleString("en")} more` : "");
}
