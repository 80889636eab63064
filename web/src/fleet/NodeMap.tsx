import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { go, nodeHref } from "../shell/router";
import { useTheme } from "../shell/ThemeSwitch";
import { HealthBadge } from "../ui/Health";
import { drawMap } from "./drawMap";
import { caveats, hardware, labelsOf, listed } from "./facts";
import { centre, type Grid, gridFor, indexAfterKey, indexAt } from "./grid";
import type { FleetNode } from "./types";
import "./map.css";

const cardWidth = 280;

function useWidth(element: { current: HTMLElement | null }): number {
  const [width, setWidth] = useState(0);
  useLayoutEffect(() => {
    const measure = () => setWidth(element.current?.clientWidth ?? 0);
    const observer = new ResizeObserver(() => requestAnimationFrame(measure));
    if (element.current) observer.observe(element.current);
    measure();
    return () => observer.disconnect();
  }, []);
  return width;
}

/** The one node of the map that is in the document, as the list's current option. */
function Cursor({ grid, node, index, total }: { grid: Grid; node: FleetNode; index: number; total: number }) {
  const { x, y } = centre(grid, index);
  const left = Math.max(0, Math.min(x - cardWidth / 2, grid.width - cardWidth));
  const gap = grid.mark;
  const side = y > 200 ? { bottom: grid.height - y + gap } : { top: y + gap };
  return (
    <div id={`map-node-${index}`} role="option" aria-selected aria-posinset={index + 1} aria-setsize={total}>
      <div class="map-ring" style={{ left: x, top: y, width: grid.mark + 6 }} />
      <div class="map-card card" style={{ left, width: cardWidth, ...side }}>
        <div class="row"><b>{node.name}</b><span class="push"><HealthBadge state={node.state} /></span></div>
        {node.summary && <p>{node.summary}</p>}
        <p class="muted">{[hardware(node), ...caveats(node)].join(" · ")}</p>
        {node.jobs && <p class="muted">{listed(node.jobs)}</p>}
        {node.labels && <div class="row">{labelsOf(node).map((label) => <span class="chip label">{label}</span>)}</div>}
      </div>
    </div>
  );
}

/** Thousands of nodes on one canvas, in the order of their names, so that a sick rack shows as a run. */
export function NodeMap({ nodes }: { nodes: FleetNode[] }) {
  const box = useRef<HTMLDivElement>(null);
  const canvas = useRef<HTMLCanvasElement>(null);
  const width = useWidth(box);
  const theme = useTheme();
  const grid = useMemo(() => gridFor(nodes.length, width), [nodes.length, width]);
  // Most polls change no node's state.
  const states = useMemo(() => nodes.map(({ state }) => state).join(), [nodes]);
  useLayoutEffect(() => {
    if (canvas.current && width > 0) drawMap(canvas.current, grid, nodes);
  }, [grid, states, theme]);

  // By name, since a node that joins moves those after it.
  const [currentName, setCurrentName] = useState<string>();
  const index = currentName === undefined ? -1 : nodes.findIndex(({ name }) => name === currentName);
  const current = nodes[index];
  const nameUnder = (event: MouseEvent) => nodes[indexAt(grid, nodes, event.offsetX, event.offsetY) ?? -1]?.name;
  const open = (name?: string) => name !== undefined && go(nodeHref(name));

  const onKeyDown = (event: KeyboardEvent) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key === "Enter") return open(current?.name);
    if (event.key === "Escape") return setCurrentName(undefined);
    const target = indexAfterKey(event.key, index, grid, nodes);
    if (target === undefined) return;
    event.preventDefault();
    setCurrentName(nodes[Math.max(target, 0)]?.name);
    requestAnimationFrame(() => box.current?.querySelector(".map-ring")?.scrollIntoView({ block: "nearest" }));
  };

  return (
    <div>
      <div
        ref={box}
        class="map"
        role="listbox"
        tabIndex={0}
        aria-label="Map of nodes"
        aria-describedby="map-keys"
        aria-activedescendant={current && `map-node-${index}`}
        onKeyDown={onKeyDown}
        onFocus={() => setCurrentName(currentName ?? nodes[0]?.name)}
        onBlur={() => setCurrentName(undefined)}
      >
        <canvas
          ref={canvas}
          aria-hidden="true"
          style={{ width, height: width > 0 ? grid.height : 0 }}
          onPointerMove={(event) => setCurrentName(nameUnder(event))}
          onPointerLeave={() => setCurrentName(undefined)}
          onClick={(event) => open(nameUnder(event))}
        />
        {current && <Cursor key={index} grid={grid} node={current} index={index} total={nodes.length} />}
      </div>
      <p id="map-keys" class="muted small">
        One tile a node, by name. Arrows move, <kbd>n</kbd> and <kbd>p</kbd> jump between marks, <kbd>Enter</kbd> opens.
      </p>
    </div>
  );
}
