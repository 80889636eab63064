import { useEffect, useRef } from "preact/hooks";
import type { Gpu } from "../api/types";
import { isFaulty, type Scene } from "../node/findings";
import { wiredLinks } from "../node/links";
import { LinkTable } from "../node/LinkTable";
import { SignalTable } from "../node/SignalTable";
import { deviceAt, gpuId } from "../node/topology";
import { hrefWith } from "../shell/router";
import { HealthIcon } from "../ui/Health";
import { type Cell, covers, portNamed } from "./cells";
import { type End, endsOf } from "./ends";
import { PairNumbers, PairTitle } from "./PairNumbers";

function EndDetails({ scene, cell, end }: { scene: Scene; cell: Cell; end: End }) {
  const { gpu } = end;
  // A pair that fell back to PCIe is explained by the links that it lost.
  const lost = (of: Gpu) => (cell.pair && isFaulty(cell.health) && isFaulty(of.health) ? wiredLinks(of) : []);
  const links = gpu && end.links.length === 0 ? lost(gpu) : end.links;
  const device = gpu ? deviceAt(scene.node, gpu.pci) : portNamed(scene.node, cell.nic);
  if (links.length === 0 && !device) return null;
  return (
    <section>
      <h4>
        {gpu ? <a href={hrefWith({ view: "gpus", gpu: gpuId(scene.node, gpu), pair: null })}>{end.name}</a> : "Port"}
        {gpu && (links.length > 0 ? " · NVLinks" : " · PCIe link")}
      </h4>
      {gpu && links.length > 0 ? (
        <LinkTable scene={scene} gpu={gpu} links={links} />
      ) : (
        device && <SignalTable scope={gpu ? "pci" : "port"} device={device} />
      )}
    </section>
  );
}

export function PairPanel({ scene, cell, close }: { scene: Scene; cell: Cell; close: () => void }) {
  const panel = useRef<HTMLElement>(null);
  useEffect(() => {
    // It lies under the matrix, often out of sight. This brings its top in, and keeps part of the matrix.
    const top = panel.current?.getBoundingClientRect().top ?? 0;
    if (top > innerHeight * 0.6) scrollBy({ top: top - innerHeight * 0.45 });
  }, [cell.id]);
  const faultyFirst = endsOf(scene.node, cell).ends.sort(
    (a, b) => Number(isFaulty(b.gpu?.health)) - Number(isFaulty(a.gpu?.health)),
  );
  return (
    <section ref={panel} class="card stack pair-panel" aria-label="Selected pair">
      <div class="row">
        <PairTitle cell={cell} />
        <button class="quiet push" onClick={close}>
          Close
        </button>
      </div>
      <div class="pair-summary">
        <PairNumbers node={scene.node} cell={cell} />
        <div class="stack small">
          {scene.findings
            .filter((finding) => covers(finding, cell))
            .map((finding) => (
              <a href={hrefWith({ finding: finding.id })}>
                <HealthIcon state={finding.severity} /> {finding.title}
              </a>
            ))}
        </div>
      </div>
      {faultyFirst.map((end) => (
        <EndDetails key={end.name} scene={scene} cell={cell} end={end} />
      ))}
    </section>
  );
}
