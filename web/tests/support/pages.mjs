// Every page is watched: a request to another origin, a dialog, or a console or policy error fails its test.

import assert from "node:assert/strict";
import { it } from "node:test";
import { launch, viewport } from "./chromium.mjs";
import { eventually, patienceMs } from "./servers.mjs";

let launched;

export const closeBrowser = async () => (await launched)?.close();

function watch(page, address, complaints) {
  const own = address.startsWith("file:") ? address : `${new URL(address).origin}/`;
  page.on("request", (request) => {
    if (!request.url().startsWith(own) && !request.url().startsWith("data:")) complaints.push(`request to ${request.url()}`);
  });
  page.on("console", (message) => {
    if (message.type() === "error") complaints.push(`${message.text()} at ${message.location().url}`);
  });
  page.on("pageerror", (error) => complaints.push(error.stack));
  page.on("dialog", (dialog) => {
    complaints.push(`dialog: ${dialog.message()}`);
    void dialog.dismiss();
  });
}

function prepare(token) {
  addEventListener("securitypolicyviolation", (event) => console.error(`policy violation: ${event.violatedDirective}`));
  if (token) localStorage.setItem("gpuvet.token", token);
}

/**
 * A test whose body is given:
 * - `visit(address, options)`: a page in a new profile. The options are Playwright's, and a `token` to hold.
 * - `open(server, fragment, options)`: the same, signed in to a hub or an agent.
 * - `expectError(pattern)`: Chromium logs every refused request, also those that a test is about.
 */
export function browserTest(name, body) {
  it(name, async () => {
    const contexts = [];
    const complaints = [];
    // An agent sends its page with status 401, since the request for it carries no token.
    const expected = [/status of 401 .* at http:\/\/[\d.:]+\/(#.*)?$/];
    const visit = async (address, { token, ...options } = {}) => {
      const context = await (await (launched ??= launch())).newContext({ viewport, timezoneId: "UTC", ...options });
      contexts.push(context);
      context.setDefaultTimeout(patienceMs);
      await context.addInitScript(prepare, token);
      const page = await context.newPage();
      watch(page, address, complaints);
      await page.goto(address);
      return page;
    };
    const open = (server, fragment = "", options = {}) => visit(`${server.url}/${fragment}`, { token: server.token(), ...options });
    try {
      await body({ visit, open, expectError: (pattern) => expected.push(pattern) });
      assert.deepEqual(complaints.filter((complaint) => !expected.some((pattern) => pattern.test(complaint))), []);
    } finally {
      await Promise.all(contexts.map((context) => context.close()));
    }
  });
}

export const sees = (scope, text) => scope.getByText(text).filter({ visible: true }).first().waitFor();
export const gone = (locator) => locator.first().waitFor({ state: "detached" });
export const hasCount = (locator, count) => eventually(async () => assert.equal(await locator.count(), count));

export const button = (scope, name) => scope.getByRole("button", { name, exact: true });
export const link = (scope, name) => scope.getByRole("link", { name });
export const region = (scope, name) => scope.getByRole("region", { name, exact: true });

export const tile = (page, name) => region(page, "Nodes").locator(".tile", { hasText: name });
export const incident = (page, text) => page.locator(".incident", { has: page.locator(".incident-line", { hasText: text }) });
export const cell = (page, title) => page.getByRole("grid").getByRole("button", { name: `${title}:` }).first();
export const showView = (page, name) => link(page.getByRole("navigation", { name: "Views" }), name).click();
export const nodeFragment = (name, query = "") => `#/node/${encodeURIComponent(name)}${query}`;
