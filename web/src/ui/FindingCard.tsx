import type { ComponentChildren } from "preact";
import type { Acknowledgement, Finding, Fix, Severity } from "../api/types";
import { Command } from "./Command";
import { ago, localTime } from "./format";
import { HealthBadge, toneOf } from "./Health";
import "./finding.css";

/** What a report's finding and a fleet's incident share. */
interface Advice {
  rule: string;
  severity: Severity;
  layer: string;
  title: string;
  evidence: string[];
  fix: Fix;
  life?: Finding["life"];
  acknowledged?: Acknowledgement | null;
}

interface Props {
  finding: Advice;
  /** Where its title leads. */
  href?: string;
  selected?: boolean;
  /** Without evidence and fix. */
  brief?: boolean;
  children?: ComponentChildren;
}

function Remedy({ fix }: { fix: Fix }) {
  if (fix.steps.length + fix.commands.length === 0) return null;
  return (
    <section>
      <h4>Fix</h4>
      <ol>
        {fix.steps.map((step) => (
          <li>{step}</li>
        ))}
      </ol>
      {fix.commands.map((command) => (
        <Command key={command} text={command} />
      ))}
      {fix.disruption && (
        <p class="muted small">
          <b>Disruption:</b> {fix.disruption}
        </p>
      )}
      {fix.verify && (
        <p class="muted small">
          <b>Verify:</b> <code>{fix.verify}</code>
        </p>
      )}
    </section>
  );
}

export function FindingCard({ finding, href, selected, brief, children }: Props) {
  const { life, acknowledged: ack } = finding;
  return (
    <article class={`card finding tone-${toneOf(finding.severity)} ${selected ? "selected" : ""}`}>
      <div class="finding-head">
        <div class="row small muted">
          <HealthBadge state={finding.severity} />
          <span>
            {finding.layer} · {finding.rule}
          </span>
          {life?.clearing && <span class="chip">clearing</span>}
          {life?.silenced && <span class="chip">silenced</span>}
          {life && (
            <span class="push" title={localTime(life.opened)}>
              opened {ago(life.opened)}
            </span>
          )}
        </div>
        <h3>
          {href ? (
            <a href={href} aria-current={selected}>
              {finding.title}
            </a>
          ) : (
            finding.title
          )}
        </h3>
      </div>
      {ack && (
        <p class="muted small">
          Acknowledged{ack.by && ` by ${ack.by}`}
          {ack.until && ` until ${localTime(ack.until)}`}
          {ack.note && `: ${ack.note}`}
        </p>
      )}
      {!brief && finding.evidence.length > 0 && (
        <section>
          <h4>Evidence</h4>
          <ul>
            {finding.evidence.map((line) => (
              <li>{line}</li>
            ))}
          </ul>
          {life && life.jobs.length > 0 && (
            <p class="muted small">
              <b>Jobs hit:</b> {life.jobs.join(", ")}
            </p>
          )}
        </section>
      )}
      {!brief && <Remedy fix={finding.fix} />}
      {children}
    </article>
  );
}
