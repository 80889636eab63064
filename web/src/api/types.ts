// The answers of the API, as data/openapi.json describes them.

export type Health = "ok" | "unknown" | "degraded" | "failed";
export type Severity = "info" | "warning" | "critical";
export type Layer = "hardware" | "configuration" | "placement" | "code";
export type Segment = "gpu-to-gpu" | "gpu-to-pcie" | "pcie-to-nic" | "nic-to-switch" | "fabric";
export type Scope = "gpu" | "link" | "pci" | "port";
export type Reading = number | "unsupported" | "denied" | "failed";

export interface Session {
  kind: "agent" | "hub";
  name: string;
  version: string;
  user: string;
  role: "reader" | "operator";
}

export interface Report {
  verdict: Layer | "clean" | "unknown";
  summary: string;
  segment: Segment | null;
  next: string[];
  inputs: { path: string; formats: string[]; problems: string[] }[];
  findings: Finding[];
  coverage: Coverage[];
  nodes: Node[];
}

export interface Fix {
  steps: string[];
  commands: string[];
  disruption: string;
  verify: string;
}

export interface Acknowledgement {
  by: string;
  note: string;
  until: string | null;
}

/** Where a finding is on its node. */
export interface Marks {
  gpus: number[];
  pci: string[];
  ports: string[];
  pids: number[];
  links: { gpu: number; link: number }[];
  pairs: { a: number; b: number }[];
  nics: { nic: string; gpu: number }[];
}

export interface Finding {
  id: string;
  rule: string;
  severity: Severity;
  layer: Layer;
  node: string;
  node_index: number;
  title: string;
  subjects: string[];
  evidence: string[];
  segment: Segment | null;
  incident: string;
  page: boolean;
  fix: Fix;
  marks: Marks;
  life?: { opened: string; clearing: boolean; silenced: boolean; jobs: string[] };
  acknowledged?: Acknowledgement;
}

export interface Coverage {
  rule: string;
  node: string;
  node_index: number;
  state: "passed" | "found" | "not-applicable" | "unknown";
  reason?: string;
}

export interface Measured {
  signals: Record<string, Reading>;
  per_second?: Record<string, number>;
}

export interface Link extends Measured {
  index: number;
  peer: "unknown" | "gpu" | "cpu" | "nvswitch";
  peer_pci: string | null;
  peer_uuid: string | null;
}

export interface Gpu extends Measured {
  index: number | null;
  uuid: string | null;
  pci: string | null;
  model: string | null;
  health: Health;
  access: "answered" | "lost" | "needs-reset" | "denied" | "no-handle" | "stalled" | "unread";
  serial: string | null;
  vbios: string | null;
  inforom: string | null;
  module: number | null;
  fabric_cluster: string | null;
  cpu_affinity: string | null;
  memory_affinity: string | null;
  links: Link[];
}

export interface Pair {
  a: number;
  b: number;
  path: string;
  health: Health;
  p2p: string;
  transport: string | null;
}

export interface Nic {
  name: string;
  paths: string[];
  health: Health[];
}

export interface Port extends Measured {
  name: string;
  pci: string | null;
  interface: string | null;
  link_layer: string;
  board: string | null;
  firmware: string | null;
}

export interface PciDevice extends Measured {
  address: string;
  role: "bridge" | "gpu" | "nvswitch" | "nic";
  parent: string | null;
  driver: string | null;
  numa_node: number | null;
  iommu: string | null;
}

export interface Process {
  pid: number;
  program: string | null;
  script: string | null;
  gpus: number[];
  slurm_job: string | null;
  pod: string | null;
  allowed_cpus: string | null;
  /** By CPU. */
  cpu_seconds: Record<string, number>;
  /** By NUMA node. */
  memory_bytes: Record<string, number>;
}

export interface NumaNode {
  id: number;
  cpus: string;
  socket: number | null;
  memory_bytes: number | null;
}

export interface Node {
  name: string;
  time: string | null;
  labels?: Record<string, string>;
  driver: { state: string; error: string | null; version: string | null; cuda_version: string | null };
  host: { machine: string; container: boolean; product: string | null; kernel: string | null; numa: NumaNode[] };
  gpus: Gpu[];
  pairs: Pair[];
  nics: Nic[];
  ports: Port[];
  pci: PciDevice[];
  processes: Process[];
}

export interface Entry {
  id: number;
  time: string;
  timestamp: number;
  kind: "event" | "opened" | "updated" | "cleared" | "acknowledged" | "impact" | "job" | "agent";
  severity: Severity;
  title: string;
  details: string[];
  gpus: number[];
  node?: string;
  rule?: string;
  finding?: string;
  event?: string;
  code?: number;
  count?: number;
}

export interface Signal {
  scope: Scope;
  signal: string;
  kind: "gauge" | "counter" | "flag" | "code";
  unit: string;
  help: string;
}

export interface SignalHistory extends Omit<Signal, "help"> {
  series: { device: string; points: [time: number, value: number][] }[];
}
