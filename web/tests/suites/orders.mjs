import assert from "node:assert/strict";
import { browserTest, button, gone, incident, link, sees } from "../support/pages.mjs";
import { healthy, linkErrors, sick, site } from "../support/site.mjs";

async function openIncident(page) {
  const item = incident(page, linkErrors);
  await item.locator(".incident-line").click();
  return { item, mark: (word) => item.locator(".incident-line").getByText(word) };
}

export function orders() {
  browserTest("an operator acknowledges with a note and a duration, and undoes it", async ({ open }) => {
    const page = await open((await site()).hub);
    const { item, mark } = await openIncident(page);
    await button(item, "Acknowledge…").click();
    await item.getByLabel("Note").fill("Reseating it <b>today</b>");
    await item.getByLabel("Duration").selectOption("1 day");
    const [request] = await Promise.all([page.waitForRequest("**/ack"), button(item, "Acknowledge").click()]);
    assert.equal(request.postDataJSON().seconds, 86400);
    await mark("acknowledged").waitFor();
    await page.reload();
    await sees(item, "Reseating it <b>today</b>");
    await button(item, "Undo acknowledgement").click();
    await gone(mark("acknowledged"));
  });

  browserTest("an operator silences an incident, finds the silence listed, and ends it", async ({ open }) => {
    const page = await open((await site()).hub);
    const { item, mark } = await openIncident(page);
    await button(item, "Silence…").click();
    await item.getByLabel("Note").fill("Waiting for a part");
    await page.keyboard.press("Enter");
    await mark("silenced").waitFor();

    await link(page, "Silences").click();
    await sees(page, new RegExp(`nvlink.errors.* on ${sick}`));
    await sees(page, "Waiting for a part");
    await button(page, "End silence").click();
    await sees(page, "Nothing is silenced");
    await link(page, /^Incidents/).click();
    await item.waitFor();
    await gone(mark("silenced"));
  });

  browserTest("a silence for planned work needs the name of a known node", async ({ open }) => {
    const page = await open((await site()).hub, "#/fleet?view=silences");
    await button(page, "New silence…").click();
    const nodes = page.getByRole("textbox", { name: "Nodes" });
    await nodes.fill("sim-h10");
    await sees(page, "No node is named sim-h10.");
    assert.ok(await button(page, "Silence").isDisabled());
    await nodes.fill(healthy);
    await button(page, "Silence").click();
    await sees(page, `Silenced: every rule on ${healthy}`);
    await button(page, "End silence").click();
    await sees(page, "Nothing is silenced");
  });

  browserTest("a reader is offered neither, and the hub refuses both", async ({ visit, expectError }) => {
    const { hub } = await site();
    const page = await visit(await hub.link("--reader"));
    const { item } = await openIncident(page);
    await sees(item, "Only an operator can");
    await gone(page.getByRole("button", { name: /^(Acknowledge|Silence)/ }));

    expectError(/403/);
    const { id } = (await hub.api("fleet")).incidents[0];
    const send = async ([path, order]) => {
      const headers = { Authorization: `Bearer ${localStorage.getItem("gpuvet.token")}`, "Content-Type": "application/json" };
      return (await fetch(`api/v1/${path}`, { method: "POST", headers, body: JSON.stringify(order) })).status;
    };
    assert.equal(await page.evaluate(send, ["ack", { incident: id, seconds: 60, note: "" }]), 403);
    assert.equal(await page.evaluate(send, ["silence", { nodes: [sick], rules: [], seconds: 60, note: "" }]), 403);
  });
}
