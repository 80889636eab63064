// The agent's pure parts, at their default timings.

#include <gmock/gmock.h>

#include "collect/watch/pace.hpp"
#include "os/dates.hpp"
#include "track/events.hpp"
#include "track/lives.hpp"

namespace gpuvet::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

Subject gpu(int index) {
  const PciAddress address{.bus = static_cast<uint8_t>(index + 1)};
  return {.key = address.name(), .gpu = index, .pci = address};
}

Finding hot(std::vector<Subject> gpus, Severity severity = Severity::warning) {
  Finding finding{.severity = severity,
                  .subjects = std::move(gpus),
                  .layer = Layer::hardware,
                  .rule = "gpu.thermal",
                  .leads = true};
  for (const Subject& subject : finding.subjects) finding.id += subject.key;
  finding.incident = finding.id;
  return finding;
}

class Lives : public testing::Test {
 protected:
  // Gives what happened, as "SECOND KIND".
  std::vector<std::string> run(int seconds, const std::vector<Finding>& findings,
                               const std::vector<Gap>& blind_spots = {}) {
    std::vector<std::string> happened;
    for (int second = 0; second < seconds; ++second, ++now_) {
      Report report{.evidence = &evidence_,
                    .findings = findings,
                    .coverage = {{.rule = "gpu.thermal", .blind_spots = blind_spots}}};
      const track::Step step{now_, now_, 1, {}, silence_};
      for (const Entry& entry : track::advance(lives_, report, step, failures_)) {
        happened.push_back(fmt::format("{} {}", second, name_of(entry.kind)));
      }
      track::show_open(lives_, step, report);
      for (Finding& finding : report.findings) finding.leads = true, finding.incident = finding.id;
      track::update_alerts(alerts_, report, now_);
    }
    return happened;
  }

  Evidence evidence_{.nodes = {{}}};
  std::optional<Silence> silence_;
  std::vector<Tracked> lives_;
  std::vector<Failure> failures_;
  std::vector<Firing> alerts_;
  double now_ = 1000;
};

TEST_F(Lives, OpenAfterTenSecondsAndClearAfterFiveMinutes) {
  EXPECT_THAT(run(9, {hot({gpu(2)})}), IsEmpty());
  EXPECT_THAT(run(20, {}), IsEmpty());
  EXPECT_THAT(run(20, {hot({gpu(2)})}), ElementsAre("10 opened"));
  EXPECT_THAT(run(299, {}), IsEmpty());
  EXPECT_THAT(run(1, {hot({gpu(2)})}), IsEmpty());
  EXPECT_THAT(run(400, {}), ElementsAre("299 cleared"));
}

TEST_F(Lives, OpenForErrorsThatComeNowAndThen) {
  Finding quiet = hot({gpu(2)});
  quiet.lull = true;
  for (int error = 0; error < 2; ++error) {
    EXPECT_THAT(run(1, {hot({gpu(2)})}), IsEmpty());
    EXPECT_THAT(run(30, {quiet}), IsEmpty());
  }
  EXPECT_THAT(run(1, {hot({gpu(2)})}), ElementsAre("0 opened"));
}

TEST_F(Lives, ClearOnlyWhereTheRuleCanSee) {
  const Gap always{"it needs root"}, other{"it is idle", "", gpu(3).pci}, own{"it is idle", "", gpu(2).pci};
  run(20, {hot({gpu(2)})}, {always});
  EXPECT_THAT(run(400, {}, {always, own}), IsEmpty());
  EXPECT_THAT(run(400, {}, {always, {"the driver did not answer"}}), IsEmpty());
  EXPECT_THAT(run(400, {}, {always, other}), ElementsAre("299 cleared"));
}

TEST_F(Lives, KeepOneAlertAsAFaultSpreadsWorsensAndRecedes) {
  run(20, {hot({gpu(2)})});
  ASSERT_EQ(alerts_.size(), 1);
  const std::string id = alerts_[0].alert.id;
  EXPECT_THAT(run(20, {hot({gpu(2), gpu(3)})}), ElementsAre("10 updated"));
  EXPECT_THAT(run(20, {hot({gpu(2), gpu(3)}, Severity::critical)}), ElementsAre("0 updated"));
  EXPECT_THAT(run(400, {hot({gpu(3)})}), ElementsAre("299 cleared"));
  ASSERT_EQ(alerts_.size(), 1);
  EXPECT_EQ(alerts_[0].alert.id, id);
  EXPECT_EQ(alerts_[0].alert.severity, Severity::critical);
  silence_ = Silence{};
  run(1, {hot({gpu(3)})});
  EXPECT_THAT(alerts_, IsEmpty());
}

