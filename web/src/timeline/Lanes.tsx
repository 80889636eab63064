import type { Entry } from "../api/types";
import { groupBy } from "../node/topology";
import { hrefWith } from "../shell/router";
import { shortTime } from "../ui/format";
import { HealthIcon, toneOf } from "../ui/Health";
import { percentOf, type Period } from "./period";
import { findingSpans, jobSpans, type Span } from "./spans";

const mostRows = 8;
const ranks = { info: 0, warning: 1, critical: 2 };

/** The first whole second that shows it. */
export const momentHref = (time: number): string => hrefWith({ at: Math.ceil(time) });

function Bars({ spans, period }: { spans: Span[]; period: Period }) {
  const rows = groupBy(
    spans.filter(({ from, to = Infinity }) => to >= period.from && from <= period.to),
    ({ name }) => name,
  );
  const bar = ({ entry, name, from, to = Infinity }: Span) => {
    const left = percentOf(period, from);
    const job = entry.kind === "job";
    const label = (
      <>
        {!job && <HealthIcon state={entry.severity} decorative />}
        {name}
      </>
    );
    // A bar at the right edge has no room for its name.
    return (
      <a
        class={`span tone-${job ? "unknown" : toneOf(entry.severity)} ${left > 80 ? "late" : ""}`}
        title={entry.title}
        tabIndex={-1}
        href={momentHref(Math.max(from, period.from))}
        style={{ left: `${left}%`, width: `${percentOf(period, to) - left}%` }}
      >
        <span>{label}</span>
      </a>
    );
  };
  return (
    <div>
      {rows.slice(-mostRows).map(([name, own]) => (
        <div key={name} class="track">
          {own.map(bar)}
        </div>
      ))}
      {rows.length === 0 && <div class="track none">none</div>}
      {rows.length > mostRows && <div class="track none">and {rows.length - mostRows} earlier, in the list below</div>}
    </div>
  );
}

function Marks({ entries, period }: { entries: Entry[]; period: Period }) {
  // Entries that would cover each other share one mark, that of the worst.
  const heaps = groupBy(entries, ({ timestamp }) => String(Math.round(percentOf(period, timestamp))));
  return (
    <div class={`track ${entries.length === 0 ? "none" : ""}`}>
      {entries.length === 0 && "none"}
      {heaps.map(([key, heap]) => {
        const worst = heap.reduce((a, b) => (ranks[b.severity] > ranks[a.severity] ? b : a));
        const title = heap
          .slice(0, 10)
          .map((entry) => `${shortTime(entry.timestamp)} ${entry.title}`)
          .join("\n");
        return (
          <a
            key={key}
            class="mark"
            href={momentHref(worst.timestamp)}
            title={title}
            tabIndex={-1}
            style={{ left: `${percentOf(period, worst.timestamp)}%` }}
          >
            <HealthIcon state={worst.severity} />
            {heaps.length <= mostRows && worst.event?.endsWith("xid") && <span>{worst.code}</span>}
          </a>
        );
      })}
    </div>
  );
}

/** The keyboard reaches the same moments through the list of events. */
export function Lanes({ entries, period }: { entries: Entry[]; period: Period }) {
  const within = entries.filter(({ timestamp }) => timestamp >= period.from && timestamp <= period.to);
  const logged = within.filter(({ kind }) => kind === "event" || kind === "agent");
  const isXid = ({ event }: Entry) => event === "xid" || event === "sxid";
  const isOfLink = ({ event = "" }: Entry) => /link|pcie|bus/.test(event);
  return (
    <div class="lanes">
      <h4>Findings</h4>
      <Bars spans={findingSpans(entries)} period={period} />
      <h4>Jobs</h4>
      <Bars spans={jobSpans(entries)} period={period} />
      <h4>Xids</h4>
      <Marks entries={logged.filter(isXid)} period={period} />
      <h4>Links</h4>
      <Marks entries={logged.filter(isOfLink)} period={period} />
      <h4>Other</h4>
      <Marks entries={logged.filter((entry) => !isXid(entry) && !isOfLink(entry))} period={period} />
    </div>
  );
}
