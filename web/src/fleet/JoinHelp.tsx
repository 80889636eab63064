import { Command } from "../ui/Command";

/** A prefix from a proxy is part of the address, but only if it is safe to paste into a shell. */
function hubAddress(): string {
  const address = (location.origin + location.pathname).replace(/\/$/, "");
  return /^[\w:/.[\]-]+$/.test(address) ? address : "URL";
}

export function JoinHelp() {
  return (
    <section class="fleet-join card stack">
      <h1>No node has joined yet</h1>
      <p class="muted">
        Copy <code>hub/join-token</code> from this hub's state folder to a GPU node. Then start an agent there, with that
        copy as <code>FILE</code>:
      </p>
      <Command text={`gpuvet agent --hub ${hubAddress()} --join-token-file FILE`} />
      <p class="muted">
        The node appears here with its first report. Meanwhile, you can <a href="#/explain">explain saved output</a>.
      </p>
    </section>
  );
}
