// The rows of the comparison.

import type { Gpu, Signal } from "../api/types";
import { activeCount, activeText, linkErrors, sumOf, wiredLinks } from "../node/links";
import { numberOf, readingText, signalName } from "../ui/quantity";

export interface Measure {
  name: string;
  help?: string;
  /** `value` is the length of its bar. */
  of: (gpu: Gpu) => { text: string; value?: number };
}

const reading = (name: string, signal: string, unit = "", kind: Signal["kind"] = "gauge"): Measure => ({
  name,
  of: (gpu) => ({
    text: readingText(gpu, { signal, kind, unit }),
    value: kind === "gauge" ? numberOf(gpu, signal) : undefined,
  }),
});
const gpuRate = (name: string, signal: string, unit = ""): Measure => ({
  name,
  of: (gpu) => sumOf([gpu], [signal], unit),
});
const linkRate = (name: string, signals: string[], unit = ""): Measure => ({
  name,
  of: (gpu) => sumOf(wiredLinks(gpu), signals, unit),
});
const fact = (name: string, of: (gpu: Gpu) => string | null): Measure => ({
  name,
  of: (gpu) => ({ text: of(gpu) ?? "not seen" }),
});

const utilization = reading("Utilization", "utilization", "percent");
const temperature = reading("Temperature", "temperature", "celsius");
const power = reading("Power", "power", "watts");
const clock = reading("SM clock", "sm_clock", "megahertz");
const memory = reading("Memory used", "memory_used", "bytes");
const sent = linkRate("NVLink TX", ["tx"], "bytes");

export const headlines = [utilization, temperature, power, clock, memory, sent];

export const usualMeasures: Record<string, Measure[]> = {
  Work: [
    utilization,
    reading("SM activity", "sm_activity", "percent"),
    reading("Tensor activity", "tensor_activity", "percent"),
    memory,
  ],
  "Power and heat": [
    temperature,
    reading("Memory temperature", "memory_temperature", "celsius"),
    power,
    reading("Power limit", "power_limit", "watts"),
    clock,
    reading("Clock reasons", "clock_reasons", "", "code"),
  ],
  NVLink: [
    {
      name: "Links active",
      of: (gpu) => ({ text: activeText(wiredLinks(gpu)), value: activeCount(gpu.links) || undefined }),
    },
    sent,
    linkRate("NVLink RX", ["rx"], "bytes"),
    linkRate("NVLink errors", linkErrors),
    linkRate("NVLink recoveries", ["recoveries"]),
  ],
  PCIe: [
    reading("Generation", "pcie_generation"),
    reading("Width", "pcie_width", "lanes"),
    gpuRate("PCIe TX", "pcie_tx", "bytes"),
    gpuRate("PCIe RX", "pcie_rx", "bytes"),
    gpuRate("PCIe replays", "pcie_replays"),
  ],
  Memory: [
    reading("ECC corrected", "ecc_corrected"),
    reading("ECC uncorrectable", "ecc_uncorrected"),
    reading("Rows remapped, uncorrectable", "remaps_uncorrected"),
    reading("Remap pending", "remap_pending", "", "flag"),
  ],
  Identity: [
    fact("Model", (gpu) => gpu.model?.replace(/^NVIDIA /, "") ?? null),
    fact("VBIOS", (gpu) => gpu.vbios),
    fact("infoROM", (gpu) => gpu.inforom),
  ],
};

export const measureOf = ({ signal, unit, kind, help }: Signal): Measure => ({
  ...reading(signalName(signal), signal, unit, kind === "counter" ? "gauge" : kind),
  help,
});
