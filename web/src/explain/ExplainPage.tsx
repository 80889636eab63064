import { useLayoutEffect, useState } from "preact/hooks";
import { ReportView } from "../report/ReportView";
import { useTitle } from "../shell/router";
import { Command } from "../ui/Command";
import { count } from "../ui/format";
import { Loading, Notice } from "../ui/states";
import { Intake } from "./Intake";
import { useExplanation } from "./useExplanation";
import { useIncomingFiles } from "./useIncomingFiles";
import "./explain.css";

const filesNamed = 8;

const suggestions = [
  ["GPUs and their links", "nvidia-smi -q -x; nvidia-smi topo -m; nvidia-smi nvlink -e"],
  ["Xids and PCIe", "sudo dmesg -T; sudo lspci -vvv"],
  ["Everything, in one file", "sudo nvidia-bug-report.sh"],
] as const;

function Suggestions() {
  return (
    <section class="card">
      <header><h2>What to bring</h2></header>
      <dl class="explain-suggestions">
        {suggestions.map(([topic, command]) => (
          <>
            <dt class="muted">{topic}</dt>
            <dd><Command text={command} /></dd>
          </>
        ))}
        <dt class="muted">Also understood</dt>
        <dd>NCCL logs, nccl-tests, PyTorch time-outs, job scripts, ibstat, DCGM and gpuvet snapshots</dd>
      </dl>
    </section>
  );
}

export function ExplainPage() {
  const { members, busy, report, problem, add, remove, retry, clear, refuse } = useExplanation();
  const dragging = useIncomingFiles(add, refuse);
  const [adding, setAdding] = useState(false);
  useLayoutEffect(() => setAdding(false), [members]);
  useTitle("Explain");

  const failure = problem && <Notice state="critical">{problem}</Notice>;
  if (members.length === 0) {
    return (
      <div class={`explain-start stack ${dragging ? "explain-dragging" : ""}`}>
        <h1>Explain saved output</h1>
        <p class="muted">From any machine, with or without gpuvet. The files go to this server and nowhere else.</p>
        {failure}
        <Intake add={add} />
        <Suggestions />
      </div>
    );
  }
  return (
    <div class={`stack ${dragging ? "explain-dragging" : ""}`}>
      <div class="explain-files card row">
        <span class="muted">{count(members.length, "file")}</span>
        {members.slice(0, filesNamed).map((member) => (
          <span class="chip" key={member.path}>
            {member.path}
            <button class="quiet" aria-label={`Remove ${member.path}`} onClick={() => remove(member)}>×</button>
          </span>
        ))}
        {members.length > filesNamed && <span class="muted">and {members.length - filesNamed} more</span>}
        <span class="row push">
          {!busy && !report && <button onClick={retry}>Try again</button>}
          <button aria-expanded={adding} onClick={() => setAdding(!adding)}>Add more</button>
          <button onClick={clear}>Start again</button>
        </span>
      </div>
      {failure}
      {adding && <Intake add={add} />}
      {busy && <Loading what="the report" />}
      {report && <ReportView report={report} />}
    </div>
  );
}
