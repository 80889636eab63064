import { useState } from "preact/hooks";
import { localTime } from "../ui/format";
import { Empty, Notice } from "../ui/states";
import { useFleet } from "./context";
import { listed } from "./facts";
import { OrderForm } from "./OrderForm";
import { Paged } from "./Paged";
import type { Silence } from "./types";
import { useOrder } from "./useOrder";

export const scopeOf = ({ nodes, rules }: Pick<Silence, "nodes" | "rules">): string =>
  `${listed(rules) || "every rule"} on ${listed(nodes) || "every node"}`;

export const ReaderHint = () => <p class="muted small">Only an operator can acknowledge or silence.</p>;

export function SilenceLine({ silence }: { silence: Silence }) {
  const { busy, problem, send } = useOrder();
  const { by, until, note } = silence;
  return (
    <div class="silence">
      <div>
        <p>Silenced: <b>{scopeOf(silence)}</b></p>
        <p class="muted small">Until {localTime(until)}{by && `, by ${by}`}{note && `: ${note}`}</p>
      </div>
      {useFleet().mayOperate && <button disabled={busy} onClick={() => send("silence", { undo: silence.id })}>End silence</button>}
      {problem && <Notice state="critical">{problem}</Notice>}
    </div>
  );
}

/** For planned work, before there is an incident. */
function NewSilence({ close }: { close: () => void }) {
  const { nodesByName } = useFleet();
  const [typed, setTyped] = useState({ nodes: "", rules: "" });
  const words = (text: string): string[] => text.match(/[^\s,]+/g) ?? [];
  const scope = { nodes: words(typed.nodes), rules: words(typed.rules) };
  // A slip of the finger would silence nothing, and nobody would know until the page came.
  const strangers = scope.nodes.filter((name) => !nodesByName.has(name));
  const effect = strangers.length > 0 ? `No node is named ${listed(strangers)}.` : `Holds back alerts for ${scopeOf(scope)}.`;
  const field = (name: "nodes" | "rules", label: string, placeholder: string) => (
    <label class="order-wide">
      {label}
      <input value={typed[name]} placeholder={placeholder} onInput={(event) => setTyped({ ...typed, [name]: event.currentTarget.value })} />
    </label>
  );
  return (
    <OrderForm path="silence" subject={scope} effect={effect} invalid={strangers.length > 0} close={close}>
      {field("nodes", "Nodes", "Every node")}
      {field("rules", "Rules", "Every rule")}
    </OrderForm>
  );
}

export function Silences() {
  const { silences, mayOperate } = useFleet();
  const [adding, setAdding] = useState(false);
  return (
    <>
      {silences.length === 0 && <Empty title="Nothing is silenced">A silence holds back alerts. Its incidents stay listed.</Empty>}
      <Paged items={silences} first={30}>
        {(shown) => <ul class="fleet-rows">{shown.map((one) => <li key={one.id}><SilenceLine silence={one} /></li>)}</ul>}
      </Paged>
      <div class="fleet-inset stack">
        <div>{mayOperate ? <button onClick={() => setAdding(true)}>New silence…</button> : <ReaderHint />}</div>
        {adding && <NewSilence close={() => setAdding(false)} />}
      </div>
    </>
  );
}
