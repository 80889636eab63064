// localStorage, for browsers that may refuse it: then a value lasts as long as the page.

const fallback = new Map<string, string | null>();

export function stored(key: string): string | null {
  if (fallback.has(key)) return fallback.get(key) ?? null;
  try {
    return localStorage.getItem(`gpuvet.${key}`);
  } catch {
    return null;
  }
}

export function store(key: string, value: string | null): void {
  try {
    if (value === null) localStorage.removeItem(`gpuvet.${key}`);
    else localStorage.setItem(`gpuvet.${key}`, value);
  } catch {
    fallback.set(key, value);
  }
}
