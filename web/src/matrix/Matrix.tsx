import type { Pair } from "../api/types";
import type { Scene } from "../node/findings";
import { gpuId, gpuName } from "../node/topology";
import { go, hrefWith, useRoute } from "../shell/router";
import { count } from "../ui/format";
import { HealthBadge, HealthIcon } from "../ui/Health";
import { Empty } from "../ui/states";
import { layOut, routes } from "./cells";
import { Grid } from "./Grid";
import { PairPanel } from "./PairPanel";
import "./matrix.css";

function Tally({ pairs }: { pairs: Pair[] }) {
  const counts = (["failed", "degraded", "unknown", "ok"] as const)
    .map((health) => ({ health, number: pairs.filter((pair) => pair.health === health).length }))
    .filter(({ health, number }) => number > 0 && (health !== "ok" || number === pairs.length));
  return (
    <>
      {counts.map(({ health, number }) => (
        <HealthBadge state={health}>{`${number} of ${count(pairs.length, "pair")} ${health}`}</HealthBadge>
      ))}
    </>
  );
}

function Legend({ paths }: { paths: Set<string> }) {
  return (
    <>
      <div class="legend">
        <span>
          <i class="swatch" /> ok
        </span>
        {(["degraded", "failed", "unknown"] as const).map((health) => (
          <span>
            <HealthIcon state={health} decorative /> {health}
          </span>
        ))}
      </div>
      <div class="legend routes">
        {[...paths].some((path) => path.startsWith("NV")) && (
          <span>
            <b>NV#</b> bonded NVLinks
          </span>
        )}
        {Object.entries(routes).map(
          ([path, meaning]) =>
            paths.has(path) && (
              <span>
                <b>{path}</b> {meaning}
              </span>
            ),
        )}
      </div>
    </>
  );
}

export function Matrix({ scene }: { scene: Scene }) {
  const { node } = scene;
  const { query } = useRoute();
  const { groups, bands } = layOut(node);
  const cells = bands
    .flatMap((band) => band.rows)
    .flatMap((row) => row.cells)
    .filter((cell) => cell !== undefined);
  const chosen = cells.find((cell) => cell.id === query.pair);
  const drawn = groups.length > 0 && node.pairs.length + node.nics.length > 0;
  const unplaced = node.gpus.filter((gpu) => !drawn || gpu.index === null);
  const close = () => {
    document.querySelector<HTMLElement>('.matrix [aria-pressed="true"]')?.focus();
    go(hrefWith({ pair: null }));
  };
  return (
    <div class="stack">
      <section class="card" aria-label="Interconnect">
        <header>
          <h2>Interconnect</h2>
          <Tally pairs={node.pairs} />
          {drawn && <span class="push muted small">Point at a cell for its numbers; select it for its links</span>}
        </header>
        {drawn ? (
          <>
            <Grid scene={scene} groups={groups} bands={bands} chosen={chosen} />
            <Legend paths={new Set(cells.map((cell) => cell.path))} />
          </>
        ) : (
          <Empty title="No routes were seen">
            {node.time ? (
              "The matrix needs two GPUs, or a GPU and a NIC, that answer."
            ) : (
              <span>
                The output of <code>nvidia-smi topo -m</code> would show them.
              </span>
            )}
          </Empty>
        )}
        {unplaced.length > 0 && (
          <div class="legend choices">
            Not in the matrix:
            {unplaced.map((gpu) => (
              <a href={hrefWith({ view: "gpus", gpu: gpuId(node, gpu) })}>
                <HealthIcon state={gpu.health} />
                {gpuName(gpu)}
              </a>
            ))}
          </div>
        )}
      </section>
      {chosen && <PairPanel scene={scene} cell={chosen} close={close} />}
    </div>
  );
}
