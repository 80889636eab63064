import { nodeHref } from "../shell/router";
import { FindingCard } from "../ui/FindingCard";
import { count } from "../ui/format";
import { HealthIcon } from "../ui/Health";
import { useFleet } from "./context";
import { listed } from "./facts";
import { IncidentActions } from "./IncidentActions";
import { Paged } from "./Paged";
import { Tiles } from "./Tiles";
import type { Incident } from "./types";

export function IncidentDetail({ incident }: { incident: Incident }) {
  const { nodesByName } = useFleet();
  const nodes = incident.nodes.flatMap((name) => nodesByName.get(name) ?? []);
  const others = incident.findings.filter(({ title }) => title !== incident.title);
  const [first] = incident.nodes;
  const lead = incident.findings.find(({ node }) => node === first);
  return (
    <div class="incident-detail stack">
      <IncidentActions incident={incident} />
      <FindingCard finding={incident}>
        {incident.nodes.length > 1 && (
          <p class="small">The evidence and the commands are those of <b>{first}</b>. Open another node for its own.</p>
        )}
        <section>
          <div class="row">
            <h4>{count(incident.nodes.length, "node")}</h4>
            {first && <a class="push" href={nodeHref(first, { finding: lead?.id })}>Show it on {first}</a>}
          </div>
          {incident.jobs.length > 0 && <p class="muted small"><b>Jobs hit:</b> {listed(incident.jobs, 10)}</p>}
        </section>
      </FindingCard>
      <Paged items={nodes} first={20}>{(shown) => <Tiles nodes={shown} />}</Paged>
      {others.length > 0 && (
        <details class="incident-findings">
          <summary class="muted">{count(others.length, "finding")} in this incident</summary>
          {others.map(({ node, id, severity, title }) => (
            <p><HealthIcon state={severity} /> <a href={nodeHref(node, { finding: id })}>{node}</a> {title}</p>
          ))}
        </details>
      )}
    </div>
  );
}
