import { labelsOf, rulesOf } from "./facts";
import type { Domain, Fleet, FleetNode, Incident } from "./types";

/** As the URL names them. `q` is words, each to be found somewhere in a node; the others match whole values. */
export const filterNames = ["q", "label", "job", "model", "rule", "state"] as const;
export type Filter = Partial<Record<(typeof filterNames)[number], string>>;
export type Facet = "label" | "job" | "model" | "rule";

export const isFiltered = (filter: Filter): boolean => filterNames.some((name) => filter[name]);

const valuesOf: Record<Facet, (node: FleetNode) => string[]> = {
  label: labelsOf,
  job: (node) => node.jobs ?? [],
  model: (node) => (node.model ? [node.model] : []),
  rule: (node) => node.rules ?? [],
};

export function choices(fleet: Fleet, facet: Facet): string[] {
  const ofIncidents = facet === "rule" ? fleet.incidents.flatMap(rulesOf) : [];
  const values = new Set([...fleet.nodes.flatMap(valuesOf[facet]), ...ofIncidents]);
  const natural = new Intl.Collator("en", { numeric: true });
  return [...values].sort((a, b) => natural.compare(a, b));
}

/** Made once for each answer of the hub, and not for each key typed. */
const searchTexts = new WeakMap<FleetNode, string>();

function hasWords(node: FleetNode, words: string[]): boolean {
  let text = searchTexts.get(node);
  if (text === undefined) {
    const { name, state, model, driver, domain, summary, jobs = [], rules = [] } = node;
    text = [name, state, model, driver, domain, summary, ...jobs, ...rules, ...labelsOf(node)].join(" ").toLowerCase();
    searchTexts.set(node, text);
  }
  return words.every((word) => text.includes(word));
}

export interface Selection {
  /** Before the filter by state, whose buttons count them. */
  inAnyState: FleetNode[];
  nodes: FleetNode[];
  incidents: Incident[];
  domains: Domain[];
}

export function select(fleet: Fleet, filter: Filter): Selection {
  if (!isFiltered(filter)) return { ...fleet, inAnyState: fleet.nodes };
  const { rule, state } = filter;
  const words = filter.q?.toLowerCase().match(/\S+/g);
  const has = (node: FleetNode, facet: Facet) => !filter[facet] || valuesOf[facet](node).includes(filter[facet]);

  // A rule that spans nodes may be known only from its incident.
  const ofRule = rule ? fleet.incidents.filter((incident) => rulesOf(incident).includes(rule)) : fleet.incidents;
  const hitByRule = new Set(rule ? ofRule.flatMap((incident) => incident.nodes) : []);

  const inAnyState = fleet.nodes.filter(
    (node) =>
      has(node, "label") &&
      has(node, "job") &&
      has(node, "model") &&
      (has(node, "rule") || hitByRule.has(node.name)) &&
      (!words || hasWords(node, words)),
  );
  const nodes = state ? inAnyState.filter((node) => node.state === state) : inAnyState;
  const names = new Set(nodes.map(({ name }) => name));
  const touched = (group: { nodes: string[] }) => group.nodes.some((name) => names.has(name));
  return { inAnyState, nodes, incidents: ofRule.filter(touched), domains: fleet.domains.filter(touched) };
}
