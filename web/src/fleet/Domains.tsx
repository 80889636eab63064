import { hrefWith, nodeHref } from "../shell/router";
import { count } from "../ui/format";
import { HealthIcon } from "../ui/Health";
import { useFleet } from "./context";
import { described, sharedLabels, worstFirst } from "./facts";
import { Paged } from "./Paged";
import type { Domain } from "./types";
import "./domains.css";

function DomainLine({ domain }: { domain: Domain }) {
  const { nodesByName, commonLabels } = useFleet();
  const trays = domain.nodes.flatMap((name) => nodesByName.get(name) ?? []);
  const sick = trays.filter(({ state }) => state !== "ok").length;
  // People know a rack by its label, and not by its cluster's UUID.
  const labels = sharedLabels(trays).filter((label) => !commonLabels.includes(label));
  return (
    <li class="domain">
      <div class="row">
        <HealthIcon state={domain.state} />
        <a class="mono" href={hrefWith({ q: domain.id, view: null })} title="Show this domain's incidents and nodes">{domain.id}</a>
        {labels.map((label) => <span class="chip label">{label}</span>)}
        <span class="muted small push">
          {sick > 0 && `${sick} not ok · `}{count(domain.nodes.length, "tray")} · {count(domain.gpus, "GPU")}
        </span>
      </div>
      <div class="domain-trays">
        {trays.map((tray) => (
          <a key={tray.name} class={`tone-${tray.state}`} href={nodeHref(tray.name)} title={described(tray)} aria-label={described(tray)}>
            <HealthIcon state={tray.state} decorative />
          </a>
        ))}
      </div>
    </li>
  );
}

export function Domains({ domains }: { domains: Domain[] }) {
  return (
    <Paged items={worstFirst(domains)} first={12}>
      {(shown) => <ul class="fleet-rows">{shown.map((domain) => <DomainLine key={domain.id} domain={domain} />)}</ul>}
    </Paged>
  );
}
