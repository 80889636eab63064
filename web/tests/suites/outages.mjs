import { browserTest, gone, nodeFragment, region, sees, tile } from "../support/pages.mjs";
import { startAgent, startHub } from "../support/servers.mjs";
import { departed, healthy, site } from "../support/site.mjs";

export function outages() {
  browserTest("a node whose agent has stopped is silent, and not healthy", async ({ open }) => {
    const page = await open((await site()).hub, "#/fleet?view=silent");
    await tile(page, departed).getByRole("img", { name: "silent" }).waitFor();
    await sees(region(page, "Silent nodes").locator(".tile", { hasText: departed }), /seen .* ago/);
  });

  browserTest("an empty fleet says how to join, fills by itself, and goes stale when its hub stops", async ({ open, expectError }) => {
    const hub = await startHub();
    const fleet = await open(hub);
    await sees(fleet, `gpuvet agent --hub ${hub.url} --join-token-file FILE`);
    const agent = await startAgent("h100", hub);
    await tile(fleet, healthy).waitFor();
    const pages = [fleet, await open(hub, nodeFragment(healthy)), await open(agent)];
    for (const page of pages.slice(1)) await sees(page, "28 of 28 pairs ok");

    expectError(/net::ERR_/);
    await Promise.all([hub.stop(), agent.stop()]);
    for (const page of pages) {
      await sees(page, /Stale: the server does not answer/);
      await sees(page, healthy);
      await gone(page.getByText("Live", { exact: true }));
    }
  });
}
