import { useState } from "preact/hooks";
import { Notice } from "../ui/states";
import { useFleet } from "./context";
import { rulesOf } from "./facts";
import { OrderForm } from "./OrderForm";
import { ReaderHint, scopeOf, SilenceLine } from "./Silences";
import type { Incident, Silence } from "./types";
import { useOrder } from "./useOrder";

function covers(silence: Silence, incident: Incident): boolean {
  const meets = (named: string[], present: string[]) => named.length === 0 || named.some((one) => present.includes(one));
  return meets(silence.nodes, incident.nodes) && meets(silence.rules, rulesOf(incident));
}

function SilenceForm({ incident, close }: { incident: Incident; close: () => void }) {
  const [reach, setReach] = useState("both");
  const here = incident.nodes.length === 1 ? "this node" : "these nodes";
  const scope = { nodes: reach === "rules" ? [] : incident.nodes, rules: reach === "nodes" ? [] : rulesOf(incident) };
  return (
    <OrderForm path="silence" subject={scope} effect={`Holds back alerts for ${scopeOf(scope)}.`} close={close}>
      <label>
        Scope
        <select value={reach} onChange={(event) => setReach(event.currentTarget.value)}>
          <option value="both">This fault on {here}</option>
          <option value="nodes">Everything on {here}</option>
          <option value="rules">This fault on every node</option>
        </select>
      </label>
    </OrderForm>
  );
}

export function IncidentActions({ incident }: { incident: Incident }) {
  const { mayOperate, silences } = useFleet();
  const [form, setForm] = useState<"ack" | "silence">();
  const { busy, problem, send } = useOrder();
  const close = () => setForm(undefined);
  const acknowledge = () => (incident.acknowledged ? send("ack", { incident: incident.id, undo: true }) : setForm("ack"));
  return (
    <>
      <div class="incident-actions row">
        {mayOperate ? (
          <>
            <button disabled={busy} onClick={acknowledge}>{incident.acknowledged ? "Undo acknowledgement" : "Acknowledge…"}</button>
            <button onClick={() => setForm("silence")}>Silence…</button>
          </>
        ) : (
          <ReaderHint />
        )}
      </div>
      {problem && <Notice state="critical">{problem}</Notice>}
      {form === "ack" && (
        <OrderForm path="ack" subject={{ incident: incident.id }} effect="It stays listed, marked as being dealt with." close={close} />
      )}
      {form === "silence" && <SilenceForm incident={incident} close={close} />}
      {silences.filter((silence) => covers(silence, incident)).map((silence) => <SilenceLine key={silence.id} silence={silence} />)}
    </>
  );
}
