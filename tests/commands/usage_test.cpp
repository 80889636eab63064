#include "diagnose/diagnose.hpp"
#include "model/text.hpp"
#include "os/file.hpp"
#include "present/present.hpp"
#include "support/workspace.hpp"

namespace gpuvet::test {
namespace {

TEST(Usage, EveryCommandHasHelpWithExamples) {
  for (const std::string command : {"", "check", "topo", "explain", "snapshot", "bundle", "rules", "ack"}) {
    const Result result = Workspace().run("gpuvet " + command + " --help");
    EXPECT_EQ(result.status, 0);
    EXPECT_THAT(std::string(after(result.out, "Examples:")), HasSubstr("gpuvet " + command));
  }
  EXPECT_THAT(Workspace().run("gpuvet --version").out, testing::MatchesRegex("gpuvet [0-9.]+\n"));
}

TEST(Usage, BadUsageExitsWithThree) {
  for (const std::string arguments :
       {"", "chekc", "explain", "check --window -1", "check --window nan", "check --window soon", "check --color pink",
        "check --threshold nvlink_ber", "ack x --for 3", "ack --undo"}) {
    EXPECT_EQ(Workspace().run("gpuvet " + arguments).status, 3) << arguments;
  }
}

TEST(Rules, AreExplainedWithTheirThresholds) {
  const Workspace workspace;
  EXPECT_THAT(workspace.run("gpuvet rules").out, HasSubstr("workload.fault"));
  EXPECT_THAT(workspace.run("gpuvet rules nvlink.errors").out,
              testing::ContainsRegex("nvlink_crc_per_second = 100\\..*Origin: DCGM's"));
  EXPECT_EQ(workspace.run("gpuvet rules --json").json().as_array().size(), diagnose::rules().size());
  EXPECT_THAT(workspace.run("gpuvet rules nvlink.eror").err, HasSubstr("the nearest is \"nvlink.errors\""));
}

TEST(Settings, FlagsBeatVariablesAndVariablesBeatTheFile) {
  const Workspace workspace;
  workspace.write("site.toml", "\xef\xbb\xbf[thresholds]\r\nnvlink_ber = 1e-3\r\n");
  const auto value = [&](const std::string& variables, const std::string& flags) {
    const std::string out = workspace.run(variables + " gpuvet rules nvlink.errors --config site.toml " + flags).out;
    return std::string(before(after(out, "nvlink_ber = "), " "));
  };
  EXPECT_EQ(value("", ""), "0.001");
  EXPECT_EQ(value("GPUVET_THRESHOLD=nvlink_ber=0.002", ""), "0.002");
  EXPECT_EQ(value("GPUVET_THRESHOLD=nvlink_ber=0.002", "--threshold nvlink_ber=0.003"), "0.003");
}

TEST(Settings, SwitchARuleOff) {
  const Workspace workspace;
  workspace.write("site.toml", "window = 0\ndisable = [\"nvlink.down\"]\n");
  const Result result = workspace.simulate("h100", "gpuvet check -v --config site.toml", "link.2.0.state = 0");
  EXPECT_EQ(result.status, 0);
  EXPECT_THAT(result.out, HasSubstr("switched off in the settings): nvlink.down"));
}

TEST(Settings, AMistakeIsRefusedWithItsLine) {
  const auto refusal = [](const std::string& text) {
    const Workspace workspace;
    workspace.write("c", text);
    return workspace.run("gpuvet rules --config c").err;
  };
  EXPECT_EQ(refusal("\nwindw = 2"), "gpuvet: c:2: there is no setting \"windw\"; the nearest is \"window\"\n");
  EXPECT_THAT(refusal("[thresholds]\nnvlink_bre = 1"), HasSubstr("c:2: there is no threshold"));
  EXPECT_THAT(refusal("window = \"2\""), HasSubstr("c:1: window must be a number"));
  EXPECT_THAT(refusal("window: 2"), StartsWith("gpuvet: c:1: "));
  EXPECT_THAT(Workspace().run("gpuvet rules --config absent").err, HasSubstr("cannot read absent"));
}

TEST(Docs, MatchTheTables) {
  const auto page = [](const std::string& name) { return os::read_file(SOURCE_FOLDER "/docs/" + name, SIZE_MAX).text; };
  EXPECT_TRUE(page("rules.md") == present::rules_markdown(diagnose::rules())) << "run ./dev docs";
  EXPECT_TRUE(page("signals.md") == present::signals_markdown()) << "run ./dev docs";
}

TEST(Program, NeedsOnlyGlibc) {
  const std::string needed =
      Workspace().run("readelf -d " GPUVET_PROGRAM " | sed -n 's/.*NEEDED.*\\[\\(.*\\)\\]/\\1/p'").out;
  ASSERT_THAT(needed, HasSubstr("libc.so"));
  for (const std::string_view library : words(needed)) {
    EXPECT_THAT(std::string(library), testing::ContainsRegex("^(lib(c|m|dl|rt|pthread|resolv)\\.so|ld-linux)"));
  }
}

}  // namespace
}  // namespace gpuvet::test
