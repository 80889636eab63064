import { useMemo, useState } from "preact/hooks";
import { withQuery } from "../api/client";
import { usePoll } from "../api/poll";
import type { Node, Scope, SignalHistory } from "../api/types";
import { isFaulty } from "../node/findings";
import { gpuAt } from "../node/topology";
import { useRoute } from "../shell/router";
import { shortTime } from "../ui/format";
import { HealthIcon, toneOf } from "../ui/Health";
import { quantity, rate } from "../ui/quantity";
import { Empty, Pending, Stale } from "../ui/states";
import { linesOf } from "./lines";
import type { Period } from "./period";
import { type Pen, Plot } from "./Plot";

export interface Charted {
  title: string;
  scope: Scope;
  signal: string;
}

interface Props extends Charted {
  name?: string;
  node?: Node;
  period: Period;
  moment?: number;
}

const points = 240;
const mostNamed = 16;

export function Chart({ title, scope, signal, name, node, period, moment }: Props) {
  const followed = useRoute().query.gpu;
  const step = Math.max(1, Math.round((period.to - period.from) / points));
  const polled = usePoll<SignalHistory>(
    withQuery("series", { node: name, scope, signal, step, ...period.query }),
    period.pollSeconds,
  );
  const history = polled.data;
  const [pointed, setPointed] = useState<number | null>(null);

  const ofGpus = scope === "gpu" || scope === "link";
  const healthOf = (device: string) => (ofGpus && node ? gpuAt(node, Number(device))?.health : undefined);
  const penOf = (device: string): Pen => {
    const health = healthOf(device);
    if (ofGpus && device === followed) return { colour: "accent", width: 2.5 };
    if (health && isFaulty(health)) return { colour: `${toneOf(health)}-line`, width: 2, dashed: true };
    return { colour: "trace", width: 1 };
  };
  const data = useMemo(() => history && linesOf(history, step), [history, step]);
  // The lines that stand out are drawn last.
  const order = data?.lines.map(({ device }) => penOf(device).width).join();
  const drawn = useMemo(
    () => data && { ...data, lines: [...data.lines].sort((a, b) => penOf(a.device).width - penOf(b.device).width) },
    [data, order],
  );

  const format = (value: number) =>
    (history?.kind === "counter" ? rate : quantity)(value, history?.unit).replace(" of the time", "");
  const times = data?.times ?? [];
  const place = pointed ?? (moment ? times.findIndex((time) => Math.abs(time - moment) <= step / 2) : times.length - 1);
  const time = times[place];
  return (
    <section class="chart" aria-label={title}>
      <div class="readout">
        <h3>{title}</h3>
        {time !== undefined && <span class="muted">{shortTime(time)}</span>}
        <span class="push" />
        {time !== undefined &&
          data?.lines.slice(0, mostNamed).map(({ device, values }) => {
            const [health, value] = [healthOf(device), values[place]];
            return (
              <span class={ofGpus && device === followed ? "followed" : undefined}>
                {health && isFaulty(health) && <HealthIcon state={health} />}{" "}
                <span class="muted">{ofGpus ? `GPU ${device}` : device}</span> {value == null ? "none" : format(value)}
              </span>
            );
          })}
      </div>
      <Stale polled={polled} />
      {!drawn ? (
        <Pending polled={polled} what="this chart" />
      ) : times.length === 0 ? (
        <Empty title="Nothing was recorded in this period" />
      ) : (
        <Plot
          data={drawn}
          pens={drawn.lines.map(({ device }) => penOf(device))}
          period={period}
          format={format}
          onPoint={setPointed}
        />
      )}
    </section>
  );
}
