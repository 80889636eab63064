// node tests/fleet-speed.mjs LINK [SECONDS]: signs in to a hub, and times its fleet page.
// The first line is the median time from navigation until the nodes and incidents are painted and input is taken.
// With SECONDS, it then watches the page poll for that long, and times a search.

import { launch, viewport } from "./support/chromium.mjs";

const loads = 5;
const [link, watchSeconds] = process.argv.slice(2);
if (!link) {
  console.error("usage: node tests/fleet-speed.mjs LINK [SECONDS]");
  process.exit(2);
}

/** Runs in the page, so that the driver's own delays are not counted. */
function instrument() {
  // A task queued from a frame runs once that frame is painted and the page is free.
  window.painted = () => new Promise((resolve) => requestAnimationFrame(() => setTimeout(() => resolve(performance.now()))));
  window.usable = new Promise((resolve) => {
    const observer = new MutationObserver(() => {
      if (!document.querySelector(".fleet-nodes .tile, .fleet-nodes canvas[width], .fleet-join")) return;
      observer.disconnect();
      resolve(window.painted());
    });
    observer.observe(document, { subtree: true, childList: true, attributes: true });
  });
}

async function longestFrame(seconds) {
  let longest = 0;
  for (let last = await window.painted(), end = last + seconds * 1000; last < end; ) {
    const now = await window.painted();
    longest = Math.max(longest, now - last);
    last = now;
  }
  return longest;
}

async function searchTime() {
  const search = document.querySelector("input[type=search]");
  const start = performance.now();
  search.value = "1";
  search.dispatchEvent(new Event("input"));
  return (await window.painted()) - start;
}

const browser = await launch();
try {
  const page = await browser.newPage({ viewport });
  await page.addInitScript(instrument);
  await page.goto(link);
  await page.locator(".fleet-nodes, .fleet-join").waitFor();

  const times = [];
  while (times.length < loads) {
    await page.reload();
    times.push(Math.round(await page.evaluate(() => window.usable)));
  }
  times.sort((a, b) => a - b);
  console.log(`${times[loads >> 1]} ms until the fleet page is usable (median of ${times.join(", ")})`);

  if (watchSeconds) {
    console.log(`${Math.round(await page.evaluate(longestFrame, Number(watchSeconds)))} ms for the longest frame while polling`);
    console.log(`${Math.round(await page.evaluate(searchTime))} ms from a key in the search to its result`);
  }
} finally {
  await browser.close();
}
