import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";

const gap = 8;

/** Beside `anchor` where there is room, so that it hides neither the cell's row header nor its column. */
export function Tooltip({ anchor, children }: { anchor: Element; children: ComponentChildren }) {
  const tip = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    const place = () => {
      if (!tip.current) return;
      const cell = anchor.getBoundingClientRect();
      const { offsetWidth: width, offsetHeight: height, style } = tip.current;
      const below = cell.bottom + gap + height <= innerHeight;
      style.left = `${Math.max(gap, Math.min(cell.right - gap, document.documentElement.clientWidth - width - gap))}px`;
      style.top = `${below ? cell.bottom + gap / 2 : Math.max(gap, cell.top - height - gap / 2)}px`;
    };
    place();
    addEventListener("scroll", place, true);
    return () => removeEventListener("scroll", place, true);
  });
  return (
    <div ref={tip} id="pair-tooltip" class="card tooltip" role="tooltip">
      {children}
    </div>
  );
}
