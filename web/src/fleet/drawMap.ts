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

export function drawMap(canvas: HTMLCanvasElement, grid: Grid, nodes: FleetNode[]): void {
  const pen = canvas.getContext("2d");
  if (!pen) return;
  const style = getComputedStyle(canvas);
  const colour = (token: string) => style.getPropertyValue(token);
  canvas.width = Math.round(grid.width * devicePixelRatio);
  canvas.height = Math.round(grid.height * devicePixelRatio);
  pen.scale(devicePixelRatio, devicePixelRatio);

  // Healthy nodes recede, so that the eye goes to the rest.
  const side = grid.pitch - (grid.pitch > 10 ? 2 : 1);
  pen.fillStyle = colour("--ok");
  pen.globalAlpha = 0.2;
  nodes.forEach((node, index) => {
    const { x, y } = centre(grid, index);
    if (node.state === "ok") pen.fillRect(Math.ceil(x - side / 2), Math.ceil(y - side / 2), side, side);
  });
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
