import assert from "node:assert/strict";
import { browserTest, button, gone, hasCount, incident, link, region, sees, tile } from "../support/pages.mjs";
import { eventually } from "../support/servers.mjs";
import { everyNode, healthy, linkErrors, resetCommand, sick, site, trays } from "../support/site.mjs";

const showsNodes = (page, names) =>
  eventually(async () => {
    const shown = await region(page, "Nodes").locator(".tile b").allTextContents();
    assert.deepEqual(shown.sort(), [...names].sort());
  });

async function choose(page, facet, value) {
  const menu = page.getByLabel(facet, { exact: true });
  await menu.focus();
  await menu.selectOption(value);
}

export function fleet() {
  browserTest("two clicks put the sick GPU's fix on the clipboard", async ({ open }) => {
    const page = await open((await site()).hub, "", { permissions: ["clipboard-read", "clipboard-write"] });
    await incident(page, linkErrors).getByRole("button").click();
    await button(page.locator(".command", { hasText: resetCommand }), "Copy").click();
    await eventually(async () => assert.equal(await page.evaluate(() => navigator.clipboard.readText()), resetCommand));

    await page.reload();
    await sees(incident(page, linkErrors), /GPU 2 link 4/);
    await link(page, `Show it on ${sick}`).click();
    await hasCount(page.locator(".cell.lit"), 14);
  });

  browserTest("a tile tells its state without colour, and leads to the fix", async ({ open }) => {
    const page = await open((await site()).hub);
    await tile(page, healthy).getByRole("img", { name: "ok" }).waitFor();
    await tile(page, sick).getByRole("img", { name: "warning" }).waitFor();
    await sees(tile(page, healthy), "simulated=true");
    await sees(tile(page, sick), "GPU 2");
    await tile(page, sick).click();
    await sees(page, resetCommand);
  });

  browserTest("filters narrow nodes and incidents, and survive a reload", async ({ open }) => {
    const page = await open((await site()).hub);
    await showsNodes(page, everyNode);
    for (const [facet, value, names] of [
      ["Model", "NVIDIA GB200", trays],
      ["Job", "Slurm job 51877", [sick]],
      ["Rule", "nvlink.errors", [sick]],
    ]) {
      await choose(page, facet, value);
      await showsNodes(page, names);
      await link(page, "Clear filters").click();
    }

    await choose(page, "Label", "rack=a1");
    await showsNodes(page, [sick, healthy]);
    await page.getByRole("group", { name: "State" }).getByRole("button", { name: "ok" }).click();
    await showsNodes(page, [healthy]);
    await page.reload();
    await showsNodes(page, [healthy]);
    await gone(incident(page, linkErrors));
    await page.goBack();
    await showsNodes(page, [sick, healthy]);
  });

  browserTest("the keyboard searches, and opens an incident", async ({ open }) => {
    const page = await open((await site()).hub);
    await showsNodes(page, everyNode);
    await page.keyboard.type("/b300 RACK=a1");
    await showsNodes(page, [sick]);
    await incident(page, linkErrors).getByRole("button").press("Enter");
    await sees(page, resetCommand);
    await page.getByRole("searchbox").fill("no-such-node");
    await sees(page, "No node matches");
  });

  browserTest("trays are shown by NVLink domain, and an empty list says so", async ({ open }) => {
    const page = await open((await site()).hub);
    await link(page, "Repeat offenders").click();
    await sees(page, "No repeat offender found");
    await link(page, "NVLink domains").click();
    await page.reload();
    await sees(region(page, "NVLink domains"), "3 trays · 12 GPUs");
    await link(region(page, "NVLink domains"), trays[1]).click();
    await page.getByRole("heading", { name: trays[1] }).waitFor();
  });

  browserTest("the tray with another driver is listed as drift", async ({ open }) => {
    const page = await open((await site()).hub, "#/fleet?view=drift");
    await incident(page, trays[2]).getByRole("button").click();
    await sees(incident(page, trays[2]), "580.105.08");
    await gone(incident(page, linkErrors));
  });

  browserTest("a phone needs no sideways scrolling, and the chosen theme lasts", async ({ open }) => {
    const page = await open((await site()).hub, "", { viewport: { width: 375, height: 700 }, colorScheme: "dark" });
    const fits = async () => assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth));
    await incident(page, linkErrors).getByRole("button").click();
    await sees(page, resetCommand);
    await fits();
    await tile(page, sick).click();
    await page.getByRole("grid").waitFor();
    await fits();
    await button(page, "Use the light theme").click();
    await page.reload();
    await button(page, "Use the dark theme").waitFor();
  });
}
