import assert from "node:assert/strict";
import { browserTest, button, link, nodeFragment, region, sees, showView } from "../support/pages.mjs";
import { eventually, scenarioFile, startAgent } from "../support/servers.mjs";
import { linkErrors, sick, site } from "../support/site.mjs";

const past = "You are looking at the past";

export function history() {
  browserTest("a hub's timeline has charts and events, and an event leads to its moment", async ({ open }) => {
    const { hub } = await site();
    await eventually(async () => {
      const { series } = await hub.api(`series?node=${sick}&signal=temperature`);
      assert.ok(series[0].points.length > 0);
    });
    const page = await open(hub, nodeFragment(sick));
    await showView(page, "Timeline");
    await region(page, "Temperature").locator("canvas").waitFor();
    await region(page, "Events").getByRole("row").filter({ hasText: linkErrors }).getByRole("link").first().click();
    await sees(page, past);
    await sees(region(page, "Verdict"), "Repair the hardware");
  });

  browserTest("a past moment shows the node as it was before its fault", async ({ open }) => {
    const agent = await startAgent(scenarioFile("later-fault"));
    const before = await eventually(async () => {
      const time = (await agent.api("report")).nodes[0].time;
      assert.equal((await agent.api(`report?at=${time}`)).verdict, "clean");
      return time;
    });
    // A moment is a whole second, which must be over before the fault starts.
    await eventually(async () => assert.notEqual((await agent.api("report")).nodes[0].time, before));
    await agent.startFault("crc");

    const page = await open(agent, "#/node?view=timeline");
    await sees(region(page, "Verdict"), "Repair the hardware");
    // The field drops seconds that are zero.
    await page.getByLabel("A past moment").fill(before.slice(0, 19).replace(/:00$/, ""));
    await button(page, "Show").click();
    await sees(region(page, "Verdict"), "No fault found");
    await showView(page, "Matrix");
    await page.reload();
    await sees(page, past);
    await sees(page, "28 of 28 pairs ok");
    await link(page, "Back to now").click();
    await sees(page, "7 of 28 pairs degraded");
    await agent.stop();
  });
}
