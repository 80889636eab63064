import type { Measured, Signal } from "../api/types";

const suffixes: Record<string, string> = {
  celsius: " °C",
  watts: " W",
  megahertz: " MHz",
  percent: "%",
  seconds: " s",
  gigatransfers_per_second: " GT/s",
  gigabits_per_second: " Gb/s",
};

function plain(value: number): string {
  const size = Math.abs(value);
  if (size > 0 && size < 0.001) return value.toExponential(1).replace(".0e", "e");
  return value.toLocaleString("en", size < 100 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 });
}

function scaled(value: number, unit: string): string {
  const power = Math.min(5, Math.max(0, Math.floor(Math.log10(Math.abs(value) || 1) / 3)));
  return `${plain(value / 1000 ** power)} ${["", "k", "M", "G", "T", "P"][power]}${unit}`;
}

export function quantity(value: number, unit = ""): string {
  if (unit === "bytes") return scaled(value, "B");
  if (unit === "bytes_per_second") return scaled(value, "B/s");
  if (unit === "joules") return scaled(value, "J");
  if (unit === "lanes") return `x${value}`;
  return plain(value) + (suffixes[unit] ?? "");
}

export function rate(value: number, unit = ""): string {
  if (unit === "joules") return quantity(value, "watts");
  if (unit === "seconds") return `${plain(value * 100)}% of the time`;
  return `${quantity(value, unit)}/s`;
}

/** A value, or the reason that there is none. */
export function readingText(
  device: Measured,
  { signal, kind, unit }: Pick<Signal, "signal" | "kind" | "unit">,
): string {
  const value = device.signals[signal];
  if (typeof value !== "number") return value ?? "not seen";
  if (kind === "flag") return value ? "yes" : "no";
  if (kind === "code") return /mask|reasons|control/.test(signal) ? `0x${value.toString(16)}` : String(value);
  return quantity(value, unit);
}

export function numberOf(device: Measured | undefined, signal: string): number | undefined {
  const value = device?.signals[signal];
  return typeof value === "number" ? value : undefined;
}

const capitals = /\b(crc|lcrc|ecc|ber|sm|tx|rx|dram|sram|c2c|mig|acs|l1|l2|lid|phy)\b/g;

/** "flit_crc_errors" as "Flit CRC errors". */
export function signalName(signal: string): string {
  const words = signal.replaceAll("_", " ").replace(capitals, (word) => word.toUpperCase());
  const spelt = words.replace("pcie", "PCIe").replace("nvlink", "NVLink").replace("nvswitch", "NVSwitch");
  return spelt.charAt(0).toUpperCase() + spelt.slice(1);
}
