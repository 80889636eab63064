#include <boost/json/parse.hpp>

#include "support/workspace.hpp"

namespace gpuvet::test {
namespace {

// As a browser finds it: up to the first end tag.
boost::json::value report_in(const std::string& page) {
  const size_t start = page.find('>', page.find("id=\"report\"")) + 1;
  return boost::json::parse(page.substr(start, page.find("</script", start) - start));
}

TEST(Html, HoldsTheReportInAPrivateFile) {
  const Workspace workspace;
  const Result result = workspace.simulate("b300-degraded", "gpuvet check --window 0 --json --html report.html");
  EXPECT_EQ(result.status, 1);
  EXPECT_EQ(report_in(workspace.read("report.html")), result.json());
  EXPECT_EQ(workspace.run("stat -c %a report.html").out, "600\n");
}

TEST(Html, LeavesTheOutputAndTheStatusAsTheyAre) {
  const Workspace workspace;
  workspace.simulate("b300-degraded", "gpuvet snapshot --window 0 -o node.json");
  for (const std::string command : {"gpuvet topo node.json", "gpuvet explain node.json"}) {
    const Result without = workspace.run(command), with = workspace.run("rm -f r.html; " + command + " --html r.html");
    EXPECT_EQ(with.status, without.status);
    EXPECT_EQ(with.out, without.out);
    EXPECT_EQ(report_in(workspace.read("r.html")).at("verdict"), "hardware");
  }
}

TEST(Html, KeepsMarkupInTheEvidenceAsText) {
  const Workspace workspace;
  workspace.write("<!--<script></script><b>.log", "nothing known\n");
  EXPECT_EQ(workspace.run("gpuvet explain '<!--<script></script><b>.log' --html r.html").status, 3);
  const std::string page = workspace.read("r.html");
  EXPECT_EQ(report_in(page).at("inputs").at(0).at("path"), "<!--<script></script><b>.log");
  EXPECT_THAT(page, Not(HasSubstr("<b>.log")));
}

TEST(Html, ForbidsEveryRequestBeforeAnyDataOrCode) {
  const Workspace workspace;
  workspace.run("echo nothing | gpuvet explain - --html r.html");
  const std::string page = workspace.read("r.html"), head = page.substr(0, page.find("<script"));
  EXPECT_THAT(head, HasSubstr("\"Content-Security-Policy\" content=\"default-src 'none'; script-src 'sha256-"));
  EXPECT_THAT(head, Not(HasSubstr("connect-src")));
}

TEST(Html, SaysWhenTheFileCannotBeWritten) {
  const Result result = Workspace().simulate("h100", "gpuvet check --window 0 --html absent/r.html");
  EXPECT_EQ(result.status, 3);
  EXPECT_THAT(result.err, HasSubstr("cannot write absent/r.html"));
}

TEST(Html, LearnsFromTheReportWhereEachFindingIs) {
  const Workspace workspace;
  workspace.simulate("b300-degraded", "gpuvet check --html r.html");
  const boost::json::value report = report_in(workspace.read("r.html"));
  const boost::json::array& findings = report.at("findings").as_array();
  const boost::json::value& marks = findings.front().at("marks");
  EXPECT_EQ(marks.at("gpus"), boost::json::parse("[2]"));
  EXPECT_EQ(marks.at("pci"), boost::json::parse(R"(["0000:4c:00.0"])"));
  EXPECT_EQ(marks.at("links").as_array().size(), 3U);
  EXPECT_EQ(marks.at("pairs").as_array().size(), 7U);
  EXPECT_EQ(findings.back().at("marks").at("pids").as_array().size(), 1U);
  EXPECT_EQ(report.at_pointer("/nodes/0/gpus/2/health"), "degraded");
}

TEST(Html, DoesNotBlameAGpuForItsNamesakeOnAnotherNode) {
  const Workspace workspace;
  workspace.simulate("b300-degraded", "gpuvet snapshot --window 0 -o a.json");
  workspace.simulate("h100", "gpuvet snapshot --window 0 -o b.json");
  workspace.run("gpuvet explain a.json b.json --html r.html");
  const boost::json::value report = report_in(workspace.read("r.html"));
  EXPECT_EQ(report.at_pointer("/nodes/0/gpus/2/health"), "degraded");
  EXPECT_EQ(report.at_pointer("/nodes/1/gpus/2/health"), "ok");
}

}  // namespace
}  // namespace gpuvet::test
