import assert from "node:assert/strict";
import { browserTest, cell, gone, hasCount, link, nodeFragment, region, sees, showView } from "../support/pages.mjs";
import { healthy, linkErrors, sick, site } from "../support/site.mjs";

const recommendations = (page) => page.getByRole("complementary", { name: "Recommendations" });

export function node() {
  browserTest("a matrix cell shows its numbers under the pointer, and its links on a click", async ({ open }) => {
    const page = await open((await site()).hub, nodeFragment(sick));
    await sees(region(page, "Verdict"), "Repair the hardware");
    await sees(page, "7 of 28 pairs degraded");
    await cell(page, "GPU 0 and GPU 2").hover();
    const tooltip = page.getByRole("tooltip");
    await sees(tooltip, "degraded");
    await sees(tooltip.getByRole("row", { name: /^TX/ }), /GB\/s/);
    await sees(tooltip.getByRole("row", { name: /^Errors/ }), /[1-9]/);
    await sees(tooltip.getByRole("row", { name: /^Recoveries/ }), /[1-9]/);

    await cell(page, "GPU 0 and GPU 2").click();
    await page.reload();
    await sees(region(page, "Selected pair"), "GPU 2 · NVLinks");
  });

  browserTest("the keyboard walks the matrix", async ({ open }) => {
    const page = await open((await site()).hub, nodeFragment(sick));
    await cell(page, "GPU 0 and GPU 1").focus();
    await sees(page.getByRole("tooltip"), "GPU 0 and GPU 1");
    await page.keyboard.press("ArrowRight");
    await sees(page.getByRole("tooltip"), "GPU 0 and GPU 2");
    await page.keyboard.press("ArrowDown");
    await sees(page.getByRole("tooltip"), "GPU 1 and GPU 2");
    await page.keyboard.press("Enter");
    await sees(region(page, "Selected pair"), "GPU 1 and GPU 2");
    await page.keyboard.press("Escape");
    await gone(region(page, "Selected pair"));
  });

  browserTest("a recommendation lights its cells, and no others", async ({ open }) => {
    const page = await open((await site()).hub, nodeFragment(sick));
    await link(recommendations(page), linkErrors).click();
    await page.reload();
    const lit = page.getByRole("button", { name: "in the selected finding" });
    await hasCount(lit, 14);
    for (const name of await lit.evaluateAll((cells) => cells.map((one) => one.ariaLabel))) assert.match(name, /GPU 2\b.*degraded/);
    await link(page, "Clear selection").click();
    await gone(lit);
  });

  browserTest("side by side, the sick GPU stands out and leads to its page", async ({ open }) => {
    const page = await open((await site()).hub, nodeFragment(sick));
    await showView(page, "GPUs");
    const table = region(page, "GPUs side by side");
    await hasCount(table.getByRole("columnheader", { name: /GPU \d/ }), 8);
    await hasCount(table.getByRole("columnheader", { name: "degraded" }), 1);
    await link(table, "degraded GPU 2").click();
    await page.reload();
    await sees(region(page, "GPU 2"), "GPU-4d93ba28-61f7-c05e-8b2a-7e19d4c3f650");
    await sees(region(page, "Processes"), "pretrain_gpt.py");
    await sees(region(page, "Every signal"), /temperature/i);
    await region(page, "NVLinks").waitFor();
  });

  browserTest("the diagram marks the bad segment, and shows processes", async ({ open }) => {
    const page = await open((await site()).hub, nodeFragment(sick));
    await showView(page, "Diagram");
    await page.reload();
    const diagram = region(page, "Diagram");
    await hasCount(link(diagram, /^GPU \d, ok/), 7);
    await hasCount(diagram.locator(".wire.marked", { hasText: linkErrors }), 1);
    await sees(diagram, /pretrain_gpt/);
    await link(diagram, "GPU 2, degraded").click();
    await region(page, "GPU 2").waitFor();
  });

  browserTest("a healthy node is clean and marked as simulated, and an unknown one is not healthy", async ({ open, expectError }) => {
    const { hub } = await site();
    const page = await open(hub, nodeFragment(healthy));
    await sees(region(page, "Verdict"), "No fault found");
    await sees(page, "28 of 28 pairs ok");
    await sees(page, "simulated=true");

    expectError(/40[04].*no-such-node/);
    await page.goto(`${hub.url}/${nodeFragment("no-such-node")}`);
    await sees(page, "Could not load the report");
    await gone(region(page, "Verdict"));
  });
}
