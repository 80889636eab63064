import { mkdtempSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { run, scratch } from "./servers.mjs";

/** The address of the file that `gpuvet check --html` writes on a simulated node. */
export async function savedCheck(scenario) {
  const folder = mkdtempSync(join(scratch, "saved-"));
  const file = join(folder, "report.html");
  await run("gpuvet-sim", ["run", scenario, "--", "gpuvet", "check", "--html", file]).catch((error) => {
    // These are a warning and a critical finding.
    if (error.code !== 1 && error.code !== 2) throw error;
  });
  return pathToFileURL(file).href;
}
