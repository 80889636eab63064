import { useLayoutEffect, useState } from "preact/hooks";
import { store, stored } from "../api/stored";

const systemDark = matchMedia("(prefers-color-scheme: dark)");

function apply(): void {
  document.documentElement.dataset.theme = stored("theme") ?? (systemDark.matches ? "dark" : "light");
  dispatchEvent(new Event("themechange"));
}

export function startTheme(): void {
  apply();
  systemDark.addEventListener("change", apply);
}

/** For what is drawn on a canvas, where CSS does not reach. */
export function useTheme(): string | undefined {
  const [theme, setTheme] = useState(document.documentElement.dataset.theme);
  useLayoutEffect(() => {
    const changed = () => setTheme(document.documentElement.dataset.theme);
    addEventListener("themechange", changed);
    return () => removeEventListener("themechange", changed);
  }, []);
  return theme;
}

export function ThemeSwitch() {
  const other = useTheme() === "dark" ? "light" : "dark";
  const change = () => {
    // Choosing what the system shows goes back to following it.
    store("theme", (other === "dark") === systemDark.matches ? null : other);
    apply();
  };
  return (
    <button class="quiet" onClick={change} aria-label={`Use the ${other} theme`} title={`Use the ${other} theme`}>
      <svg class="icon" viewBox="0 0 12 12" aria-hidden="true">
        <circle cx="6" cy="6" r="5.2" fill="none" stroke="currentColor" stroke-width="1.2" />
        <path d="M6 1a5 5 0 0 1 0 10z" fill="currentColor" />
      </svg>
    </button>
  );
}
