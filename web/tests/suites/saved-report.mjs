import { browserTest, cell, gone, link, region, sees, showView } from "../support/pages.mjs";
import { savedCheck } from "../support/saved.mjs";
import { resetCommand } from "../support/site.mjs";

export function savedReport() {
  browserTest("the file from --html works from disk, with no network", async ({ visit }) => {
    const page = await visit(await savedCheck("b300-degraded"), { offline: true });
    await sees(page, "7 of 28 pairs degraded");
    await sees(page, resetCommand);
    await cell(page, "GPU 0 and GPU 2").hover();
    await sees(page.getByRole("tooltip"), "Recoveries");
    await gone(link(page, "Timeline"));
    await showView(page, "GPUs");
    await link(region(page, "GPUs side by side"), "GPU 2").click();
    await page.reload();
    await sees(region(page, "Every signal"), /temperature/i);
  });
}
