import type { ComponentChildren } from "preact";
import { useMemo } from "preact/hooks";
import { hrefWith, useRoute } from "../shell/router";
import { Empty } from "../ui/states";
import { useFleet } from "./context";
import { Domains } from "./Domains";
import { isFiltered, type Selection } from "./filter";
import { Incidents } from "./Incidents";
import { Paged } from "./Paged";
import { Silences } from "./Silences";
import { Tiles } from "./Tiles";
import type { Incident } from "./types";

interface List {
  /** In the URL; the first has none. */
  view?: string;
  label: string;
  total: number;
  content: ComponentChildren;
  /** What an empty list says, unless it has its own way. */
  whenEmpty?: [title: string, meaning: string];
}

const ofRules = (incidents: Incident[], ...rules: string[]) =>
  incidents.filter(({ rule, findings }) => rules.includes(rule) || findings.some((one) => rules.includes(one.rule)));

const showing = (incidents: Incident[]) => ({ total: incidents.length, content: <Incidents incidents={incidents} /> });

function listsOf({ nodes, incidents, domains }: Selection, silences: number): [List, ...List[]] {
  const silent = nodes.filter(({ state }) => state === "silent");
  return [
    {
      label: "Incidents",
      ...showing(incidents),
      whenEmpty: ["No open incident", "A node that is silent or unknown has not been checked."],
    },
    {
      view: "drift",
      label: "Drift and outliers",
      ...showing(ofRules(incidents, "fleet.drift", "fleet.outlier")),
      whenEmpty: ["No drift or outlier found", "A node is compared with its baseline, and with like nodes if there are enough."],
    },
    {
      view: "repeat",
      label: "Repeat offenders",
      ...showing(ofRules(incidents, "fleet.repeat")),
      whenEmpty: ["No repeat offender found", "These are GPUs and adapters that fail again and again, across reboots."],
    },
    {
      view: "silent",
      label: "Silent nodes",
      total: silent.length,
      content: (
        <>
          <Incidents incidents={ofRules(incidents, "fleet.silent")} />
          <div class="fleet-inset stack"><Paged items={silent} first={24}>{(shown) => <Tiles nodes={shown} />}</Paged></div>
        </>
      ),
      whenEmpty: ["No silent node", "A node is silent when its agent has stopped reporting."],
    },
    {
      view: "domains",
      label: "NVLink domains",
      total: domains.length,
      content: <Domains domains={domains} />,
      whenEmpty: ["No NVLink domain spans nodes", "The trays of a rack such as an NVL72 are shown together here."],
    },
    { view: "silences", label: "Silences", total: silences, content: <Silences /> },
  ];
}

export function Lists({ selection }: { selection: Selection }) {
  const { query } = useRoute();
  const silences = useFleet().silences.length;
  const lists = useMemo(() => listsOf(selection, silences), [selection, silences]);
  const current = lists.find(({ view }) => view === query.view) ?? lists[0];
  const [title, meaning] = (current.total === 0 && current.whenEmpty) || [];
  return (
    <section class="fleet-lists card" aria-label={current.label}>
      <nav class="tabs" aria-label="Lists">
        {lists.map(({ view, label, total }) => (
          <a href={hrefWith({ view, incident: null })} aria-current={view === current.view ? "page" : undefined}>
            {label} {total > 0 && <span class="fleet-total">{total.toLocaleString("en")}</span>}
          </a>
        ))}
      </nav>
      <div key={current.label}>
        {title ? <Empty title={isFiltered(query) ? `${title} with these filters` : title}>{meaning}</Empty> : current.content}
      </div>
    </section>
  );
}
