import type { ComponentChildren } from "preact";
import { useErrorBoundary, useLayoutEffect, useRef } from "preact/hooks";
import { Empty } from "../ui/states";
import { ThemeSwitch } from "./ThemeSwitch";
import "./frame.css";

interface Props {
  navigation?: ComponentChildren;
  account?: ComponentChildren;
  children: ComponentChildren;
}

/** A view that breaks must say so, and not leave old data standing. */
function Guarded({ children }: { children: ComponentChildren }) {
  const [error, reset] = useErrorBoundary(console.error) as [unknown, () => void];
  useLayoutEffect(() => {
    addEventListener("hashchange", reset);
    return () => removeEventListener("hashchange", reset);
  });
  if (!error) return <>{children}</>;
  return <Empty title="This view could not be drawn">{error instanceof Error && error.message}</Empty>;
}

export function Frame({ navigation, account, children }: Props) {
  const main = useRef<HTMLElement>(null);
  return (
    <>
      <button class="skip" onClick={() => main.current?.focus()}>
        Skip to content
      </button>
      <header class="top">
        <a class="brand" href="#/">
          <svg viewBox="0 0 16 16" aria-hidden="true">
            <path d="M1 1h6v6H1zM9 1h6v6H9zM1 9h6v6H1z" />
            <circle cx="12" cy="12" r="3.2" />
          </svg>
          gpuvet
        </a>
        <nav aria-label="Main">{navigation}</nav>
        {account}
        <ThemeSwitch />
      </header>
      <main ref={main} tabIndex={-1}>
        <Guarded>{children}</Guarded>
      </main>
    </>
  );
}
