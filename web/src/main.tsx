import "./ui/tokens.css";
import "./ui/base.css";
import { render } from "preact";
import type { Report } from "./api/types";
import { ReportView } from "./report/ReportView";
import { App } from "./shell/App";
import { Frame } from "./shell/Frame";
import { startTheme } from "./shell/ThemeSwitch";

// A file from --html has its report inside, and no server.
const saved = document.getElementById("report")?.textContent;
const page = saved ? (
  <Frame account={<span class="account">Saved report</span>}>
    <ReportView report={JSON.parse(saved) as Report} />
  </Frame>
) : (
  <App />
);

startTheme();
render(page, document.getElementById("app") ?? document.body);