Event xid(int code, double uptime, std::optional<int> pid = {}) {
  const Moment time{Clock::since_boot, uptime};
  return {.code = code, .device = gpu(0).pci, .pid = pid, .text = "text", .first = time, .last = time};
}

TEST(Events, CountAnXidOnceInWhateverOrderItsReportsCome) {
  for (const double log_later_by : {-3.0, -0.01, 0.01, 3.0}) {
    track::Events events;
    const auto from_log = [&] { events.add_logged(xid(79, 100), {0, 100 + log_later_by}, true); };
    if (log_later_by < 0) from_log();
    events.add_signalled(xid(79, 0), {0, 100});
    events.take_unlogged({0, 100 + std::max(log_later_by, 0.0)}, 0.05);
    if (log_later_by > 0) from_log();
    events.take_unlogged({0, 200}, 0.05);
    EXPECT_EQ(events.book.xids.at(0).count, 1) << log_later_by;
    ASSERT_EQ(events.book.events.size(), 1);
    EXPECT_EQ(events.book.events[0].text, "text");
  }
}

TEST(Events, KeepTheFaultThatBeganAStorm) {
  track::Events events;
  events.add_logged(xid(48, 1), {0, 1}, true);
  for (int pid = 0; pid < 1000; ++pid) events.add_logged(xid(45, 2, pid), {0, 2}, true);
  EXPECT_LE(events.book.events.size(), 64);
  EXPECT_EQ(events.book.events[0].code, 48);
  EXPECT_EQ(events.book.xids.at(1).count, 1000);
}

TEST(SlidingWindow, StaysSmallAndSpansAMinute) {
  Window<Scope::link> window;
  for (int second = 0; second < 500; ++second) {
    Sample<Scope::link> sample{.time = {Clock::since_boot, static_cast<double>(second)}};
    sample["replays"] = 2 * second;
    sample["state"] = second < 498 ? 0 : 1;
    window.slide(sample);
    ASSERT_LE(window.samples.size(), 6);
    if (second < 60) continue;
    ASSERT_THAT(window.change("replays")->seconds, testing::AllOf(testing::Ge(60), testing::Le(92)));
    ASSERT_EQ(window.change("replays")->per_second(), 2);
  }
  EXPECT_TRUE(window.throughout("state", [](Reading state) { return state.positive(); }));
}

TEST(Pace, StretchesOnlyWhatIsDear) {
  using collect::Pace;
  EXPECT_THAT(collect::intervals_within(0.1, std::vector<Pace>{{0.001}, {0.05}, {0, 0, 0}}), ElementsAre(1, 1, 0));
  EXPECT_THAT(collect::intervals_within(0.1, std::vector<Pace>{{0.008}, {0.15}, {0.15}}), ElementsAre(1, 4, 4));
  // The second is over the budget even at its longest, which leaves the others half of it.
  EXPECT_THAT(collect::intervals_within(0.1, std::vector<Pace>{{0.002}, {5}, {5, 60, 600}}), ElementsAre(1, 10, 105));
  EXPECT_THAT(collect::intervals_within(0.1, std::vector<Pace>{{0.03}, {0.6}, {0.6}}), ElementsAre(1, 10, 10));
}

TEST(Dates, AreReadAsPeopleTypeThem) {
  ::setenv("TZ", "CET-1", 1);
  ::tzset();
  constexpr double now = 1773457965;  // 2026-03-14 04:12:45 there
  for (const char* text : {"03:12:45", " 3:12:45 ", "2026-03-14 03:12:45", "2026-03-14T02:12:45Z",
                           "2026-03-14 02:12:45 UTC", "2026-03-14T04:12:45+02:00", "2026-03-14 03:12:45 CET",
                           "02:12:45Z", "1h", "-60m", "1 hour ago", "0.5h30m", "1H", "@1773454365", "1773454365"}) {
    EXPECT_EQ(os::parse_time(text, now), now - 3600) << text;
  }
  EXPECT_EQ(os::parse_time("23:12:45", now), now - 5 * 3600);
  EXPECT_EQ(os::parse_time("2026-03-14T02:12:45.5Z", now), now - 3599.5);
  for (const char* text :
       {"", "5", "1x", "1 month", "25:00", "2026-02-30", "03/04/2026", "03:12 pm", "nan", "2026-03-14 03:12 PST"}) {
    EXPECT_EQ(os::parse_time(text, now), std::nullopt) << text;
  }
}

}  // namespace
}  // namespace gpuvet::test
