// The hub and the agents that most tests share. A test that changes them undoes its change.

import assert from "node:assert/strict";
import { eventually, scenarioFile, startAgent, startHub } from "./servers.mjs";

export const sick = "sim-b300-degraded";
export const healthy = "sim-h100";
export const departed = "sim-a100";
export const trays = ["sim-tray-1", "sim-tray-2", "sim-tray-3"];
export const hostile = "<img src=host onerror=alert(1)>";
export const hostileLabel = "owner=<img src=label onerror=alert(1)>";
export const everyNode = [sick, healthy, departed, ...trays, hostile];

export const linkErrors = /GPU 2's NVLinks are taking errors/;
export const resetCommand = "sudo nvidia-smi --gpu-reset -i GPU-4d93ba28-61f7-c05e-8b2a-7e19d4c3f650";

async function start() {
  const hub = await startHub();
  const [sickAgent, departing] = await Promise.all([
    startAgent("b300-degraded", hub, ["rack=a1"]),
    startAgent("a100", hub),
    startAgent("h100", hub, ["rack=a1", "simulated=true"]),
    ...[1, 2, 3].map((tray) => startAgent(scenarioFile(`tray-${tray}`), hub, ["rack=b2"])),
    startAgent(scenarioFile("hostile"), hub, [hostileLabel]),
  ]);
  await eventually(async () => {
    const { nodes, incidents } = await hub.api("fleet");
    assert.deepEqual(nodes.map(({ name }) => name).sort(), [...everyNode].sort());
    assert.equal(nodes.find(({ name }) => name === healthy).state, "ok");
    assert.ok(incidents.some(({ title }) => linkErrors.test(title)), "the link errors are an incident");
    assert.ok(incidents.some(({ nodes }) => nodes.includes(hostile)), "the Xid is an incident");
  });
  // It falls silent while other tests run.
  await departing.stop();
  return { hub, sickAgent };
}

let started;

export const site = () => (started ??= start());
