import { useEffect, useRef } from "preact/hooks";
import type { Node, Report } from "../api/types";
import { Diagram } from "../diagram/Diagram";
import { Comparison } from "../gpus/Comparison";
import { GpuPage } from "../gpus/GpuPage";
import { Matrix } from "../matrix/Matrix";
import { hrefWith, useRoute } from "../shell/router";
import { concernsGpu } from "./findings";
import { Recommendations } from "./Recommendations";
import { gpuId } from "./topology";
import { Unchecked } from "./Unchecked";
import "./node.css";

const titles = { matrix: "Matrix", diagram: "Diagram", gpus: "GPUs", timeline: "Timeline" };
type View = keyof typeof titles;

const viewsWith = (history: boolean) =>
  (Object.keys(titles) as View[]).filter((view) => history || view !== "timeline");

export function useView(history: boolean): View {
  const { query } = useRoute();
  return viewsWith(history).find((view) => view === query.view) ?? "matrix";
}

export function Tabs({ history = false }: { history?: boolean }) {
  const current = useView(history);
  return (
    <nav class="tabs" aria-label="Views">
      {viewsWith(history).map((view) => (
        <a href={hrefWith({ view, gpu: null, pair: null })} aria-current={view === current ? "page" : undefined}>
          {titles[view]}
        </a>
      ))}
    </nav>
  );
}

/** The views that need only a report. */
export function NodeViews({ report, node }: { report: Report; node: Node }) {
  const { query } = useRoute();
  const view = useView(false);
  const place = report.nodes.indexOf(node);
  const findings = report.findings.filter((finding) => finding.node_index === place);
  const scene = { node, findings, selected: findings.find((finding) => finding.id === query.finding) };
  const gpu = view === "gpus" ? node.gpus.find((each) => gpuId(node, each) === query.gpu) : undefined;
  const columns = useRef<HTMLDivElement>(null);
  useEffect(() => {
    if (!scene.selected || !columns.current) return;
    // Show what it lights, where that is beside it; in one column, the card itself.
    const beside = getComputedStyle(columns.current).gridTemplateColumns.includes(" ");
    if (!beside) columns.current.querySelector(".finding.selected")?.scrollIntoView({ block: "nearest" });
    else if (columns.current.getBoundingClientRect().top < 0) columns.current.scrollIntoView();
  }, [scene.selected?.id]);
  if (view === "gpus" && !gpu) return <Comparison node={node} missing={query.gpu} />;
  return (
    <div ref={columns} class="node-columns">
      {gpu ? (
        <GpuPage scene={scene} gpu={gpu} />
      ) : view === "diagram" ? (
        <Diagram scene={scene} />
      ) : (
        <Matrix scene={scene} />
      )}
      <Recommendations
        findings={gpu ? findings.filter((finding) => concernsGpu(node, finding, gpu)) : findings}
        selected={scene.selected}
      />
      <Unchecked coverage={report.coverage.filter((rule) => rule.node_index === place)} next={report.next} />
    </div>
  );
}
