import { useState } from "preact/hooks";
import type { Finding } from "../api/types";
import { hrefWith } from "../shell/router";
import { FindingCard } from "../ui/FindingCard";
import { count } from "../ui/format";
import { HealthIcon } from "../ui/Health";
import { Empty } from "../ui/states";
import { groupBy } from "./topology";

const firstShown = 20;

const toggle = (finding: Finding, selected?: Finding) =>
  hrefWith({ finding: finding === selected ? null : finding.id });

/** Its cause in full, and what follows from it in a line each. */
function Incident({ findings: [cause, ...rest], selected }: { findings: Finding[]; selected?: Finding }) {
  if (!cause) return null;
  const card = (finding: Finding, others: Finding[]) => (
    <FindingCard
      finding={finding}
      href={toggle(finding, selected)}
      selected={finding === selected}
      brief={finding !== selected && (!!selected || finding.severity === "info" || !!finding.acknowledged)}
    >
      {others.length > 0 && (!selected || finding === selected) && (
        <section>
          <h4>Same incident</h4>
          {others.map((other) => (
            <a key={other.id} href={toggle(other, selected)}>
              <HealthIcon state={other.severity} /> {other.title}
            </a>
          ))}
        </section>
      )}
    </FindingCard>
  );
  const shown = selected && rest.includes(selected) ? selected : cause;
  return card(
    shown,
    [cause, ...rest].filter((finding) => finding !== shown),
  );
}

export function Recommendations({ findings, selected: chosen }: { findings: Finding[]; selected?: Finding }) {
  const selected = findings.find((finding) => finding === chosen);
  const [all, setAll] = useState(false);
  const incidents = groupBy(findings, (finding) => finding.incident);
  const shown = incidents.filter(([id], place) => all || place < firstShown || id === selected?.incident);
  return (
    <aside class="stack recommendations" aria-label="Recommendations">
      <div class="row">
        <h2>Recommendations</h2>
        {incidents.length > 0 && <span class="chip">{incidents.length}</span>}
        {incidents.length > 0 && (
          <span class="push small muted">
            {selected ? <a href={hrefWith({ finding: null })}>Clear selection</a> : "Select one to see where it is"}
          </span>
        )}
      </div>
      {shown.map(([id, members]) => (
        <Incident key={id} findings={members} selected={selected} />
      ))}
      {shown.length < incidents.length && (
        <button onClick={() => setAll(true)}>Show {count(incidents.length - shown.length, "more", "more")}</button>
      )}
      {incidents.length === 0 && (
        <div class="card">
          <Empty title="No findings">This holds only for what could be checked.</Empty>
        </div>
      )}
    </aside>
  );
}
