import { useCallback, useEffect, useState } from "preact/hooks";
import { type ApiError, asApiError, request } from "./client";

export interface Polled<T> {
  /** Stale: the last request failed, and `data` is from before. Error: it failed, and there is no data. */
  state: "loading" | "fresh" | "stale" | "error";
  data?: T;
  error?: ApiError;
  /** When the server last answered, in seconds since 1970. */
  updated?: number;
  refresh: () => void;
}

interface Answer<T> extends Pick<Polled<T>, "data" | "error" | "updated"> {
  path: string | null;
}

/** Asks for `path` every so many seconds while the tab shows; once if that is 0, and never if the path is null. */
export function usePoll<T>(path: string | null, seconds: number): Polled<T> {
  const [answer, setAnswer] = useState<Answer<T>>({ path: null });
  const [round, setRound] = useState(0);
  const refresh = useCallback(() => setRound((last) => last + 1), []);

  useEffect(() => {
    if (path === null) return;
    let stopped = false;
    let timer: number | undefined;
    let etag: string | null = null;
    const keep = (news: Partial<Answer<T>>) => {
      if (!stopped) setAnswer((last) => ({ ...(last.path === path ? last : {}), path, ...news }));
    };
    const ask = async () => {
      timer = undefined;
      try {
        const response = await request(path, { headers: etag ? { "If-None-Match": etag } : {} });
        const news = response.status === 304 ? {} : { data: (await response.json()) as T };
        etag = response.headers.get("ETag") ?? etag;
        keep({ ...news, error: undefined, updated: Date.now() / 1000 });
      } catch (error) {
        keep({ error: asApiError(error) });
      }
      if (!stopped && seconds > 0) timer = setTimeout(askIfShown, seconds * 1000);
    };
    const askIfShown = () => {
      if (document.hidden || timer === undefined) return;
      clearTimeout(timer);
      void ask();
    };
    void ask();
    document.addEventListener("visibilitychange", askIfShown);
    return () => {
      stopped = true;
      clearTimeout(timer);
      document.removeEventListener("visibilitychange", askIfShown);
    };
  }, [path, seconds, round]);

  // The answer to another path must never pass for this one's.
  if (path === null || answer.path !== path) return { state: "loading", refresh };
  const state = !answer.error ? "fresh" : answer.data === undefined ? "error" : "stale";
  return { ...answer, state, refresh };
}
