// uPlot's own legend is off: nothing from the data reaches its markup.

import { useLayoutEffect, useRef } from "preact/hooks";
import uPlot from "uplot";
import "uplot/dist/uPlot.min.css";
import { go, hrefWith } from "../shell/router";
import { useTheme } from "../shell/ThemeSwitch";
import type { Lines } from "./lines";
import type { Period } from "./period";

/** Beside the lines. `colour` is the name of a design token. */
export interface Pen {
  colour: string;
  width: number;
  dashed?: boolean;
}

interface Props {
  data: Lines;
  pens: Pen[];
  period: Period;
  format: (value: number) => string;
  /** The place in `data.times` under the pointer. */
  onPoint: (place: number | null) => void;
}

// As --axis in timeline.css, so that events and charts share one axis.
const axisWidth = 84;
const height = 116;

function tickText(time: number, step: number): string {
  const date = new Date(time * 1000);
  const clock = date.toLocaleTimeString("en-GB");
  return step >= 86400 || clock === "00:00:00"
    ? date.toLocaleDateString("en-GB", { day: "numeric", month: "short" })
    : clock.slice(0, step < 60 ? 8 : 5);
}

function optionsFor(element: HTMLElement, latest: { current: Props }): uPlot.Options {
  const style = getComputedStyle(element);
  const token = (name: string) => style.getPropertyValue(`--${name}`);
  const axis = {
    stroke: token("muted"),
    font: `11px ${style.fontFamily}`,
    grid: { stroke: token("line"), width: 1 },
    ticks: { show: false },
  };
  return {
    width: element.clientWidth,
    height,
    padding: [8, 0, 0, 0],
    legend: { show: false },
    cursor: {
      y: false,
      points: { show: false },
      sync: { key: "timeline", filters: { pub: (type) => type === "mousemove" || type === "mouseleave" } },
      drag: { setScale: false, dist: 6 },
    },
    scales: {
      x: { range: () => [latest.current.period.from, latest.current.period.to] },
      y: { range: (_, least, most) => [Math.min(0, least), most > 0 ? most * 1.1 : 1] },
    },
    axes: [
      {
        ...axis,
        size: 22,
        gap: 2,
        space: 90,
        values: (_, times, _axis, _space, step) => times.map((time) => tickText(time, step)),
      },
      { ...axis, size: axisWidth, space: 26, values: (_, values) => values.map(latest.current.format) },
    ],
    series: [
      {},
      ...latest.current.pens.map(({ colour, width, dashed }) => ({
        stroke: token(colour),
        width,
        dash: dashed ? [6, 3] : [],
        points: { show: false },
      })),
    ],
    hooks: {
      setCursor: [
        (plot) => {
          const { left = -1, idx = null } = plot.cursor;
          const { times } = latest.current.data;
          // Outside the data, the nearest point says nothing of the time pointed at.
          const near = idx !== null && Math.abs(plot.valToPos(times[idx] ?? 0, "x") - left) < 30;
          latest.current.onPoint(left < 0 ? null : near ? idx : -1);
        },
      ],
      setSelect: [
        (plot) => {
          const { left, width } = plot.select;
          if (width === 0) return;
          plot.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
          go(hrefWith({ from: Math.floor(plot.posToVal(left, "x")), to: Math.ceil(plot.posToVal(left + width, "x")) }));
        },
      ],
    },
  };
}

export function Plot(props: Props) {
  const holder = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot>();
  const latest = useRef(props);
  latest.current = props;
  const look = JSON.stringify([useTheme(), props.pens]);

  useLayoutEffect(() => {
    const element = holder.current;
    if (!element) return;
    const made = (plot.current = new uPlot(
      optionsFor(element, latest),
      [[], ...latest.current.pens.map(() => [])],
      element,
    ));
    // uPlot keeps the click that ends a drag to itself.
    made.over.addEventListener("click", (event) => {
      go(hrefWith({ at: Math.floor(made.posToVal(event.clientX - made.over.getBoundingClientRect().left, "x")) }));
    });
    const observer = new ResizeObserver(() => made.setSize({ width: element.clientWidth, height }));
    observer.observe(element);
    return () => {
      observer.disconnect();
      made.destroy();
    };
  }, [look]);

  useLayoutEffect(() => {
    plot.current?.setData([props.data.times, ...props.data.lines.map(({ values }) => values)]);
  }, [look, props.data, props.period.from, props.period.to]);

  return <div ref={holder} class="plot" aria-hidden="true" />;
}
