import type { ComponentChildren } from "preact";
import type { Node } from "../api/types";
import { count } from "../ui/format";
import { groupBy } from "./topology";

function facts({ gpus, host, driver }: Node): string {
  const models = groupBy(gpus, (gpu) => gpu.model ?? "").map(([model, { length }]) =>
    model ? `${length} × ${model}` : `${count(length, "GPU")} of unknown model`,
  );
  const trouble = ["working", "not-seen"].includes(driver.state) ? null : `NVML: ${driver.state.replace("-", " ")}`;
  const versions = [driver.version && `driver ${driver.version}`, driver.cuda_version && `CUDA ${driver.cuda_version}`];
  return [host.product, ...models, ...versions, trouble].filter(Boolean).join(" · ");
}

export function Heading({ name, node, children }: { name: string; node?: Node; children?: ComponentChildren }) {
  return (
    <div class="node-heading">
      <h1>{name}</h1>
      {Object.entries(node?.labels ?? {}).map(([key, value]) => (
        <span class="chip label">{`${key}=${value}`}</span>
      ))}
      {node && <span class="muted">{facts(node)}</span>}
      <span class="push muted small">{children}</span>
    </div>
  );
}
