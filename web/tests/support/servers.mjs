// Real hubs and agents on loopback, each with a state folder of its own.

import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

export const run = promisify(execFile);

/** Only a bound on a broken run: nothing is asserted about time. */
export const patienceMs = 30_000;

export const scratch = mkdtempSync(join(tmpdir(), "gpuvet-web-"));
const running = new Set();

/** Tries until `check` stops throwing, and gives its result. */
export async function eventually(check) {
  for (const deadline = Date.now() + patienceMs; ; await sleep(50)) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
  }
}

/** Gently, so that the simulator removes its tree. */
function kill(child) {
  try {
    process.kill(-child.pid, "SIGTERM");
  } catch {
    // It has already gone.
  }
}

process.on("exit", () => {
  running.forEach(kill);
  rmSync(scratch, { recursive: true, force: true, maxRetries: 5 });
});
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(1));

async function serve(command, tokenFile) {
  const state = mkdtempSync(join(scratch, "state-"));
  const [program, ...words] = [...command, "--state", state, "--listen", "127.0.0.1:0"];
  // Its own process group, so that the simulator and the agent under it end together.
  const child = spawn(program, words, { stdio: ["ignore", "ignore", "pipe"], detached: true });
  await once(child, "spawn");
  running.add(child);
  const ended = once(child, "exit").then(() => running.delete(child));
  let log = "";
  child.stderr.on("data", (text) => (log += text));

  const logged = (pattern) =>
    eventually(() => {
      const match = pattern.exec(log);
      if (!match) throw new Error(`${command.join(" ")} did not log ${pattern}:\n${log}`);
      return match[1];
    });
  const url = await logged(/serving (http:\/\/[\d.:]+)\D/);
  const token = (file = tokenFile) => readFileSync(join(state, file), "utf8").trim();
  return {
    url,
    state,
    token,
    logged,
    link: async (...flags) => /http\S+/.exec((await run("gpuvet", ["link", "--state", state, ...flags])).stdout)[0],
    async api(path) {
      const response = await fetch(`${url}/api/v1/${path}`, { headers: { Authorization: `Bearer ${token()}` } });
      if (!response.ok) throw new Error(`${path}: ${response.status} ${await response.text()}`);
      return response.json();
    },
    stop() {
      kill(child);
      return ended;
    },
  };
}

export const startHub = () => serve(["gpuvet", "hub", "--open-after", "1s"], "hub/operator-token");

export const scenarioFile = (name) => fileURLToPath(new URL(`../scenarios/${name}.toml`, import.meta.url));

export async function startAgent(scenario, hub, labels = []) {
  const joining = hub ? ["--hub", hub.url, "--join-token-file", join(hub.state, "hub/join-token"), "--hub-interval", "1s"] : [];
  const flags = [...joining, "--open-after", "1s", ...labels.flatMap((label) => ["--label", label])];
  // A fault is started from inside a run, which this variable names.
  const announcing = ["sh", "-c", 'echo "simulating in $SIM_STATE" >&2; exec "$@"', "sh"];
  const agent = await serve(["gpuvet-sim", "run", scenario, "--", ...announcing, "gpuvet", "agent", ...flags], "agent/token");
  const env = { ...process.env, SIM_STATE: await agent.logged(/simulating in (.+)\n/) };
  return { ...agent, startFault: (name) => run("gpuvet-sim", ["fault", name, "start"], { env }) };
}

export async function stopAll() {
  const ending = [...running].map((child) => once(child, "exit"));
  running.forEach(kill);
  await Promise.all(ending);
}
