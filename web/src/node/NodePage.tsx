import { useRef } from "preact/hooks";
import { withQuery } from "../api/client";
import { usePoll } from "../api/poll";
import type { Node, Report } from "../api/types";
import { hrefWith, useRoute, useTitle } from "../shell/router";
import { Timeline } from "../timeline/Timeline";
import { ago, localTime, secondsOf } from "../ui/format";
import { Empty, Notice, Pending, Stale } from "../ui/states";
import { Heading } from "./Heading";
import { NodeViews, Tabs, useView } from "./NodeViews";
import { Verdict } from "./Verdict";

// A hub hears from a node every 10 s, so a report this old is no longer the present.
const liveSeconds = 60;

function Past({ time }: { time: string }) {
  return (
    <Notice state="info">
      <div class="row">
        <span>
          You are looking at the past: <b>{time}</b>
        </span>
        <a class="push" href={hrefWith({ at: null })}>
          Back to now
        </a>
      </div>
    </Notice>
  );
}

/** A node as its agent or a hub knows it. Only a hub needs its name. */
export function NodePage({ name }: { name?: string }) {
  const { at } = useRoute().query;
  const view = useView(true);
  const polled = usePoll<Report>(withQuery("report", { node: name, at }), at ? 0 : 2);
  const report = polled.data;
  const node = report?.nodes[0];
  // The timeline stays in place while another moment loads.
  const lastSeen = useRef<Node>();
  lastSeen.current = node ?? lastSeen.current;
  const title = name || lastSeen.current?.name || "This node";
  useTitle(title);

  const moment = Number(at) || (at && node?.time ? secondsOf(node.time) : undefined);
  const old = !at && node?.time && (polled.updated ?? 0) - secondsOf(node.time) > liveSeconds ? node.time : undefined;
  return (
    <div class="stack">
      <Heading name={title} node={lastSeen.current}>
        {!at && !old && polled.state === "fresh" && <span class="live">Live</span>}
        {node?.time && localTime(node.time)}
      </Heading>
      {at && <Past time={moment ? localTime(moment) : at} />}
      <Stale polled={polled} />
      {old && (
        <Notice state="warning">
          <b>Stale:</b> the node was last read {ago(old)}. It may have changed since.
        </Notice>
      )}
      {report ? (
        <Verdict report={report} />
      ) : (
        <div class="card no-verdict">
          {at && polled.error?.status === 404 ? (
            <Empty title="Nothing was recorded at that time" />
          ) : (
            <Pending polled={polled} what="the report" />
          )}
        </div>
      )}
      <Tabs history />
      {view === "timeline"
        ? (lastSeen.current ?? polled.error) && <Timeline name={name} node={lastSeen.current} moment={moment} />
        : report && node && <NodeViews report={report} node={node} />}
    </div>
  );
}
