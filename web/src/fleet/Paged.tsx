import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";

interface Props<T> {
  items: T[];
  first: number;
  children: (shown: T[]) => ComponentChildren;
}

const step = 100;

/** The head of a long list, so that a poll costs the same in any fleet. */
export function Paged<T>({ items, first, children }: Props<T>) {
  const [limit, setLimit] = useState(first);
  const rest = items.length - limit;
  return (
    <>
      {children(items.slice(0, limit))}
      {rest > 0 && (
        <button class="fleet-more quiet" onClick={() => setLimit(limit + step)}>
          Show {Math.min(rest, step)} more{rest > step && ` of ${rest.toLocaleString("en")}`}
        </button>
      )}
    </>
  );
}
