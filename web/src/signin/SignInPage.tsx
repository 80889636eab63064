import { useEffect, useState } from "preact/hooks";
import { asApiError, post, request, setToken } from "../api/client";
import { go, useTitle } from "../shell/router";
import { Command } from "../ui/Command";
import { capitalised } from "../ui/format";
import { Loading, Notice } from "../ui/states";
import "./signin.css";

const spentLink = "This link has been used, or has expired. A link signs in once.";

async function tokenForCode(code: string): Promise<string> {
  return (await post<{ token: string }>("signin", { code })).token;
}

/** A wrong token is refused here, with a reason, and is never kept. */
async function checked(token: string): Promise<string> {
  if (!/^[!-~]+$/.test(token)) throw new Error("a token is one word, of plain letters, digits and signs");
  await request("session", { headers: { Authorization: `Bearer ${token}` } });
  return token;
}

function reason(error: unknown, whenRefused: string): string {
  const { status, message } = asApiError(error);
  return status === 401 ? whenRefused : `${capitalised(message)}.`;
}

export function SignInPage({ code }: { code?: string }) {
  const [typed, setTyped] = useState("");
  const [problem, setProblem] = useState<string>();
  const [busy, setBusy] = useState(false);
  useTitle("Sign in");

  useEffect(() => {
    if (code === undefined) return;
    void tokenForCode(code)
      .then(setToken, (error) => setProblem(reason(error, spentLink)))
      .finally(() => go("#/", { replace: true }));
  }, [code]);

  const submit = (event: Event) => {
    event.preventDefault();
    const given = typed.trim();
    const pastedCode = /#signin=(\S+)$/.exec(given)?.[1];
    setBusy(true);
    void (pastedCode ? tokenForCode(pastedCode) : checked(given))
      .then(setToken, (error) => setProblem(reason(error, pastedCode ? spentLink : "This server does not know that token.")))
      .finally(() => setBusy(false));
  };

  if (code !== undefined) return <Loading what="your session" />;
  return (
    <div class="signin card stack">
      <h1>Sign in</h1>
      {problem && <Notice state="warning">{problem}</Notice>}
      <p class="muted">Run this on the server, and open the link that it prints.</p>
      <Command text="gpuvet link" />
      <form onSubmit={submit}>
        <label for="signin-token" class="muted">Or paste a token or a link</label>
        <input
          id="signin-token"
          type="password"
          autocomplete="off"
          value={typed}
          onInput={(event) => setTyped(event.currentTarget.value)}
        />
        <button class="primary" disabled={busy || typed.trim() === ""}>Sign in</button>
      </form>
    </div>
  );
}
