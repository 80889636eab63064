import { useSignals } from "../api/signals";
import type { Gpu, Node } from "../api/types";
import { isFaulty } from "../node/findings";
import { gpuId, gpuName, groupBy, homeOf } from "../node/topology";
import { hrefWith, useRoute } from "../shell/router";
import { HealthIcon, toneOf } from "../ui/Health";
import { Empty, Notice } from "../ui/states";
import { type Measure, measureOf, usualMeasures } from "./measures";
import "./gpus.css";

const isAbsent = (text: string) => text === "not seen" || text === "unsupported";

const columnClass = (gpu?: Gpu) => (gpu && isFaulty(gpu.health) ? `faulty tone-${toneOf(gpu.health)}` : "");

/** The one value that differs while all others agree. This is no judgement, and needs no threshold. */
function oddText(texts: string[]): string | undefined {
  const groups = groupBy(texts, (text) => text);
  return groups.length === 2 && texts.length > 2
    ? groups.find(([text, alike]) => alike.length === 1 && !isAbsent(text))?.[0]
    : undefined;
}

function MeasureRow({ measure, gpus }: { measure: Measure; gpus: Gpu[] }) {
  const values = gpus.map(measure.of);
  const texts = values.map(({ text }) => text);
  const odd = oddText(texts);
  const most = Math.max(...values.map(({ value }) => value ?? 0));
  const varies = new Set(values.filter(({ value }) => value !== undefined).map(({ text }) => text)).size > 1;
  return (
    <tr>
      <th scope="row" title={measure.help}>
        {measure.name}
      </th>
      {values.map(({ text, value }, place) => (
        <td class={`${columnClass(gpus[place])} ${text === odd ? "odd" : isAbsent(text) ? "muted" : ""}`}>
          {text}
          {text === odd && (
            <span role="img" aria-label="unlike the others">
              {" "}
              ≠
            </span>
          )}
          {varies && value !== undefined && most > 0 && (
            <i class="bar">
              <i style={{ width: `${(100 * Math.max(0, value)) / most}%` }} />
            </i>
          )}
        </td>
      ))}
    </tr>
  );
}

/** `missing` is a GPU that the URL names and the node lacks. */
export function Comparison({ node, missing }: { node: Node; missing?: string }) {
  const all = useRoute().query.rows === "all";
  const signals = useSignals("gpu");
  const { gpus } = node;
  if (gpus.length === 0)
    return (
      <div class="card">
        <Empty title="No GPU was seen" />
      </div>
    );
  const sections = Object.entries(all ? { "Every signal": signals.map(measureOf) } : usualMeasures)
    .map(([title, measures]) => ({
      title,
      measures: measures.filter(({ of }) => gpus.some((gpu) => !isAbsent(of(gpu).text))),
    }))
    .filter(({ measures }) => measures.length > 0);
  return (
    <>
      {missing && <Notice state="unknown">This report has no GPU {missing}.</Notice>}
      <section class="card" aria-label="GPUs side by side">
        <header>
          <h2>Side by side</h2>
          <span class="muted small">
            ≠ marks the one GPU that differs while all others agree. Select a GPU for its page.
          </span>
          <nav class="choices push" aria-label="Rows">
            <a href={hrefWith({ rows: null })} aria-current={!all}>
              Main signals
            </a>
            <a href={hrefWith({ rows: "all" })} aria-current={all}>
              Every signal
            </a>
          </nav>
        </header>
        <div class="scroll">
          <table
            class="data comparison"
            style={{ minWidth: 170 + gpus.length * 112, maxWidth: 200 + gpus.length * 220 }}
          >
            <thead>
              <tr>
                <td />
                {gpus.map((gpu) => (
                  <th scope="col" class={columnClass(gpu)}>
                    <a href={hrefWith({ gpu: gpuId(node, gpu) })}>
                      <HealthIcon state={gpu.health} /> {gpuName(gpu)}
                    </a>
                    <div>{gpu.health === "ok" ? homeOf(node, gpu) : gpu.health}</div>
                  </th>
                ))}
              </tr>
            </thead>
            {sections.map(({ title, measures }) => (
              <tbody key={title}>
                <tr class="section">
                  <th scope="rowgroup" colSpan={gpus.length + 1}>
                    <h4>{title}</h4>
                  </th>
                </tr>
                {measures.map((measure) => (
                  <MeasureRow key={measure.name} measure={measure} gpus={gpus} />
                ))}
              </tbody>
            ))}
          </table>
        </div>
        {sections.length === 0 && <Empty title="No signal of these GPUs was seen" />}
      </section>
    </>
  );
}
