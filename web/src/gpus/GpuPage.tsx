import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import type { Gpu, Process } from "../api/types";
import { type Scene, worstSeverity } from "../node/findings";
import { LinkTable } from "../node/LinkTable";
import { SignalTable } from "../node/SignalTable";
import { deviceAt, gpuId, gpuName, homeOf, processName, rangesOf } from "../node/topology";
import { hrefWith } from "../shell/router";
import { HealthBadge, HealthIcon } from "../ui/Health";
import { Notice } from "../ui/states";
import { headlines } from "./measures";
import "./gpus.css";

const troubles = {
  lost: "This GPU is lost: the driver cannot reach it.",
  "needs-reset": "This GPU needs a reset before it answers.",
  denied: "Reading this GPU was denied.",
  "no-handle": "The driver gave no handle for this GPU.",
  stalled: "This GPU stopped answering.",
  unread: "This GPU was not read.",
};

const Part = ({ title, children }: { title: string; children: ComponentChildren }) => (
  <section class="card" aria-label={title}>
    <header>
      <h2>{title}</h2>
    </header>
    {children}
  </section>
);

function Processes({ scene, processes }: { scene: Scene; processes: Process[] }) {
  const row = (process: Process) => {
    const severity = worstSeverity(scene.findings.filter(({ marks }) => marks.pids.includes(process.pid)));
    return (
      <tr key={process.pid} class={severity && `marked tone-${severity}`}>
        <td>
          {severity && <HealthIcon state={severity} />} {processName(process)}
        </td>
        <td>{process.pid}</td>
        <td>{process.slurm_job ? `Slurm job ${process.slurm_job}` : process.pod}</td>
        <td>{rangesOf(Object.keys(process.cpu_seconds).map(Number)) || "not seen"}</td>
        <td>{process.allowed_cpus ?? "not seen"}</td>
      </tr>
    );
  };
  return (
    <div class="scroll">
      <table class="data">
        <thead>
          <tr>
            {["Process", "PID", "Job", "Ran on CPUs", "Allowed CPUs"].map((name) => (
              <th>{name}</th>
            ))}
          </tr>
        </thead>
        <tbody>{processes.map(row)}</tbody>
      </table>
    </div>
  );
}

function LinkSignals({ gpu }: { gpu: Gpu }) {
  const [index, setIndex] = useState("");
  const link = gpu.links.find((each) => String(each.index) === index);
  return (
    <div class="stack link-signals">
      <select
        aria-label="Every signal of one link"
        value={index}
        onChange={(event) => setIndex(event.currentTarget.value)}
      >
        <option value="">Every signal of one link…</option>
        {gpu.links.map((each) => (
          <option value={each.index}>Link {each.index}</option>
        ))}
      </select>
      {link && <SignalTable scope="link" device={link} />}
    </div>
  );
}

export function GpuPage({ scene, gpu }: { scene: Scene; gpu: Gpu }) {
  const { node } = scene;
  const pci = deviceAt(node, gpu.pci);
  const processes = node.processes.filter((process) => process.gpus.some((index) => index === gpu.index));
  const identity = {
    "PCI address": gpu.pci,
    "Local to": [homeOf(node, gpu), gpu.cpu_affinity && `CPUs ${gpu.cpu_affinity}`]
      .filter((part, place, all) => part && all.indexOf(part) === place)
      .join(", "),
    Serial: gpu.serial,
    "Board position": gpu.module,
    VBIOS: gpu.vbios,
    infoROM: gpu.inforom,
    // A board without multi-node NVLink gives all zeros.
    "NVLink cluster": /[^0-]/.test(gpu.fabric_cluster ?? "") ? gpu.fabric_cluster : null,
  };
  return (
    <div class="stack">
      <nav class="choices" aria-label="GPUs">
        <a href={hrefWith({ gpu: null })}>Side by side</a>
        {node.gpus.map((each) => (
          <a href={hrefWith({ gpu: gpuId(node, each) })} aria-current={each === gpu}>
            <HealthIcon state={each.health} />
            {gpuName(each)}
          </a>
        ))}
      </nav>
      <section class="card stack" aria-label={gpuName(gpu)}>
        <div class="row">
          <h2>{gpuName(gpu)}</h2>
          <HealthBadge state={gpu.health} />
          <span class="muted">{gpu.model}</span>
          <code class="muted push">{gpu.uuid}</code>
        </div>
        {gpu.access !== "answered" && <Notice state={gpu.health}>{troubles[gpu.access]}</Notice>}
        <dl class="tiles">
          {headlines.map(({ name, of }) => (
            <div>
              <dt>{name}</dt>
              <dd>{of(gpu).text}</dd>
            </div>
          ))}
        </dl>
        <dl class="facts">
          {Object.entries(identity).map(
            ([name, value]) =>
              value !== null &&
              value !== "" && (
                <div>
                  <dt>{name}</dt>
                  <dd>{value}</dd>
                </div>
              ),
          )}
        </dl>
      </section>
      {processes.length > 0 && (
        <Part title="Processes">
          <Processes scene={scene} processes={processes} />
        </Part>
      )}
      {gpu.links.length > 0 && (
        <Part title="NVLinks">
          <LinkTable scene={scene} gpu={gpu} links={gpu.links} />
          <LinkSignals gpu={gpu} />
        </Part>
      )}
      <Part title="Every signal">
        <SignalTable scope="gpu" device={gpu} />
      </Part>
      {pci && (
        <Part title="PCIe link, as the kernel sees it">
          <SignalTable scope="pci" device={pci} />
        </Part>
      )}
    </div>
  );
}
