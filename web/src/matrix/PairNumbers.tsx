import type { Node } from "../api/types";
import { activeText, type Sum, sumOf } from "../node/links";
import { HealthBadge } from "../ui/Health";
import { signalName } from "../ui/quantity";
import { type Cell, routeText } from "./cells";
import { type End, endsOf } from "./ends";

export function PairTitle({ cell }: { cell: Cell }) {
  return (
    <div class="row">
      <h3>{cell.title}</h3>
      <HealthBadge state={cell.health} />
    </div>
  );
}

export function PairNumbers({ node, cell }: { node: Node; cell: Cell }) {
  const { ends, note } = endsOf(node, cell);
  const row = (name: string, sum: (end: End) => Sum, part = false) => (
    <tr class={part ? "part" : ""}>
      <th scope="row">{name}</th>
      {ends.map((end) => (
        <td class="number">{sum(end).text}</td>
      ))}
    </tr>
  );
  const one = (end: End, signal: string) =>
    end.counters.errors.includes(signal) ? sumOf(end.devices, [signal]) : { text: "" };
  const rising = [...new Set(ends.flatMap((end) => end.counters.errors.filter((signal) => one(end, signal).value)))];
  const { p2p = "unknown", transport } = cell.pair ?? {};
  const route = [
    cell.path === "unknown" ? "The route was not seen" : `${cell.path}: ${routeText(cell.path)}`,
    !["ok", "unknown"].includes(p2p) && `P2P ${p2p.replace("-", " ")}`,
    transport && `NCCL uses ${transport}`,
  ];
  return (
    <div class="pair-numbers">
      <p class="muted small">{route.filter(Boolean).join(" · ")}</p>
      <table class="data">
        <thead>
          <tr>
            <td />
            {ends.map(({ name }) => (
              <th class="number">{name}</th>
            ))}
          </tr>
        </thead>
        <tbody>
          {ends.some(({ links }) => links.length > 0) &&
            row("Links active", ({ links }) => ({ text: activeText(links) }))}
          {row("TX", (end) => sumOf(end.devices, [end.counters.tx], "bytes"))}
          {row("RX", (end) => sumOf(end.devices, [end.counters.rx], "bytes"))}
          {row("Errors", (end) => sumOf(end.devices, end.counters.errors))}
          {rising.map((signal) => row(signalName(signal), (end) => one(end, signal), true))}
          {row("Recoveries", (end) => sumOf(end.devices, [end.counters.recoveries]))}
        </tbody>
      </table>
      <p class="muted small">{note}</p>
    </div>
  );
}
