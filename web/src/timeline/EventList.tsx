import { useState } from "preact/hooks";
import type { Entry } from "../api/types";
import { shortTime } from "../ui/format";
import { HealthIcon } from "../ui/Health";
import { Empty } from "../ui/states";
import { momentHref } from "./Lanes";

const pageSize = 50;

export function EventList({ entries, moment }: { entries: Entry[]; moment?: number }) {
  const [shown, setShown] = useState(pageSize);
  const row = (entry: Entry) => (
    <tr key={entry.id} class={Math.ceil(entry.timestamp) === moment ? "marked tone-info" : undefined}>
      <td>
        <a href={momentHref(entry.timestamp)} title="Show the node as it was then">
          {shortTime(entry.timestamp)}
        </a>
      </td>
      <td>
        <HealthIcon state={entry.kind === "cleared" ? "ok" : entry.severity} /> {entry.event ?? entry.kind}
      </td>
      <td>
        {entry.details.length === 0 ? (
          entry.title
        ) : (
          <details>
            <summary>{entry.title}</summary>
            {entry.details.map((line) => (
              <p class="muted">{line}</p>
            ))}
          </details>
        )}
      </td>
      <td class="number muted">{(entry.count ?? 1) > 1 ? `${entry.count} times` : entry.rule}</td>
    </tr>
  );
  return (
    <section class="card" aria-label="Events">
      <header>
        <h2>Events</h2>
        <span class="muted small">Newest first</span>
      </header>
      {entries.length === 0 && <Empty title="No event was recorded in this period" />}
      <div class="scroll">
        <table class="data events">
          <tbody>{entries.slice(-shown).reverse().map(row)}</tbody>
        </table>
      </div>
      {entries.length > shown && <button onClick={() => setShown(shown + pageSize)}>Show earlier events</button>}
    </section>
  );
}
