import type { Report } from "../api/types";
import { nodeId } from "../report/nodeId";
import { hrefWith } from "../shell/router";
import { count } from "../ui/format";
import { HealthIcon } from "../ui/Health";
import { worstSeverity } from "./findings";

const mostOthers = 2;

const headlines = {
  hardware: "Repair the hardware",
  configuration: "Change the configuration",
  placement: "Change the placement",
  code: "Tune the code",
  clean: "No fault found",
  unknown: "No verdict",
};

const segments = {
  "gpu-to-gpu": "GPU to GPU",
  "gpu-to-pcie": "GPU to PCIe",
  "pcie-to-nic": "PCIe to NIC",
  "nic-to-switch": "NIC to switch",
  fabric: "fabric",
};

/** A long first recommendation must not hide that there are others. */
function Others({ report }: { report: Report }) {
  const causes = report.findings.filter(
    ({ id, incident, severity, acknowledged }) => id === incident && severity !== "info" && !acknowledged,
  );
  const others = causes.slice(1);
  if (others.length === 0) return null;
  return (
    <ul>
      {others.slice(0, mostOthers).map(({ id, title, severity, node, node_index }) => (
        <li key={`${node_index} ${id}`}>
          <HealthIcon state={severity} />{" "}
          <a
            href={hrefWith({
              finding: id,
              view: null,
              gpu: null,
              node: report.nodes.length > 1 ? nodeId(report, node_index) : null,
            })}
          >
            Also{report.nodes.length > 1 && node && ` on ${node}`}: {title}
          </a>
        </li>
      ))}
      {others.length > mostOthers && <li>And {count(others.length - mostOthers, "other incident")}.</li>}
    </ul>
  );
}

export function Verdict({ report }: { report: Report }) {
  const severity = worstSeverity(report.findings.filter((finding) => !finding.acknowledged));
  const tone = severity ?? (report.verdict === "clean" ? "ok" : "unknown");
  return (
    <section class={`verdict tone-${tone}`} aria-label="Verdict">
      <HealthIcon state={tone} />
      <div>
        <h2>
          {headlines[report.verdict]}
          <span>
            {[severity, report.segment && segments[report.segment]].filter(Boolean).map((word) => ` · ${word}`)}
          </span>
        </h2>
        <p>{report.summary}</p>
        <Others report={report} />
      </div>
    </section>
  );
}
