// The answer of GET /api/v1/fleet.

import type { Acknowledgement, Fix, Layer, Severity } from "../api/types";

/** Worst first. */
export const nodeStates = ["critical", "warning", "silent", "unknown", "ok"] as const;
export type NodeState = (typeof nodeStates)[number];

export interface FleetNode {
  name: string;
  state: NodeState;
  model: string | null;
  gpus: number;
  driver: string | null;
  summary?: string;
  last_seen?: string;
  paused?: boolean;
  silenced?: boolean;
  labels?: Record<string, string>;
  jobs?: string[];
  rules?: string[];
  bad_gpus?: number[];
  domain?: string;
}

export interface Incident {
  id: string;
  rule: string;
  severity: Severity;
  layer: Layer;
  page: boolean;
  title: string;
  opened: string;
  nodes: string[];
  acknowledged: Acknowledgement | null;
  silenced: boolean;
  jobs: string[];
  /** The evidence and the fix are those of the first node. */
  evidence: string[];
  fix: Fix;
  findings: { node: string; id: string; rule: string; severity: Severity; title: string }[];
}

export interface Domain {
  id: string;
  nodes: string[];
  gpus: number;
  state: NodeState;
}

/** An empty list of nodes or rules means all. */
export interface Silence {
  id: string;
  nodes: string[];
  rules: string[];
  until: string;
  by: string;
  note: string;
}

export interface Fleet {
  time: string;
  summary: string;
  nodes: FleetNode[];
  incidents: Incident[];
  domains: Domain[];
  silences: Silence[];
}
