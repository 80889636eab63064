import { useMemo } from "preact/hooks";
import { usePoll } from "../api/poll";
import type { Session } from "../api/types";
import { useRoute, useTitle } from "../shell/router";
import { count } from "../ui/format";
import { HealthIcon } from "../ui/Health";
import { Pending, Stale } from "../ui/states";
import { FleetContext, useFleet } from "./context";
import { sharedLabels } from "./facts";
import { filterNames, select } from "./filter";
import { FilterBar } from "./FilterBar";
import { JoinHelp } from "./JoinHelp";
import { Lists } from "./Lists";
import { Nodes } from "./Nodes";
import { type Fleet, nodeStates } from "./types";
import "./fleet.css";

const pollSeconds = 2;

function Headline({ fleet, stale }: { fleet: Fleet; stale: boolean }) {
  const worst = nodeStates.find((state) => fleet.nodes.some((node) => node.state === state));
  const gpus = fleet.nodes.reduce((sum, node) => sum + node.gpus, 0);
  return (
    <header class="fleet-headline">
      <HealthIcon state={stale || !worst ? "unknown" : worst} />
      <h1>{fleet.summary}</h1>
      <div class="row muted">
        <span>{count(fleet.nodes.length, "node")} · {count(gpus, "GPU")}</span>
        {useFleet().commonLabels.map((label) => <span class="chip label">{label}</span>)}
      </div>
    </header>
  );
}

function Overview({ fleet, stale }: { fleet: Fleet; stale: boolean }) {
  const { query } = useRoute();
  const selection = useMemo(() => select(fleet, query), [fleet, ...filterNames.map((name) => query[name])]);
  return (
    <>
      <Headline fleet={fleet} stale={stale} />
      <FilterBar fleet={fleet} filter={query} />
      <div class={`fleet-columns ${stale ? "fleet-stale" : ""}`}>
        <Lists selection={selection} />
        <Nodes selection={selection} />
      </div>
    </>
  );
}

export function FleetPage({ session }: { session: Session }) {
  const polled = usePoll<Fleet>("fleet", pollSeconds);
  const { data: fleet, refresh } = polled;
  const mayOperate = session.role === "operator";
  const surroundings = useMemo(() => {
    const { nodes = [], silences = [] } = fleet ?? {};
    const nodesByName = new Map(nodes.map((node) => [node.name, node]));
    return { nodesByName, silences, commonLabels: sharedLabels(nodes), mayOperate, refresh };
  }, [fleet, mayOperate, refresh]);
  useTitle("Fleet");

  if (!fleet) return <Pending polled={polled} what="the fleet" />;
  return (
    <FleetContext.Provider value={surroundings}>
      <div class="stack">
        <Stale polled={polled} />
        {fleet.nodes.length > 0 ? <Overview fleet={fleet} stale={polled.state === "stale"} /> : <JoinHelp />}
      </div>
    </FleetContext.Provider>
  );
}
