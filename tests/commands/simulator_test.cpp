// What tests of a long-running reader take on trust from the simulator.
#include "support/workspace.hpp"

namespace gpuvet::test {
namespace {

TEST(Simulator, RewritesAFileUnderAnOpenDescriptor) {
  const Result result = Workspace().simulate(
      "h100", R"(
    exec 3<"$GPUVET_ROOT/sys/class/infiniband/mlx5_3/ports/1/state" 4<"$GPUVET_ROOT/proc/41200/stat"
    gpuvet-sim fault down start; cat <&3; cat <&4)",
      R"(fault.down = { start = "demand", port.mlx5_3.state = "1: DOWN", process.rank0.running = false })");
  EXPECT_EQ(result.out, "1: DOWN\n") << result.err;
}

TEST(Simulator, StopsAStormAtItsCountWithoutAGap) {
  const Result result = Workspace().simulate("a100", R"sh(
    gpuvet-sim fault storm start
    until [ "$(grep -c Xid "$GPUVET_ROOT/dev/kmsg")" -ge 777 ]; do sleep 0.02; done; sleep 0.1
    awk -F, '$2 != NR - 1 { gaps++ } /Xid/ { xids++ } END { print xids, gaps + 0 }' "$GPUVET_ROOT/dev/kmsg")sh",
                                             R"(
    [fault.storm]
    start = "demand"
    log = ["NVRM: Xid (PCI:{gpu2.xid}): 13, Graphics Exception"]
    log_per_second = 10000
    log_count = 777)");
  EXPECT_EQ(result.out, "777 0\n") << result.err;
}

TEST(Simulator, StepsTheWallClockWhileTheFaultHolds) {
  const Result result = Workspace().simulate("a100", R"(
    before=$(date +%s); hours() { echo $(( (before - $(date +%s) + 1800) / 3600 )); }
    gpuvet-sim fault back start; hours; gpuvet-sim fault back stop; hours)",
                                             R"(fault.back = { start = "demand", host.clock_step = -7200 })");
  EXPECT_EQ(result.out, "2\n0\n") << result.err;
}

TEST(Simulator, SleepsAnHourInUnderASecond) {
  const Result result = Workspace().run("timeout 30 '" SIM_PROGRAM R"(' run --speed 10000 a100 -- sh -c '
    before=$(date +%s); sleep 3600; [ $(( $(date +%s) - before )) -ge 3600 ]')");
  EXPECT_EQ(result.status, 0) << result.err;
}

TEST(Simulator, NamesAProcessOwner) {
  const Result result =
      Workspace().simulate("h100", R"(grep Uid "$GPUVET_ROOT/proc/41200/status")", "process.rank0.uid = 1234");
  EXPECT_EQ(result.out, "Uid:\t1234\t1234\t1234\t1234\n") << result.err;
}

TEST(Simulator, NoiseIsNoFaultAndACheckLeavesNoClient) {
  const Result result =
      Workspace().simulate("h100-noisy", "gpuvet check --window 1 >report; echo $?; sleep 0.5; gpuvet-sim clients");
  EXPECT_EQ(result.out, "0\n0\n") << result.err;
}

}  // namespace
}  // namespace gpuvet::test
