// The fragment holds all that a link must restore: #/node/gpu-014?view=diagram&at=1773457965

import { useLayoutEffect, useState } from "preact/hooks";
import { type Query, withQuery } from "../api/client";

export interface Route {
  path: string[];
  query: Record<string, string | undefined>;
}

function decoded(part: string): string {
  try {
    return decodeURIComponent(part);
  } catch {
    return part;
  }
}

export function currentRoute(): Route {
  const [, path = "", query = ""] = /^#?([^?]*)\??(.*)$/.exec(location.hash) ?? [];
  return { path: path.split("/").filter(Boolean).map(decoded), query: Object.fromEntries(new URLSearchParams(query)) };
}

export const href = (path: string[], query?: Query): string =>
  withQuery(`#/${path.map(encodeURIComponent).join("/")}`, query);

export const nodeHref = (name: string, query?: Query): string => href(["node", name], query);

/** This page with some parameters changed; null removes one. */
export function hrefWith(changes: Query): string {
  const { path, query } = currentRoute();
  return href(path, { ...query, ...changes });
}

/** `replace` keeps small steps, such as typing, out of the browser's history. */
export function go(target: string, { replace = false } = {}): void {
  if (replace) history.replaceState(null, "", target);
  else history.pushState(null, "", target);
  dispatchEvent(new HashChangeEvent("hashchange"));
}

export function useRoute(): Route {
  const [, setFragment] = useState(location.hash);
  useLayoutEffect(() => {
    const changed = () => setFragment(location.hash);
    changed();
    addEventListener("hashchange", changed);
    return () => removeEventListener("hashchange", changed);
  }, []);
  return currentRoute();
}

export function useTitle(title: string): void {
  useLayoutEffect(() => {
    document.title = `${title} · gpuvet`;
    return () => void (document.title = "gpuvet");
  }, [title]);
}
