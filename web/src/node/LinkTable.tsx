import type { Gpu, Link } from "../api/types";
import { HealthIcon, toneOf } from "../ui/Health";
import { numberOf, readingText, signalName } from "../ui/quantity";
import { namesLink, type Scene, worstSeverity } from "./findings";
import { leadsTo, linkErrors, sumOf } from "./links";
import { gpuName } from "./topology";

const peers = { unknown: "unknown", gpu: "a GPU", cpu: "CPU", nvswitch: "NVSwitch" };

export function LinkTable({ scene, gpu, links }: { scene: Scene; gpu: Gpu; links: Link[] }) {
  const counted = linkErrors.filter((signal) => links.some((link) => numberOf(link, signal)));
  const errors =
    counted.length > 0
      ? counted.map((signal) => ({ name: signalName(signal), signals: [signal] }))
      : [{ name: "Errors", signals: linkErrors }];
  const counters = [...errors, { name: "Recoveries", signals: ["recoveries"] }];

  const row = (link: Link) => {
    const severity = worstSeverity(scene.findings.filter((finding) => namesLink(finding, gpu, link.index)));
    const peer = scene.node.gpus.find((other) => leadsTo(link, other));
    const state = ["inactive", "active", "asleep"][numberOf(link, "state") ?? -1];
    return (
      <tr key={link.index} class={severity && `marked tone-${toneOf(severity)}`}>
        <th scope="row">
          {link.index} {severity && <HealthIcon state={severity} />}
        </th>
        <td>{state ?? link.signals.state ?? "not seen"}</td>
        <td>{peer ? gpuName(peer) : peers[link.peer]}</td>
        <td class="number">{readingText(link, { signal: "speed", kind: "gauge", unit: "bytes_per_second" })}</td>
        {["tx", "rx"].map((signal) => (
          <td class="number">{sumOf([link], [signal], "bytes").text}</td>
        ))}
        {counters.map(({ signals }) => {
          const { text, value, total } = sumOf([link], signals);
          return (
            <td class={`number ${value ? "" : "muted"}`}>
              {text}
              {value !== undefined && total ? <span class="muted"> ({total.toLocaleString("en")})</span> : null}
            </td>
          );
        })}
      </tr>
    );
  };
  return (
    <div class="scroll" tabIndex={0}>
      <table class="data" aria-label={`NVLinks of ${gpuName(gpu)}`}>
        <thead>
          <tr>
            {["Link", "State", "To"].map((name) => (
              <th>{name}</th>
            ))}
            {["Speed", "TX", "RX"].map((name) => (
              <th class="number">{name}</th>
            ))}
            {counters.map(({ name }) => (
              <th class="number" title="The rate, and the total in brackets">
                {name}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>{links.map(row)}</tbody>
      </table>
    </div>
  );
}
