import { useRef, useState } from "preact/hooks";
import { concernsGpu, isFaulty, type Scene, worstSeverity } from "../node/findings";
import { cpusOfHome, gpuAt } from "../node/topology";
import { go, hrefWith } from "../shell/router";
import { HealthIcon, toneOf } from "../ui/Health";
import { type Cell, covers, type layOut, type Row } from "./cells";
import { moved, type Place } from "./keys";
import { PairNumbers, PairTitle } from "./PairNumbers";
import { Tooltip } from "./Tooltip";

const gpuHref = (gpu?: number) => hrefWith({ view: "gpus", gpu, pair: null });
const classes = (...names: (string | false | undefined)[]) => names.filter(Boolean).join(" ");

interface Props extends ReturnType<typeof layOut> {
  scene: Scene;
  chosen?: Cell;
}

export function Grid({ scene: { node, findings, selected }, groups, bands, chosen }: Props) {
  const table = useRef<HTMLTableElement>(null);
  const [focus, setFocus] = useState<Place>({ row: 0, column: 0 });
  const [pointed, setPointed] = useState<Place>();
  const rows = bands.flatMap((band) => band.rows);
  const columns = groups.flatMap(([, gpus]) => gpus);
  const last = { row: rows.length - 1, column: columns.length - 1 };
  const groupStarts = groups.slice(1).map(([, gpus]) => gpus[0]);
  const elementAt = ({ row, column }: Place) =>
    table.current?.querySelector<HTMLElement>(`[data-place="${row},${column}"]`);

  const onKeyDown = (event: KeyboardEvent) => {
    if (event.key === "Escape") {
      setPointed(undefined);
      if (chosen) go(hrefWith({ pair: null }));
    }
    const target = event.altKey || event.metaKey ? undefined : moved(event.key, focus, last);
    if (!target) return;
    event.preventDefault();
    elementAt(target)?.focus();
  };

  // A cause also lights the cells of what follows from it.
  const shining = findings.filter((finding) => finding === selected || finding.incident === selected?.id);
  const litGpus = node.gpus.filter((gpu) => selected && concernsGpu(node, selected, gpu)).map(({ index }) => index);
  const header = (name: string, gpu?: number) => {
    const health = gpu === undefined ? undefined : gpuAt(node, gpu)?.health;
    const state =
      gpu === undefined
        ? worstSeverity(findings.filter(({ marks }) => marks.ports.includes(name)))
        : isFaulty(health)
          ? health
          : undefined;
    const lit = gpu === undefined ? selected?.marks.ports.includes(name) : litGpus.includes(gpu);
    const look = classes("name", state && `faulty tone-${toneOf(state)}`, lit && "lit");
    const content = (
      <>
        {state && <HealthIcon state={state} />}
        {name}
      </>
    );
    // The keyboard reaches a GPU's page through its cell on the diagonal.
    return gpu === undefined ? (
      <span class={look}>{content}</span>
    ) : (
      <a class={look} href={gpuHref(gpu)} tabIndex={-1}>
        {content}
      </a>
    );
  };

  const box = (row: Row, cell: Cell | undefined, place: Place) => {
    const shared = {
      "data-place": `${place.row},${place.column}`,
      tabIndex:
        place.row === Math.min(focus.row, last.row) && place.column === Math.min(focus.column, last.column) ? 0 : -1,
      onFocus: () => {
        setFocus(place);
        setPointed(place);
      },
      onBlur: () => setPointed(undefined),
      onPointerMove: () => setPointed((was) => (was?.row === place.row && was.column === place.column ? was : place)),
      onPointerLeave: () => setPointed(undefined),
    };
    if (!cell)
      return (
        <button {...shared} class="cell self" aria-label={`Open ${row.name}`} onClick={() => go(gpuHref(row.gpu))} />
      );
    const far = cell.nic && cell.health === "ok" && ["NODE", "SYS"].includes(cell.path);
    const lit = shining.some((finding) => covers(finding, cell));
    return (
      <button
        {...shared}
        class={classes("cell", `tone-${toneOf(cell.health)}`, far && "far", lit && "lit")}
        aria-label={`${cell.title}: ${cell.path}, ${cell.health}${lit ? ", in the selected finding" : ""}`}
        aria-pressed={cell.id === chosen?.id}
        aria-describedby={pointed?.row === place.row && pointed.column === place.column ? "pair-tooltip" : undefined}
        onClick={() => {
          setPointed(undefined);
          go(hrefWith({ pair: cell.id === chosen?.id ? null : cell.id }));
        }}
      >
        {cell.health !== "ok" && <HealthIcon state={cell.health} decorative />}
        {cell.path === "unknown" ? "?" : cell.path}
      </button>
    );
  };

  const pointedCell = pointed && rows[pointed.row]?.cells[pointed.column];
  const anchor = pointed && elementAt(pointed);
  const hasLit = litGpus.length > 0 || shining.some(({ marks }) => marks.pairs.length + marks.nics.length > 0);
  const grouped = bands.some((band) => band.home);
  const edge = (column: number) => (groupStarts.includes(columns[column]) ? "group-start" : undefined);
  return (
    <div class="scroll">
      <table
        ref={table}
        class={classes("matrix", hasLit && "dimmed")}
        role="grid"
        aria-label="Interconnect matrix"
        onKeyDown={onKeyDown}
        style={{ "--columns": columns.length }}
      >
        <colgroup>
          {grouped && <col class="bands" />}
          <col class="names" />
        </colgroup>
        <thead>
          {grouped && (
            <tr>
              <td colSpan={2} />
              {groups.map(([home, gpus], place) => (
                <th scope="colgroup" colSpan={gpus.length} class={classes("home", place > 0 && "group-start")}>
                  <div>
                    {home || "NUMA node unknown"} {cpusOfHome(node, home) && <span>CPUs {cpusOfHome(node, home)}</span>}
                  </div>
                </th>
              ))}
            </tr>
          )}
          <tr>
            <td colSpan={grouped ? 2 : 1} />
            {columns.map((gpu, column) => (
              <th scope="col" class={edge(column)}>
                {header(`GPU ${gpu}`, gpu)}
              </th>
            ))}
          </tr>
        </thead>
        {bands.map((band, place) => (
          <tbody
            key={band.kind + band.home}
            class={classes(
              band.kind === "NICs" && "nics",
              place > 0 && (bands[place - 1]?.kind === band.kind ? "next-home" : "next-kind"),
            )}
          >
            {band.rows.map((row, within) => (
              <tr key={row.name}>
                {grouped && within === 0 && (
                  <th scope="rowgroup" rowSpan={band.rows.length} class="band" title={band.home}>
                    <span>
                      {band.home.startsWith("NUMA") &&
                        (band.rows.length > 2 ? band.home : band.home.replace("NUMA ", "N"))}
                    </span>
                  </th>
                )}
                <th scope="row">{header(row.name, row.gpu)}</th>
                {row.cells.map((cell, column) => (
                  <td class={edge(column)}>{box(row, cell, { row: rows.indexOf(row), column })}</td>
                ))}
              </tr>
            ))}
          </tbody>
        ))}
      </table>
      {pointedCell && anchor && (
        <Tooltip anchor={anchor}>
          <PairTitle cell={pointedCell} />
          <PairNumbers node={node} cell={pointedCell} />
        </Tooltip>
      )}
    </div>
  );
}
