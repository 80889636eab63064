import type { Report } from "../api/types";
import { worstSeverity } from "../node/findings";
import { Heading } from "../node/Heading";
import { NodeViews, Tabs } from "../node/NodeViews";
import { groupBy } from "../node/topology";
import { Unchecked } from "../node/Unchecked";
import { Verdict } from "../node/Verdict";
import { go, hrefWith, useRoute } from "../shell/router";
import { localTime } from "../ui/format";
import { HealthIcon } from "../ui/Health";
import { Inputs } from "./Inputs";
import { nodeId } from "./nodeId";

const mostButtons = 40;

function NodeChoice({ report, current }: { report: Report; current: number }) {
  const findings = new Map(groupBy(report.findings, (finding) => String(finding.node_index)));
  const choices = report.nodes.map((node, place) => ({
    name: node.name || `Unnamed node ${place + 1}`,
    severity: worstSeverity(findings.get(String(place)) ?? []),
    target: hrefWith({ node: nodeId(report, place), finding: null, pair: null, gpu: null }),
  }));
  if (choices.length > mostButtons) {
    return (
      <select aria-label="Node" value={choices[current]?.target} onChange={(event) => go(event.currentTarget.value)}>
        {choices.map(({ name, severity, target }) => (
          <option value={target}>
            {name}
            {severity && ` (${severity})`}
          </option>
        ))}
      </select>
    );
  }
  return (
    <nav class="choices" aria-label="Nodes">
      {choices.map(({ name, severity, target }, place) => (
        <a href={target} aria-current={place === current}>
          {severity && <HealthIcon state={severity} />}
          {name}
        </a>
      ))}
    </nav>
  );
}

/** Any report, with no server behind it. Its state is in the URL's parameters: node, view, finding, pair, gpu. */
export function ReportView({ report }: { report: Report }) {
  const { query } = useRoute();
  const asked = report.nodes.findIndex((_, place) => nodeId(report, place) === query.node);
  const place = asked >= 0 ? asked : (report.findings[0]?.node_index ?? 0);
  const node = report.nodes[place];
  const several = report.nodes.length > 1;
  const heading = node && (
    <Heading name={node.name || "Unnamed node"} node={node}>
      {node.time && localTime(node.time)}
    </Heading>
  );
  return (
    <div class="stack">
      {!several && heading}
      <Verdict report={report} />
      {several && <NodeChoice report={report} current={place} />}
      {several && heading}
      {node && <Tabs />}
      {node ? <NodeViews report={report} node={node} /> : <Unchecked coverage={[]} next={report.next} />}
      <Inputs inputs={report.inputs} />
    </div>
  );
}
