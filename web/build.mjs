// node build.mjs FOLDER: writes the whole application as page.html, and its Content-Security-Policy as policy.txt.
// NAME.inc beside each is the same as a C++ string literal.

import { createHash } from "node:crypto";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";

const here = dirname(fileURLToPath(import.meta.url));
const folder = process.argv[2] ?? join(here, "../build/web");

const { outputFiles } = await build({
  entryPoints: [join(here, "src/main.tsx")],
  outdir: folder,
  bundle: true,
  minify: true,
  write: false,
  target: ["chrome111", "firefox115", "safari16.4"],
  logLevel: "warning",
});
const output = (ending) => outputFiles.find((file) => file.path.endsWith(ending)).text.trim();
const script = output(".js");
const style = output(".css");
if (/<\/(script|style)|<!--/i.test(script + style)) throw new Error("the bundle would end its own element");

// The libraries' licences ask to travel with their code.
const { dependencies } = JSON.parse(readFileSync(join(here, "package.json"), "utf8"));
const licences = Object.keys(dependencies)
  .map((name) => `${name}\n${readFileSync(join(here, "node_modules", name, "LICENSE"), "utf8")}`)
  .join("\n");

const icon = encodeURIComponent(readFileSync(join(here, "src/icon.svg"), "utf8").trim());
const hash = (text) => `'sha256-${createHash("sha256").update(text).digest("base64")}'`;
const policy = [
  "default-src 'none'",
  `script-src ${hash(script)}`,
  `style-src ${hash(style)}`,
  "img-src data:",
  "connect-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
].join("; ");

// src/present/web.cpp puts a saved report and its policy in place of the comment "report".
const page = `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<!--report-->
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="referrer" content="same-origin">
<title>gpuvet</title>
<link rel="icon" href="data:image/svg+xml,${icon}">
<style>${style}</style>
</head>
<body>
<noscript>This page needs JavaScript. "gpuvet check" prints the same report.</noscript>
<div id="app"></div>
<script>${script}</script>
<!--
${licences}-->
</body>
</html>
`;

mkdirSync(folder, { recursive: true });
for (const [name, text] of Object.entries({ "page.html": page, "policy.txt": policy })) {
  writeFileSync(join(folder, name), text);
  writeFileSync(join(folder, `${name}.inc`), `R"gpuvet_web(${text})gpuvet_web"\n`);
}
