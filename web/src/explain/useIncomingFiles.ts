import { useLayoutEffect, useState } from "preact/hooks";
import { fromDrop, fromFiles } from "./gather";
import type { Member } from "./tar";

/** Takes files dropped or pasted anywhere in the window, and says whether some are being dragged over it. */
export function useIncomingFiles(add: (members: Member[]) => void, refuse: (error: unknown) => void): boolean {
  const [dragging, setDragging] = useState(false);
  useLayoutEffect(() => {
    const listening = new AbortController();
    const on = <Name extends keyof WindowEventMap>(name: Name, listener: (event: WindowEventMap[Name]) => void) =>
      addEventListener(name, listener, { signal: listening.signal });
    on("dragover", (event) => {
      if (!event.dataTransfer?.types.includes("Files")) return;
      event.preventDefault();
      setDragging(true);
    });
    on("dragleave", (event) => event.relatedTarget === null && setDragging(false));
    on("drop", (event) => {
      setDragging(false);
      if (!event.dataTransfer?.types.includes("Files")) return;
      event.preventDefault();
      fromDrop(event.dataTransfer).then(add, refuse);
    });
    on("paste", (event) => {
      // A spreadsheet offers its cells as text and as a picture.
      if (!event.clipboardData?.files.length || event.clipboardData.types.includes("text/html")) return;
      event.preventDefault();
      add(fromFiles(event.clipboardData.files));
    });
    return () => listening.abort();
  }, [add, refuse]);
  return dragging;
}
