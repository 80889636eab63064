import { useState } from "preact/hooks";
import { asApiError, post } from "../api/client";
import { capitalised } from "../ui/format";
import { useFleet } from "./context";

/** Sends an operator's order, and reloads the fleet so that its effect shows at once. */
export function useOrder() {
  const { refresh } = useFleet();
  const [busy, setBusy] = useState(false);
  const [problem, setProblem] = useState<string>();
  const send = (path: "ack" | "silence", order: object, done?: () => void) => {
    setBusy(true);
    setProblem(undefined);
    void post(path, order)
      .then(done, (error) => setProblem(`${capitalised(asApiError(error).message)}.`))
      .finally(() => {
        setBusy(false);
        refresh();
      });
  };
  return { busy, problem, send };
}
