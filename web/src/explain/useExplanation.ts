import { useLayoutEffect, useState } from "preact/hooks";
import { asApiError, post, watchToken } from "../api/client";
import type { Report } from "../api/types";
import { currentRoute, go, href } from "../shell/router";
import { capitalised } from "../ui/format";
import { joined } from "./gather";
import { type Member, tar } from "./tar";

export const limitMiB = 32;
const mebibyte = 1024 * 1024;

interface Explanation {
  members: Member[];
  busy?: boolean;
  report?: Report;
  problem?: string;
}

// Held outside the page, so that a look at another one loses nothing. Logs are never written to the browser's storage.
let current: Explanation = { members: [] };
let redraw: ((explanation: Explanation) => void) | undefined;

function show(explanation: Explanation): void {
  current = explanation;
  redraw?.(explanation);
}

watchToken(() => show({ members: [] }));

const tooLarge = (bytes: number) =>
  `That makes ${Math.ceil(bytes / mebibyte)} MiB, and the limit is ${limitMiB} MiB. ` +
  "Compress large logs, or run gpuvet explain where they are.";

async function explain(members: Member[]): Promise<void> {
  const archive = tar(members);
  if (archive.size > limitMiB * mebibyte) return show({ ...current, problem: tooLarge(archive.size) });
  // The URL's selection belongs to the last report.
  if (currentRoute().path[0] === "explain") go(href(["explain"]), { replace: true });
  show({ members, busy: members.length > 0 });
  if (members.length === 0) return;
  const outcome = await post<Report>("explain", archive).then(
    (report) => ({ report }),
    (error) => ({ problem: `${capitalised(asApiError(error).message)}.` }),
  );
  // A slow answer must not replace that to a later request.
  if (current.members === members) show({ members, ...outcome });
}

const actions = {
  add: (added: Member[]) => void (added.length > 0 && explain(joined(current.members, added))),
  remove: (member: Member) => void explain(current.members.filter((other) => other !== member)),
  retry: () => void explain([...current.members]),
  clear: () => void explain([]),
  refuse: (error: unknown) => show({ ...current, problem: `Could not read that: ${asApiError(error).message}.` }),
};

/** Every change of the files asks the server for a new report. */
export function useExplanation() {
  const [explanation, setExplanation] = useState(current);
  useLayoutEffect(() => {
    redraw = setExplanation;
    return () => (redraw = undefined);
  }, []);
  return { ...explanation, ...actions };
}
