import assert from "node:assert/strict";
import { browserTest, button, cell, gone, link, region, sees, tile } from "../support/pages.mjs";
import { sick, site } from "../support/site.mjs";

export function signIn() {
  browserTest("the hub's first link signs in once, and not twice", async ({ visit, expectError }) => {
    const { hub } = await site();
    const address = await hub.logged(/sign in at (\S+)\s/);
    const first = await visit(address);
    await tile(first, sick).waitFor();
    assert.doesNotMatch(first.url(), /signin/);
    await first.reload();
    await tile(first, sick).waitFor();

    expectError(/401.*signin/);
    const second = await visit(address);
    await sees(second, "This link has been used");
    await gone(region(second, "Nodes"));
  });

  browserTest("a pasted token leads to the page that was asked for, and a wrong one is refused", async ({ visit, expectError }) => {
    const { hub } = await site();
    const page = await visit(`${hub.url}/#/explain`);
    await sees(page, "gpuvet link");
    const paste = async (token) => {
      await page.getByLabel("paste a token").fill(token);
      await button(page, "Sign in").click();
    };
    expectError(/401.*session/);
    await paste("not-the-token-of-this-hub");
    await sees(page, "does not know that token");
    await paste(hub.token("hub/reader-token"));
    await sees(page, "Explain saved output");
  });

  browserTest("signing out ends the session on the server", async ({ visit }) => {
    const { hub } = await site();
    const page = await visit(await hub.link());
    await button(page, "Sign out").waitFor();
    const token = await page.evaluate(() => localStorage.getItem("gpuvet.token"));
    await button(page, "Sign out").click();
    await button(page, "Sign in").waitFor();
    const answer = await fetch(`${hub.url}/api/v1/fleet`, { headers: { Authorization: `Bearer ${token}` } });
    assert.equal(answer.status, 401);
  });

  browserTest("an agent's link opens its own node", async ({ visit }) => {
    const { sickAgent } = await site();
    const page = await visit(await sickAgent.link());
    await page.getByRole("heading", { name: sick }).waitFor();
    await sees(page, "7 of 28 pairs degraded");
    await cell(page, "GPU 0 and GPU 2").waitFor();
    await gone(link(page.getByRole("navigation", { name: "Main" }), "Fleet"));
  });
}
