import type { Report } from "../api/types";

/** Any report, with no server behind it. Its state is in the URL's parameters: node, view, finding, pair, gpu. */
export const ReportView = ({ report }: { report: Report }) => <h1>{report.summary}</h1>;
