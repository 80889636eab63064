import type { Report } from "../api/types";
import { HealthIcon } from "../ui/Health";
import { worstSeverity } from "./findings";

const headlines = {
  hardware: "Repair the hardware",
  configuration: "Change the configuration",
  placement: "Change the placement",
  code: "Tune the code",
  clean: "No fault found",
  unknown: "Cannot tell",
};

const segments = {
  "gpu-to-gpu": "GPU to GPU",
  "gpu-to-pcie": "GPU to PCIe",
  "pcie-to-nic": "PCIe to NIC",
  "nic-to-switch": "NIC to switch",
  fabric: "fabric",
};

export function Verdict({ report }: { report: Report }) {
  const severity = worstSeverity(report.findings.filter((finding) => !finding.acknowledged));
  const tone = severity ?? (report.verdict === "clean" ? "ok" : "unknown");
  return (
    <section class={`verdict tone-${tone}`} aria-label="Verdict">
      <HealthIcon state={tone} />
      <div>
        <h2>
          {headlines[report.verdict]}
          <span>{[severity, report.segment && segments[report.segment]].filter(Boolean).map((word) => ` · ${word}`)}</span>
        </h2>
        <p>{report.summary}</p>
      </div>
    </section>
  );
}
