import { useMemo } from "preact/hooks";
import { go, hrefWith, useRoute } from "../shell/router";
import { count } from "../ui/format";
import { HealthIcon } from "../ui/Health";
import { Empty } from "../ui/states";
import { useFleet } from "./context";
import { worstFirst } from "./facts";
import type { Selection } from "./filter";
import { unfilteredHref } from "./FilterBar";
import { NodeMap } from "./NodeMap";
import { Paged } from "./Paged";
import { Tiles } from "./Tiles";
import { type FleetNode, nodeStates } from "./types";

/** More than this do not fit a screen or two with their names, and go on the map. */
const mostTiles = 80;
const tilesUnderMap = 12;

/** The legend, the totals and the filter by state, in one. */
function States({ nodes }: { nodes: FleetNode[] }) {
  const chosen = useRoute().query.state;
  const totals = useMemo(
    () => nodeStates.map((state) => ({ state, total: nodes.filter((node) => node.state === state).length })),
    [nodes],
  );
  return (
    <div class="fleet-states" role="group" aria-label="State">
      {totals.map(({ state, total }) => (
        <button
          class={`tone-${state}`}
          aria-pressed={state === chosen}
          disabled={total === 0 && state !== chosen}
          onClick={() => go(hrefWith({ state: state === chosen ? null : state }))}
        >
          <b>{total.toLocaleString("en")}</b> <span><HealthIcon state={state} decorative /> {state}</span>
        </button>
      ))}
    </div>
  );
}

function ManyNodes({ nodes }: { nodes: FleetNode[] }) {
  const sick = useMemo(() => worstFirst(nodes.filter((node) => node.state !== "ok")), [nodes]);
  return (
    <>
      <NodeMap nodes={nodes} />
      {sick.length > 0 && <h4>Worst first</h4>}
      <Paged items={sick} first={tilesUnderMap}>{(shown) => <Tiles nodes={shown} />}</Paged>
    </>
  );
}

export function Nodes({ selection: { nodes, inAnyState } }: { selection: Selection }) {
  const all = useFleet().nodesByName.size;
  return (
    <section class="fleet-nodes card stack" aria-label="Nodes">
      <States nodes={inAnyState} />
      <p class={nodes.length < all ? "muted small" : "unseen"} role="status">
        {nodes.length.toLocaleString("en")} of {count(all, "node")}
      </p>
      {nodes.length === 0 && <Empty title="No node matches"><a href={unfilteredHref()}>Show every node</a></Empty>}
      {nodes.length > mostTiles ? <ManyNodes nodes={nodes} /> : <Tiles nodes={worstFirst(nodes)} />}
    </section>
  );
}
