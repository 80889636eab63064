import { withQuery } from "../api/client";
import { usePoll } from "../api/poll";
import { useSignals } from "../api/signals";
import type { Entry, Node } from "../api/types";
import { linkErrors, sumOf } from "../node/links";
import { groupBy } from "../node/topology";
import { go, hrefWith, useRoute } from "../shell/router";
import { numberOf, signalName } from "../ui/quantity";
import { Notice, Pending, Stale } from "../ui/states";
import { Chart, type Charted } from "./Chart";
import { EventList } from "./EventList";
import { Lanes } from "./Lanes";
import { fittingRange, percentOf, periodOf, ranges } from "./period";
import "./timeline.css";

const mostEntries = 2000;
// A job or a finding that began before the period still has a bar in it.
const lookBackDays = 30;

const scopes = { gpu: "GPU", link: "NVLink", pci: "PCI device", port: "RDMA port" };

function usualCharts(node?: Node): Charted[] {
  const links = node?.gpus.flatMap((gpu) => gpu.links) ?? [];
  const supported = linkErrors.filter((signal) => links.some((link) => numberOf(link, signal) !== undefined));
  const errors = supported.find((signal) => sumOf(links, [signal]).value) ?? supported[0];
  const charts: (Charted | false)[] = [
    errors !== undefined && { title: `NVLink: ${signalName(errors)}`, scope: "link", signal: errors },
    links.length > 0
      ? { title: "NVLink TX", scope: "link", signal: "tx" }
      : { title: "PCIe TX", scope: "gpu", signal: "pcie_tx" },
    { title: "Utilization", scope: "gpu", signal: "utilization" },
    { title: "Temperature", scope: "gpu", signal: "temperature" },
    { title: "Power", scope: "gpu", signal: "power" },
  ];
  return charts.filter((chart) => chart !== false);
}

function MomentInput({ moment }: { moment?: number }) {
  const local = (time: number) =>
    new Date((time - new Date(time * 1000).getTimezoneOffset() * 60) * 1000).toJSON()?.slice(0, 19);
  const submit = (event: SubmitEvent) => {
    event.preventDefault();
    const time = Date.parse((event.currentTarget as HTMLFormElement).querySelector("input")?.value ?? "") / 1000;
    go(hrefWith({ at: time || null, from: null, to: null }));
  };
  return (
    <form class="row" onSubmit={submit}>
      <input
        key={moment}
        type="datetime-local"
        step="1"
        aria-label="A past moment"
        defaultValue={moment ? local(moment) : ""}
      />
      <button>Show</button>
    </form>
  );
}

export function Timeline({ name, node, moment }: { name?: string; node?: Node; moment?: number }) {
  const { query } = useRoute();
  const signals = useSignals();
  const now = Math.ceil(Date.now() / 1000);
  const asked = periodOf(query, moment, now);
  const since = asked.pollSeconds > 0 ? `${lookBackDays}d` : Math.max(1, Math.floor(asked.from) - lookBackDays * 86400);
  const polled = usePoll<{ events: Entry[] }>(
    withQuery("events", { node: name, since, until: asked.query.until, limit: mostEntries }),
    asked.pollSeconds,
  );
  const entries = polled.data?.events;
  // Logged events can be older than the agent, and its samples cannot.
  const first = entries?.find(({ kind }) => kind !== "event");
  const age = now - Math.min(first?.kind === "agent" ? first.timestamp : 0, moment ?? now);
  const period = periodOf({ range: fittingRange(age), ...query }, moment, now);
  const within = entries?.filter(({ timestamp }) => timestamp >= period.from);

  const chosen = signals.find(({ scope, signal }) => `${scope}.${signal}` === query.signal);
  const usual = usualCharts(node).filter(({ scope, signal }) => `${scope}.${signal}` !== query.signal);
  const charts = chosen
    ? [
        { title: `${scopes[chosen.scope]}: ${signalName(chosen.signal)}`, scope: chosen.scope, signal: chosen.signal },
        ...usual,
      ]
    : usual;
  const choose = (parameter: string) => (event: { currentTarget: HTMLSelectElement }) =>
    go(hrefWith({ [parameter]: event.currentTarget.value }));
  return (
    <>
      <section class="card stack timeline" aria-label="Timeline">
        <div class="row controls">
          <nav class="choices" aria-label="Period">
            {Object.keys(ranges).map((range) => (
              <a href={hrefWith({ range, from: null, to: null })} aria-current={range === period.range}>
                {range}
              </a>
            ))}
          </nav>
          <select aria-label="Follow one GPU" value={query.gpu ?? ""} onChange={choose("gpu")}>
            <option value="">Follow a GPU…</option>
            {node?.gpus.map(({ index }) => index !== null && <option value={index}>GPU {index}</option>)}
          </select>
          <select aria-label="Chart another signal" value={query.signal ?? ""} onChange={choose("signal")}>
            <option value="">Chart another signal…</option>
            {groupBy(signals, ({ scope }) => scopes[scope]).map(([label, own]) => (
              <optgroup label={label}>
                {own.map(({ scope, signal }) => (
                  <option value={`${scope}.${signal}`}>{signalName(signal)}</option>
                ))}
              </optgroup>
            ))}
          </select>
          <span class="push muted">Click a chart to see that moment; drag to zoom</span>
          <MomentInput moment={moment} />
        </div>
        <Stale polled={polled} />
        {within?.length === mostEntries && (
          <Notice state="info">Only the newest {mostEntries} events of this period are shown.</Notice>
        )}
        <div class="stack on-axis">
          {entries ? <Lanes entries={entries} period={period} /> : <Pending polled={polled} what="the events" />}
          {polled.state !== "loading" &&
            charts.map((chart) => (
              <Chart
                key={chart.scope + chart.signal}
                {...chart}
                name={name}
                node={node}
                period={period}
                moment={moment}
              />
            ))}
          {moment && moment >= period.from && moment <= period.to ? (
            <div class="moment">
              <i style={{ left: `${percentOf(period, moment)}%` }} />
            </div>
          ) : null}
        </div>
      </section>
      {within && <EventList entries={within} moment={moment} />}
    </>
  );
}
