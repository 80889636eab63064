import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { Notice } from "../ui/states";
import { useOrder } from "./useOrder";
import "./orders.css";

const hour = 3600;
const durations = { "1 hour": hour, "4 hours": 4 * hour, "1 day": 24 * hour, "3 days": 72 * hour, "1 week": 168 * hour };

interface Props {
  path: "ack" | "silence";
  /** What the order is about. The form adds its duration and note. */
  subject: object;
  /** What it will do, in words. */
  effect: string;
  invalid?: boolean;
  close: () => void;
  children?: ComponentChildren;
}

export function OrderForm({ path, subject, effect, invalid, close, children }: Props) {
  const form = useRef<HTMLFormElement>(null);
  const [seconds, setSeconds] = useState(4 * hour);
  const [note, setNote] = useState("");
  const { busy, problem, send } = useOrder();
  const verb = path === "ack" ? "Acknowledge" : "Silence";

  useLayoutEffect(() => {
    const opener = document.activeElement as HTMLElement | null;
    form.current?.querySelector("input")?.focus();
    return () => opener?.focus();
  }, []);

  const submit = (event: Event) => {
    event.preventDefault();
    send(path, { ...subject, seconds, note: note.trim() }, close);
  };
  return (
    <form ref={form} class="order" aria-label={verb} onSubmit={submit} onKeyDown={({ key }) => key === "Escape" && close()}>
      {children}
      <label class="order-wide">
        Note
        <input value={note} maxLength={200} placeholder="Why, for whoever looks next" onInput={(event) => setNote(event.currentTarget.value)} />
      </label>
      <label>
        Duration
        <select value={seconds} onChange={(event) => setSeconds(Number(event.currentTarget.value))}>
          {Object.entries(durations).map(([label, value]) => <option value={value}>{label}</option>)}
        </select>
      </label>
      {problem && <Notice state="critical">{problem}</Notice>}
      <div class="order-end">
        <p class="muted small" aria-live="polite">{effect}</p>
        <button type="button" class="quiet" onClick={close}>Cancel</button>
        <button class="primary" disabled={busy || invalid}>{verb}</button>
      </div>
    </form>
  );
}
