import { useLayoutEffect, useRef } from "preact/hooks";
import { go, hrefWith, useRoute } from "../shell/router";
import { ago, count, localTime } from "../ui/format";
import { HealthIcon } from "../ui/Health";
import { Notice } from "../ui/states";
import { IncidentDetail } from "./IncidentDetail";
import { Paged } from "./Paged";
import type { Incident } from "./types";
import "./incidents.css";

const where = ({ nodes }: Incident) => (nodes.length === 1 && nodes[0]) || count(nodes.length, "node");

// Host names differ at their ends, so their column fits the longest.
const nameColumn = (incidents: Incident[]) => ({
  "--longest-name": `${Math.max(0, ...incidents.map((incident) => where(incident).length))}ch`,
});

function Line({ incident, open }: { incident: Incident; open: boolean }) {
  const { severity, acknowledged, silenced } = incident;
  const head = useRef<HTMLButtonElement>(null);
  // A link may open one far down, and closing another above moves it.
  useLayoutEffect(() => {
    if (open) head.current?.scrollIntoView({ block: "nearest" });
  }, [open]);
  return (
    <li class={`incident tone-${severity} ${acknowledged || silenced ? "handled" : ""}`}>
      <button ref={head} class="incident-line" aria-expanded={open} onClick={() => go(hrefWith({ incident: open ? null : incident.id }))}>
        <HealthIcon state={severity} />
        <b class="incident-where" title={where(incident)}>{where(incident)}</b>
        <span class="incident-title" title={incident.title}>{incident.title}</span>
        <span class="incident-status">
          {acknowledged && <span class="chip">acknowledged</span>}
          {silenced && <span class="chip">silenced</span>}
          <span class="incident-age" title={`Opened ${localTime(incident.opened)}`}>{ago(incident.opened)}</span>
        </span>
      </button>
      {open && <IncidentDetail incident={incident} />}
    </li>
  );
}

export function Incidents({ incidents }: { incidents: Incident[] }) {
  const openId = useRoute().query.incident;
  const open = incidents.find(({ id }) => id === openId);
  return (
    <>
      {openId && !open && (
        <div class="fleet-inset">
          <Notice state="info">The incident that was selected has closed, or the filters hide it.</Notice>
        </div>
      )}
      <Paged items={incidents} first={30}>
        {(shown) => (
          <ul class="fleet-rows" style={nameColumn(shown)}>
            {(open && !shown.includes(open) ? [...shown, open] : shown).map((incident) => (
              <Line key={incident.id} incident={incident} open={incident === open} />
            ))}
          </ul>
        )}
      </Paged>
    </>
  );
}
