// The whole web application in Chromium, against the gpuvet and gpuvet-sim on PATH.
// The suites run in one process, so that they share one browser and one fleet.

import { after, describe } from "node:test";
import { explain } from "./suites/explain.mjs";
import { fleet } from "./suites/fleet.mjs";
import { history } from "./suites/history.mjs";
import { hostileText } from "./suites/hostile-text.mjs";
import { node } from "./suites/node.mjs";
import { orders } from "./suites/orders.mjs";
import { outages } from "./suites/outages.mjs";
import { savedReport } from "./suites/saved-report.mjs";
import { signIn } from "./suites/sign-in.mjs";
import { closeBrowser } from "./support/pages.mjs";
import { stopAll } from "./support/servers.mjs";

describe("the web application", () => {
  after(() => Promise.all([closeBrowser(), stopAll()]));
  describe("sign-in", signIn);
  describe("the fleet", fleet);
  describe("acknowledging and silencing", orders);
  describe("a node", node);
  describe("history", history);
  describe("explain", explain);
  describe("a saved report", savedReport);
  describe("hostile text", hostileText);
  describe("outages", outages);
});
