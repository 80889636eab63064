import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { go, hrefWith } from "../shell/router";
import { capitalised } from "../ui/format";
import { choices, type Facet, type Filter, filterNames, isFiltered } from "./filter";
import type { Fleet } from "./types";

const facets: Facet[] = ["label", "job", "model", "rule"];

export const unfilteredHref = (): string => hrefWith(Object.fromEntries(filterNames.map((name) => [name, null])));

function FacetMenu({ fleet, facet, chosen = "" }: { fleet: Fleet; facet: Facet; chosen?: string }) {
  // A fleet has thousands of jobs. They are listed only on demand, and then hold still under the pointer.
  const [offered, setOffered] = useState<string[]>([]);
  const offer = () => setOffered(choices(fleet, facet));
  const values = chosen && !offered.includes(chosen) ? [chosen, ...offered] : offered;
  return (
    <select
      class={chosen ? "chosen" : ""}
      aria-label={capitalised(facet)}
      value={chosen}
      onPointerDown={offer}
      onFocus={offer}
      onBlur={() => setOffered([])}
      onChange={(event) => go(hrefWith({ [facet]: event.currentTarget.value }))}
    >
      <option value="">Any {facet}</option>
      {values.map((value) => <option key={value} value={value}>{value}</option>)}
    </select>
  );
}

function Search({ words = "" }: { words?: string }) {
  const input = useRef<HTMLInputElement>(null);
  useLayoutEffect(() => {
    const focusOnSlash = (event: KeyboardEvent) => {
      if (event.key !== "/" || (event.target as Element).matches("input, select, textarea")) return;
      event.preventDefault();
      input.current?.focus();
    };
    addEventListener("keydown", focusOnSlash);
    return () => removeEventListener("keydown", focusOnSlash);
  }, []);
  return (
    <input
      ref={input}
      type="search"
      aria-label="Search"
      aria-keyshortcuts="/"
      placeholder="Search by name, label, job, model or rule"
      spellcheck={false}
      value={words}
      onInput={(event) => go(hrefWith({ q: event.currentTarget.value }), { replace: true })}
    />
  );
}

export function FilterBar({ fleet, filter }: { fleet: Fleet; filter: Filter }) {
  return (
    <div class="fleet-filters row" role="search">
      <Search words={filter.q} />
      {facets.map((facet) => <FacetMenu key={facet} fleet={fleet} facet={facet} chosen={filter[facet]} />)}
      {isFiltered(filter) && <a class="button quiet" href={unfilteredHref()}>Clear filters</a>}
    </div>
  );
}
