import type { Report } from "../api/types";

/** For a URL: a node's name, or its place where saved output gives it none, or gives two nodes the same. */
export function nodeId({ nodes }: Report, place: number): string {
  const name = nodes[place]?.name;
  return name && nodes.findIndex((node) => node.name === name) === place ? name : `~${place}`;
}
