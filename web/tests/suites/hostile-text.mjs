import assert from "node:assert/strict";
import { browserTest, button, incident, link, region, sees, showView, tile } from "../support/pages.mjs";
import { savedCheck } from "../support/saved.mjs";
import { scenarioFile } from "../support/servers.mjs";
import { hostile, hostileLabel, site } from "../support/site.mjs";

const processName = "<img>trainer";
const logText = "</script><img src=log onerror=alert(1)>";

/** The application has no img element of its own, so any would have come from the data. */
async function staysText(scope, text) {
  await sees(scope, text);
  assert.equal(await (scope.page?.() ?? scope).locator("img").count(), 0);
}

async function walkNode(page) {
  await staysText(page.getByRole("heading", { level: 1 }), hostile);
  await staysText(page, logText);
  await showView(page, "Diagram");
  await staysText(region(page, "Diagram"), processName);
  await link(region(page, "Diagram"), /^GPU 0/).click();
  await staysText(region(page, "Processes"), processName);
}

export function hostileText() {
  browserTest("host, label, process and log stay text on a hub", async ({ open }) => {
    const page = await open((await site()).hub);
    await staysText(tile(page, hostile), hostileLabel);
    await incident(page, hostile).first().getByRole("button").click();
    await staysText(page, logText);
    await tile(page, hostile).click();
    await walkNode(page);
    await staysText(page, hostileLabel);
    await showView(page, "Timeline");
    await staysText(region(page, "Events"), /Xid 79/);
  });

  browserTest("they stay text in a saved report", async ({ visit }) => {
    await walkNode(await visit(await savedCheck(scenarioFile("hostile"))));
  });

  browserTest("pasted text and the URL stay text", async ({ open }) => {
    const { hub } = await site();
    const page = await open(hub, "#/explain");
    await page.getByLabel("Output to explain").fill(`NVRM: Xid (PCI:0000:3c:00): 120, pid=1, name=init, ${logText}`);
    await button(page, "Explain").click();
    await staysText(page.getByRole("complementary"), logText);
    await page.goto(`${hub.url}/#/fleet?q=${encodeURIComponent(logText)}&label=${encodeURIComponent(logText)}`);
    await staysText(page, "No node matches");
  });
}
