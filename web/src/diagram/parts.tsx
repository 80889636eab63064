// The boxes and lines of the diagram, and how findings mark them.

import type { ComponentChildren } from "preact";
import type { Finding } from "../api/types";
import { type Scene, worstSeverity } from "../node/findings";
import { shapes, type Tone } from "../ui/Health";

export const rowHeight = 30;
export const middleOf = (row: number): number => row * rowHeight + rowHeight / 2;

export interface Look {
  tone?: Tone;
  lit?: boolean;
  /** The titles of its findings. */
  why?: string;
}

export function lookOf({ findings, selected }: Scene, marks: (finding: Finding) => boolean): Look {
  const own = findings.filter(marks);
  return {
    tone: worstSeverity(own),
    lit: selected && own.includes(selected),
    why: own.map(({ title }) => title).join("\n"),
  };
}

export const classOf = (kind: string, { tone, lit }: Look): string =>
  [kind, tone && `marked tone-${tone}`, lit && "lit"].filter(Boolean).join(" ");

/** SVG text does not wrap or clip. */
export const cut = (text: string, most: number): string => (text.length > most ? `${text.slice(0, most - 1)}…` : text);

export const Sign = ({ tone, x, y }: { tone: Tone; x: number; y: number }) => (
  <path class={`sign tone-${tone}`} d={shapes[tone]} fill-rule="evenodd" transform={`translate(${x - 6} ${y - 6})`} />
);

interface WireProps {
  path: string;
  look: Look;
  /** Where its sign goes. */
  at: [x: number, y: number];
  unseen?: boolean;
}

export function Wire({ path, look, at: [x, y], unseen }: WireProps) {
  return (
    <g class={classOf(unseen ? "wire unseen-wire" : "wire", look)}>
      {look.why && <title>{look.why}</title>}
      <path class="line" d={path} />
      {look.tone && (
        <>
          <circle cx={x} cy={y} r="9" />
          <Sign tone={look.tone} x={x} y={y} />
        </>
      )}
    </g>
  );
}

interface BoxProps {
  kind: string;
  x: number;
  y: number;
  width: number;
  height?: number;
  look: Look;
  title: string;
  children: ComponentChildren;
}

/** `y` is its middle. Its children are placed from its left middle. */
export function Box({ kind, x, y, width, height = 24, look, title, children }: BoxProps) {
  return (
    <g class={classOf(`box ${kind}`, look)} transform={`translate(${x} ${y})`}>
      <title>{[title, look.why].filter(Boolean).join("\n")}</title>
      <rect y={-height / 2} width={width} height={height} rx="5" />
      {children}
      {look.tone && <Sign tone={look.tone} x={width - 12} y={12 - height / 2} />}
    </g>
  );
}

export const shortAddress = (address: string): string => address.replace(/^0000:/, "");
