import type { Report } from "../api/types";
import { count } from "../ui/format";
import { HealthIcon } from "../ui/Health";

const mostShown = 200;

export function Inputs({ inputs }: { inputs: Report["inputs"] }) {
  if (inputs.length === 0) return null;
  const troubledFirst = [...inputs].sort((a, b) => b.problems.length - a.problems.length);
  return (
    <section class="card" aria-label="Inputs">
      <header>
        <h2>Inputs</h2>
        <span class="chip">{inputs.length}</span>
      </header>
      <div class="scroll">
        <table class="data">
          <thead>
            <tr>
              <th>Source</th>
              <th>Recognised as</th>
            </tr>
          </thead>
          <tbody>
            {troubledFirst.slice(0, mostShown).map(({ path, formats, problems }) => (
              <tr>
                <td class="mono">{path}</td>
                <td>
                  {formats.join(", ") || <span class="muted">nothing</span>}
                  {problems.map((problem) => (
                    <div>
                      <HealthIcon state="warning" /> {problem}
                    </div>
                  ))}
                </td>
              </tr>
            ))}
          </tbody>
        </table>
      </div>
      {inputs.length > mostShown && <p class="muted small">And {count(inputs.length - mostShown, "other")}.</p>}
    </section>
  );
}
