import { useEffect, useRef, useState } from "preact/hooks";
import "./command.css";

export function Command({ text }: { text: string }) {
  const code = useRef<HTMLElement>(null);
  const [outcome, setOutcome] = useState<string>();
  useEffect(() => {
    const timer = setTimeout(() => setOutcome(undefined), 2000);
    return () => clearTimeout(timer);
  }, [outcome]);

  const copy = async () => {
    try {
      await navigator.clipboard.writeText(text);
      setOutcome("Copied");
    } catch {
      // A page without TLS has no clipboard API.
      if (code.current) getSelection()?.selectAllChildren(code.current);
      setOutcome(document.execCommand("copy") ? "Copied" : "Selected");
    }
  };
  return (
    <div class="command">
      <code ref={code}>{text}</code>
      <button class="quiet" onClick={() => void copy()} aria-live="polite" title="Copy this command">
        {outcome ?? "Copy"}
      </button>
    </div>
  );
}
