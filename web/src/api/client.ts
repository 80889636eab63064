import { store, stored } from "./stored";

/** Status 0 means that no answer came. */
export class ApiError extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

export const asApiError = (error: unknown): ApiError =>
  error instanceof ApiError ? error : new ApiError(0, error instanceof Error ? error.message : String(error));

const tokenWatchers = new Set<() => void>();

export const token = (): string | null => stored("token");

/** The shell then asks for the session again, or shows the sign-in screen. */
export function setToken(value: string | null): void {
  store("token", value);
  for (const watcher of tokenWatchers) watcher();
}

export function watchToken(watcher: () => void): () => void {
  tokenWatchers.add(watcher);
  return () => void tokenWatchers.delete(watcher);
}

export type Query = Record<string, string | number | null | undefined>;

/** Leaves out what is empty. */
export function withQuery(path: string, query: Query = {}): string {
  const given = Object.entries(query).filter(([, value]) => value != null && value !== "");
  const text = given.map(([name, value]) => `${encodeURIComponent(name)}=${encodeURIComponent(String(value))}`);
  return text.length > 0 ? `${path}?${text.join("&")}` : path;
}

interface Options extends Omit<RequestInit, "headers"> {
  headers?: Record<string, string>;
  seconds?: number;
}

/** `path` is under /api/v1. Throws an ApiError for anything but success and 304. */
export async function request(path: string, { seconds = 15, headers, ...init }: Options = {}): Promise<Response> {
  const sent = token();
  // Relative, so that a proxy may serve the page under any prefix.
  const response = await fetch(`api/v1/${path}`, {
    cache: "no-store",
    credentials: "same-origin",
    redirect: "error",
    signal: AbortSignal.timeout(seconds * 1000),
    headers: { ...(sent ? { Authorization: `Bearer ${sent}` } : {}), ...headers },
    ...init,
  }).catch(() => {
    throw new ApiError(0, "the server does not answer");
  });
  if (response.ok || response.status === 304) return response;
  // A spent sign-in link says nothing about the token that we hold.
  if (response.status === 401 && sent && sent === token() && path !== "signin") setToken(null);
  const body = (await response.json().catch(() => null)) as { error?: unknown } | null;
  const reason = typeof body?.error === "string" ? body.error : `the server answered ${response.status}`;
  throw new ApiError(response.status, reason);
}

export const get = async <T>(path: string): Promise<T> => (await request(path)).json() as Promise<T>;

/** A Blob is sent as it is, and anything else as JSON. */
export async function post<T>(path: string, body: Blob | object = {}): Promise<T> {
  const content: Options =
    body instanceof Blob
      ? { body, headers: { "Content-Type": body.type || "application/octet-stream" }, seconds: 180 }
      : { body: JSON.stringify(body), headers: { "Content-Type": "application/json" } };
  return (await request(path, { method: "POST", ...content })).json() as Promise<T>;
}
