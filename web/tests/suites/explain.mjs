import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { browserTest, button, gone, region, sees } from "../support/pages.mjs";
import { scratch } from "../support/servers.mjs";
import { site } from "../support/site.mjs";

const lostGpu = "[ 5120.100000] NVRM: Xid (PCI:0000:3c:00): 79, GPU has fallen off the bus.\n";
const matrix = ["\tGPU0\tGPU1\tCPU Affinity\tNUMA Affinity", "GPU0\t X \tNV12\t0-31\t0", "GPU1\tNV12\t X \t0-31\t0", ""].join("\n");

const file = (name, content) => ({ name, mimeType: "application/octet-stream", buffer: Buffer.from(content) });

async function pick(page, files) {
  const [chooser] = await Promise.all([page.waitForEvent("filechooser"), button(page, "Choose files").click()]);
  await chooser.setFiles(files);
}

export function explain() {
  browserTest("pasted text gives a report with its fix", async ({ open }) => {
    const page = await open((await site()).hub, "#/explain");
    await page.getByLabel("Output to explain").fill(lostGpu);
    await button(page, "Explain").click();
    await sees(region(page, "Verdict"), "fell off the PCI bus");
    await sees(page, "sudo nvidia-bug-report.sh");
    await button(page, "Start again").click();
    await sees(page, "Explain saved output");
  });

  browserTest("picked files keep their names, long or compressed, and can be taken out again", async ({ open }) => {
    const page = await open((await site()).hub, "#/explain");
    const longName = `${"topologie-größe-".repeat(8)}.txt`;
    await pick(page, [file("dmesg.log.gz", gzipSync(lostGpu)), file(longName, matrix)]);
    await sees(region(page, "Verdict"), "fell off the PCI bus");
    await sees(region(page, "Inputs").getByRole("row", { name: longName }), "nvidia-smi-topo");
    await button(page, "Remove dmesg.log.gz").click();
    await gone(page.getByText("fell off the PCI bus"));
    await page.getByRole("grid").waitFor();
  });

  browserTest("an agent explains a dropped folder", async ({ open }) => {
    const folder = join(scratch, "capture");
    mkdirSync(join(folder, "logs"), { recursive: true });
    writeFileSync(join(folder, "logs/dmesg.log"), lostGpu);
    const page = await open((await site()).sickAgent, "#/explain");
    await sees(page, "Drop files");
    // A page cannot make up a dragged folder, so the browser is asked to.
    const browser = await page.context().newCDPSession(page);
    const drag = { x: 400, y: 300, data: { items: [], files: [folder], dragOperationsMask: 1 } };
    for (const type of ["dragEnter", "dragOver", "drop"]) await browser.send("Input.dispatchDragEvent", { type, ...drag });
    await sees(region(page, "Inputs").getByRole("row", { name: "capture/logs/dmesg.log" }), "kernel-log");
  });

  browserTest("too much is refused with the limit, and prose is not called healthy", async ({ open }) => {
    const page = await open((await site()).hub, "#/explain");
    await button(page, "Choose files").waitFor();
    await page.evaluate(() => {
      const clipboardData = new DataTransfer();
      clipboardData.items.add(new File([new Uint8Array(33 * 1024 * 1024)], "huge.log"));
      dispatchEvent(new ClipboardEvent("paste", { clipboardData }));
    });
    await sees(page, "the limit is 32 MiB");
    await pick(page, [file("note.txt", "The job is slow today.\n")]);
    await sees(region(page, "Verdict"), "Cannot tell");
  });
}
