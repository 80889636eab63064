import { useRef, useState } from "preact/hooks";
import { fromFiles } from "./gather";
import type { Member } from "./tar";
import { limitMiB } from "./useExplanation";

export function Intake({ add }: { add: (members: Member[]) => void }) {
  const picker = useRef<HTMLInputElement>(null);
  const [text, setText] = useState("");
  const picked = ({ currentTarget }: { currentTarget: HTMLInputElement }) => {
    add(fromFiles(currentTarget.files));
    currentTarget.value = "";
  };
  const submit = (event: Event) => {
    event.preventDefault();
    if (text.trim() !== "") add([{ path: "pasted.txt", content: new Blob([text]) }]);
  };
  return (
    <div class="intake">
      <div class="intake-drop">
        <h2>Drop files or folders here</h2>
        <button onClick={() => picker.current?.click()}>Choose files</button>
        <input ref={picker} type="file" multiple hidden onChange={picked} />
        <p class="muted small">Up to {limitMiB} MiB in all, archives included</p>
      </div>
      <form class="intake-paste" onSubmit={submit}>
        <textarea
          class="mono"
          aria-label="Output to explain"
          placeholder="Or paste output here, just as it is"
          wrap="off"
          spellcheck={false}
          value={text}
          onInput={(event) => setText(event.currentTarget.value)}
          onKeyDown={(event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && submit(event)}
        />
        <button class="primary" disabled={text.trim() === ""}>Explain</button>
      </form>
    </div>
  );
}
