import { useLayoutEffect, useState } from "preact/hooks";
import { post, setToken, token, watchToken } from "../api/client";
import { usePoll } from "../api/poll";
import type { Session } from "../api/types";
import { ExplainPage } from "../explain/ExplainPage";
import { FleetPage } from "../fleet/FleetPage";
import { NodePage } from "../node/NodePage";
import { SignInPage } from "../signin/SignInPage";
import { Empty, Pending } from "../ui/states";
import { Frame } from "./Frame";
import { href, useRoute } from "./router";

function Page({ session, section, name }: { session: Session; section: string; name?: string }) {
  if (section === "explain") return <ExplainPage />;
  if (section === "fleet" && session.kind === "hub") return <FleetPage session={session} />;
  if (section === "node" && session.kind === "agent") return <NodePage />;
  if (section === "node" && name) return <NodePage key={name} name={name} />;
  return (
    <Empty title="There is no such page">
      <a href="#/">Go to the start</a>
    </Empty>
  );
}

function Account({ session }: { session: Session }) {
  // This browser forgets the token even if the server cannot be told.
  const forget = () => setToken(null);
  return (
    <>
      <span class="account" title={`gpuvet ${session.version}, ${session.kind}`}>
        {[session.name, session.role].filter(Boolean).join(" · ")}
      </span>
      <button class="quiet" onClick={() => void post("signout").then(forget, forget)}>
        Sign out
      </button>
    </>
  );
}

function SignedIn() {
  const { path } = useRoute();
  const polled = usePoll<Session>("session", 30);
  const session = polled.data;
  if (!session) {
    return (
      <Frame>
        <Pending polled={polled} what="the session" />
      </Frame>
    );
  }
  const home = session.kind === "hub" ? "fleet" : "node";
  const section = path[0] ?? home;
  const link = (to: string, label: string) => (
    <a href={href([to])} aria-current={section === to ? "page" : undefined}>
      {label}
    </a>
  );
  const navigation = [link(home, home === "fleet" ? "Fleet" : "Node"), link("explain", "Explain")];
  return (
    <Frame navigation={navigation} account={<Account session={session} />}>
      <Page session={session} section={section} name={path[1]} />
    </Frame>
  );
}

export function App() {
  const [held, setHeld] = useState(token);
  useLayoutEffect(() => watchToken(() => setHeld(token())), []);
  const code = /^signin=(.*)$/.exec(useRoute().path[0] ?? "")?.[1];
  if (held && code === undefined) return <SignedIn key={held} />;
  return (
    <Frame>
      <SignInPage code={code} />
    </Frame>
  );
}
