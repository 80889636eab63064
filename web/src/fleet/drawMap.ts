import { shapes } from "../ui/Health";
import { centre, type Grid } from "./grid";
import type { FleetNode } from "./types";

/** The worst is drawn last, and so on top. */
const markTokens = [
  ["unknown", "--muted"],
  ["silent", "--text"],
  ["warning", "--warning-line"],
  ["critical", "--critical-line"],
] as const;
const shapeBox = 12;

/** Whole rows, cut into columns: a few hundred strokes where a tile at a time would take 12,500. */
function drawTiles(pen: CanvasRenderingContext2D, grid: Grid, nodes: FleetNode[]): void {
  const { pitch, margin, columns, height } = grid;
  const gap = pitch > 10 ? 2 : 1;
  for (let first = 0; first < nodes.length; first += columns) {
    const length = Math.min(columns, nodes.length - first);
    pen.fillRect(margin, margin + (first / columns) * pitch + 1, length * pitch, pitch - gap);
  }
  for (let column = 0; column <= columns; column++) pen.clearRect(margin + column * pitch + 1 - gap, 0, gap, height);
  nodes.forEach((node, index) => {
    if (node.state === "ok") return;
    const { x, y } = centre(grid, index);
    pen.clearRect(x - pitch / 2, y - pitch / 2, pitch, pitch);
  });
}

export function drawMap(canvas: HTMLCanvasElement, grid: Grid, nodes: FleetNode[]): void {
  const pen = canvas.getContext("2d");
  if (!pen) return;
  const style = getComputedStyle(canvas);
  const colour = (token: string) => style.getPropertyValue(token);
  canvas.width = Math.round(grid.width * devicePixelRatio);
  canvas.height = Math.round(grid.height * devicePixelRatio);
  pen.scale(devicePixelRatio, devicePixelRatio);

  // Healthy nodes recede, so that the eye goes to the rest.
  pen.fillStyle = colour("--ok");
  pen.globalAlpha = 0.2;
  drawTiles(pen, grid, nodes);
  pen.globalAlpha = 1;

  const surface = colour("--surface");
  pen.strokeStyle = surface;
  pen.lineWidth = 2;
  pen.lineJoin = "round";
  for (const [state, token] of markTokens) {
    const shape = new Path2D(shapes[state]);
    pen.fillStyle = colour(token);
    nodes.forEach((node, index) => {
      if (node.state !== state) return;
      const { x, y } = centre(grid, index);
      pen.save();
      pen.translate(x - grid.mark / 2, y - grid.mark / 2);
      pen.scale(grid.mark / shapeBox, grid.mark / shapeBox);
      pen.stroke(shape);
      pen.fill(shape, "evenodd");
      pen.restore();
    });
  }
}
