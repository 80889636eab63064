#include "store/store.hpp"

#include <gmock/gmock.h>

#include <csignal>
#include <fstream>
#include <random>

#include "model/text.hpp"
#include "os/file.hpp"
#include "os/temporary.hpp"
#include "store/database.hpp"
#include "support/histories.hpp"

namespace gpuvet::store {
namespace {

namespace fs = std::filesystem;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Pair;
using testing::SizeIs;

class Store : public testing::Test {
 protected:
  // GPU 0 counts a PCIe replay a second, from `base`.
  void count(Recorder& recorder, int from, int to, int step = 1, double wall_offset = 0, double base = 0) {
    for (int second = from; second <= to; second += step) {
      newest(node.gpus[0])["pcie_replays"] = base + second;
      recorder.add_samples(node, {at(second).wall + wall_offset, at(second).steady});
    }
  }

  // The same every 10 s, with 1 kB a frame that does not compress.
  void count_with_noise(Recorder& recorder, int from, int to) {
    for (int second = from; second <= to; second += 10) {
      for (Reading& reading : newest(node.gpus[0]).readings) reading = static_cast<double>(random()) * 1e7;
      count(recorder, second, second);
    }
    recorder.flush();
  }

  // In seconds from the start.
  Points counted(double step = 0) const {
    const auto series = History(path).series(
        {.signal = "pcie_replays", .device = "0", .to = for_ever, .step = step, .most_points = SIZE_MAX});
    Points points = series.empty() ? Points() : series.front().points;
    for (auto& [time, value] : points) time -= start;
    return points;
  }

  std::vector<std::string> titles() const {
    std::vector<std::string> found;
    for (const Entry& entry : History(path).entries(0, for_ever, 100'000)) found.push_back(entry.title);
    return found;
  }

  std::vector<std::string> damaged_files() const {
    std::vector<std::string> found;
    for (const auto& file : fs::directory_iterator(folder.path(""))) {
      if (contains(file.path().string(), ".damaged-") && !file.path().string().ends_with("-wal")) {
        found.push_back(file.path());
      }
    }
    return found;
  }

  int64_t size() const { return file_size(path) + file_size(path + "-wal"); }
  void edit(const std::string& sql) const { Database(path, Database::Mode::write).run_script(sql); }

  os::TemporaryFolder folder;
  std::string path = folder.path("history.db");
  Node node = node_with(1, 1, 1, 1), past = node;
  std::mt19937_64 random{1};  // NOLINT(bugprone-random-generator-seed): every run gets the same noise
};

TEST_F(Store, KeepsErrorsStatesAndEpochsExactly) {
  const std::vector<Reading> readings{0.0,
                                      7.0,
                                      State::failed,
                                      7.0,
                                      4294967295.0,
                                      3.0,
                                      0x1p53 + 2,
                                      0.25,
                                      0x1p64,
                                      State::denied,
                                      -5.0,
                                      State::unsupported,
                                      State::not_seen,
                                      15e-255};
  Recorder recorder(path, {});
  int second = 0;
  for (const Reading& reading : readings) {
    auto& link = newest(node.gpus[0].links[0]);
    link["replays"] = link["raw_ber"] = newest(node.ports[0])["symbol_errors"] = reading;
    newest(node.pci.devices[0])["fatal_errors"] = reading;
    link.epoch = second / 3;
    recorder.add_samples(node, at(second++));
  }
  recorder.flush();

  second = 0;
  for (const Reading& reading : readings) {
    ASSERT_EQ(History(path).replay(past, start + second, 0), start + second);
    const auto& link = newest(past.gpus[0].links[0]);
    for (const Reading& found : {link["replays"], link["raw_ber"], newest(past.ports[0])["symbol_errors"],
                                 newest(past.pci.devices[0])["fatal_errors"]}) {
      EXPECT_EQ(found.state, reading.state) << second;
      EXPECT_EQ(found.value, reading.value) << second;
    }
    EXPECT_EQ(link.epoch, second / 3);
    EXPECT_EQ(link.time.clock, Clock::since_boot);
    EXPECT_EQ(link.time.seconds, at(second++).steady);
  }
}

TEST_F(Store, RoundsTotalsSoThatTheErrorDoesNotGrow) {
  Recorder recorder(path, {});
  for (int second = 0; second < 400; ++second) {
    newest(node.gpus[0].links[0])["tx"] = second * 20e6;
    recorder.add_samples(node, at(second));
  }
  recorder.flush();
  const Points points = History(path).series({.scope = Scope::link, .signal = "tx", .to = for_ever}).at(0).points;
  ASSERT_THAT(points, SizeIs(400));
  for (const auto& [time, total] : points) EXPECT_NEAR(total, (time - start) * 20e6, 64 * mebi);
}

TEST_F(Store, SelectsSeriesAndKeepsWithinTheirBounds) {
  node = node_with(2, 2);
  Recorder recorder(path, {});
  for (int second = 0; second <= 400; ++second) {
    if (second == 200) node = node_with(11, 2);
    for (Gpu& gpu : node.gpus) {
      for (NvLink& link : gpu.links) newest(link)["replays"] = second;
    }
    if (second < 200 || second % 10 == 0) recorder.add_samples(node, at(second));
  }
  recorder.flush();
  const auto shape = [&](const std::string& device, double to, double step, size_t most_points) {
    std::map<std::string, size_t> sizes;
    for (const Series& series : History(path).series({Scope::link, "replays", device, start, to, step, most_points})) {
      sizes[series.device] = series.points.size();
    }
    return sizes;
  };
  EXPECT_THAT(shape("1", start + 99, 0, 1000), ElementsAre(Pair("1/0", 100), Pair("1/1", 100)));
  EXPECT_THAT(shape("0/1", start + 99, 10, 1000), ElementsAre(Pair("0/1", 10)));
  EXPECT_THAT(shape("", for_ever, 0, 110), testing::AllOf(SizeIs(22), Each(Pair(testing::_, testing::Le(5)))));
  EXPECT_THAT(shape("12", for_ever, 0, 1000), IsEmpty());
  EXPECT_THAT(History(path).series({.signal = "no_such_signal", .to = for_ever}), IsEmpty());
}

TEST_F(Store, ReplayGivesRatesAndClearsDevicesWithoutSamples) {
  Recorder recorder(path, {});
  count(recorder, 0, 320);
  node.ports[0].signals.samples.clear();
  count(recorder, 321, 330);
  recorder.flush();

  past = node_with(2, 1, 1, 1);
  std::swap(past.gpus[0], past.gpus[1]);
  const History history(path);
  EXPECT_EQ(history.replay(past, start + 335, 60), start + 330);
  EXPECT_EQ(past.gpus[1].signals.change("pcie_replays")->count, 55);
  EXPECT_THAT(past.gpus[0].signals.samples, IsEmpty());
  EXPECT_THAT(past.ports[0].signals.samples, IsEmpty());
  EXPECT_EQ(history.replay(past, start + 341, 60), std::nullopt);
  EXPECT_EQ(history.replay(past, start - 1, 60), std::nullopt);
}

TEST_F(Store, ReplayStartsAgainAtARestart) {
  for (const int from : {0, 21}) {
    Recorder recorder(path, {});
    count(recorder, from, from + 20);
  }
  History(path).replay(past, start + 25, 60);
  EXPECT_EQ(past.gpus[0].signals.change("pcie_replays")->seconds, 4);
}

TEST_F(Store, OldTimesComeFromTheCoarseTierAndShowTheirScenes) {
  Recorder recorder(path, {.fine = 300});
  count(recorder, 0, 90, 5);
  recorder.add_scene("fault", at(90));
  count(recorder, 95, 1000, 5);
  recorder.add_scene("mended", at(1000));
  recorder.flush();

  const Points points = counted();
  EXPECT_EQ(Points(points.begin(), points.begin() + 4), (Points{{0, 0}, {60, 60}, {90, 90}, {120, 120}}));
  EXPECT_THAT(points, SizeIs(6 + 141));
  EXPECT_THAT(counted(60), SizeIs(17));
  const History history(path);
  EXPECT_EQ(history.replay(past, start + 100, 5), start + 90);
  EXPECT_EQ(past.gpus[0].signals.change("pcie_replays")->count, 30);
  EXPECT_FALSE(history.scene_at(start + 89));
  EXPECT_EQ(history.scene_at(start + 999)->text, "fault");
  EXPECT_EQ(history.scene_at(start + 999)->time, start + 90);
  EXPECT_EQ(history.scene_at(for_ever)->text, "mended");
}

TEST_F(Store, TheLaterRecordingWinsAfterTheClockStepsBack) {
  Recorder recorder(path, {});
  recorder.add_scene("before", at(0));
  count(recorder, 0, 700, 2);
  recorder.add_scene("after", {start + 101, at(701).steady});
  count(recorder, 701, 1101, 2, -600);
  recorder.flush();

  for (const double step : {0, 60}) {
    const Points points = counted(step);
    EXPECT_TRUE(std::ranges::is_sorted(points));
    for (const auto& [time, value] : points) EXPECT_EQ(value, time >= 101 && time <= 501 ? time + 600 : time);
  }
  const History history(path);
  history.replay(past, start + 105, 60);
  EXPECT_EQ(past.gpus[0].signals.change("pcie_replays")->count, 4);
  EXPECT_EQ(history.replay(past, start + 505, 60), start + 501);
  EXPECT_EQ(history.scene_at(start + 105)->text, "after");
  EXPECT_EQ(history.scene_at(start + 600)->text, "before");
}

TEST_F(Store, AClockThatJumpsAheadDeletesNothing) {
  for (const double jump : {0.0, 1e9}) {
    Recorder recorder(path, {});
    recorder.record({finding(recorder.new_entry_id(), "kept", start + jump)}, {});
    count(recorder, 0, 400, 100, jump);
    count(recorder, 500, 900, 100, jump + 1e8);
  }
  EXPECT_THAT(counted(), SizeIs(20));
  EXPECT_THAT(titles(), SizeIs(2));
}

TEST_F(Store, RetentionCountsRecordedTimeOverRestarts) {
  constexpr int hour = 3600;
  for (int life = 0; life < 4; ++life) {
    Recorder recorder(path, {.fine = hour, .coarse = 3 * hour, .entries = 5 * hour});
    const int from = life * 100 * hour;
    recorder.record({finding(recorder.new_entry_id(), std::to_string(life), start + from)}, {});
    recorder.add_scene(std::to_string(life), at(from));
    recorder.flush();
    count(recorder, from, from + 2 * hour, 600);
  }
  EXPECT_THAT(titles(), ElementsAre("2", "3"));
  EXPECT_GE(counted().front().first, 200 * hour);
  EXPECT_LT(counted().front().first, 202 * hour);
  EXPECT_FALSE(History(path).scene_at(start + 100 * hour));
  EXPECT_EQ(History(path).scene_at(start + counted().front().first)->text, "2");
}

TEST_F(Store, StaysUnderItsCapAndShrinksToALowerOne) {
  int second = 0;
  for (const int64_t cap : {1'400'000, 700'000}) {
    Recorder recorder(path, {.bytes = static_cast<double>(cap)});
    recorder.record({finding(recorder.new_entry_id(), "kept")}, {});
    recorder.flush();
    for (int round = 0; round < cap / 70'000; ++round, second += 500) {
      ASSERT_LE(size(), cap);
      count_with_noise(recorder, second, second + 490);
    }
    EXPECT_TRUE(recorder.status().ok);
    EXPECT_EQ(counted().back().first, second - 10);
    EXPECT_EQ(counted()[1].first - counted()[0].first, 60);
  }
  EXPECT_THAT(titles(), SizeIs(2));
}

TEST_F(Store, EntriesAloneStayUnderTheCap) {
  Recorder recorder(path, {.bytes = 600'000});
  for (int number = 0; number < 40; ++number) {
    Entry entry = finding(recorder.new_entry_id(), std::to_string(number));
    entry.details = {std::string(10'000, 'x')};
    recorder.record({entry}, {});
    recorder.flush();
    ASSERT_LE(size(), 600'000);
  }
  EXPECT_EQ(titles().back(), "39");
  EXPECT_NE(titles().front(), "0");
}

TEST_F(Store, ANoisyDayWouldTakeUnder50Megabytes) {
  constexpr int seconds = 300;
  node = node_with(8, 18, 50, 11);
  {
    Recorder recorder(path, {});
    for (int second = 0; second < seconds; ++second) {
      work_for_a_second(node, random);
      recorder.add_samples(node, at(second));
    }
  }
  const int64_t bytes =
      Database(path, Database::Mode::read).integer("SELECT sum(length(changes) + length(residuals)) FROM chunks");
  EXPECT_LT(bytes * (86400 / seconds), 47'000'000);  // the rest is for scenes and SQLite
}

TEST_F(Store, KeepsEntriesAndStatesOverARestart) {
  int64_t id = 0;
  {
    Recorder recorder(path, {});
    EXPECT_THAT(recorder.recalled(), IsEmpty());
    id = recorder.new_entry_id() + 1'000'000'000'000;  // as if the clock had been days ahead
    recorder.record({finding(1, "first", start), finding(2, "second", start + 1)}, {{"empty", ""}});
    for (uint64_t count = 1; count <= 50; ++count) {
      recorder.record({{.id = id, .time = start + 2, .kind = EntryKind::event, .title = "Xid", .count = count}},
                      {{"storm", std::to_string(count)}});
    }
  }
  Recorder recorder(path, {});
  EXPECT_THAT(recorder.recalled(), ElementsAre(Pair("empty", ""), Pair("storm", "50")));
  EXPECT_GT(recorder.new_entry_id(), id);
  const std::vector<Entry> last_two = History(path).entries(start, start + 2, 2);
  ASSERT_THAT(last_two, SizeIs(2));
  EXPECT_EQ(last_two[0].title, "second");
  EXPECT_EQ(last_two[1].count, 50);
  EXPECT_THAT(History(path).entries(start, start + 0.5, 9), SizeIs(1));
}

TEST_F(Store, AKillLosesNoFindingAndFewSamples) {
  const int status = in_child([&] {
    Recorder recorder(path, {});
    count(recorder, 0, 328);
    // The first wait ends as the samples' turn begins, and the second after it.
    recorder.record({finding(1, "first")}, {}, 60);
    recorder.record({finding(2, "second")}, {{"open", "both"}}, 60);
    std::raise(SIGKILL);
  });
  ASSERT_EQ(WTERMSIG(status), SIGKILL);
  EXPECT_THAT(titles(), ElementsAre("first", "second"));
  const Points survivors = counted();
  EXPECT_GE(survivors.size(), 319);
  {
    const Recorder recorder(path, {});
    EXPECT_EQ(recorder.recalled().at("open"), "both");
  }
  EXPECT_EQ(counted(), survivors);
  EXPECT_EQ(Database(path, Database::Mode::read).integer("SELECT count(*) FROM blocks WHERE NOT sealed"), 0);
}

TEST_F(Store, WritesWhatItHeldOnceAFullDiskHasRoom) {
  for (const bool has_history : {false, true}) {
    const int from = has_history ? 100 : 0;
    const auto fill_then_free = [&] {
      limit_file_size(0);
      Recorder recorder(path, {});
      const States recalled = recorder.recalled();
      recorder.record({finding(recorder.new_entry_id(), "held")}, {{"open", "one"}}, 60);
      recorder.add_scene(std::to_string(from), at(from));
      count(recorder, from, from + 20);
      recorder.flush();
      const SourceStatus while_full = recorder.status();
      limit_file_size(RLIM_INFINITY);
      count(recorder, from + 21, from + 30);
      recorder.flush();

      EXPECT_THAT(recalled, SizeIs(has_history ? 1 : 0));
      EXPECT_EQ(while_full.name, "history");
      EXPECT_FALSE(while_full.ok);
      EXPECT_THAT(while_full.error, HasSubstr("full"));
      EXPECT_EQ(recorder.status().error, "");
    };
    ASSERT_EQ(in_child(fill_then_free), 0);
    EXPECT_THAT(titles(), SizeIs(has_history ? 2 : 1));
    EXPECT_THAT(counted(), SizeIs(has_history ? 20 : 10));
    EXPECT_EQ(History(path).scene_at(start + from + 30)->text, std::to_string(from));
  }
  EXPECT_THAT(damaged_files(), IsEmpty());
}

TEST_F(Store, OnAFullDiskEntriesTakeThePlaceOfFewSamples) {
  const auto fill = [&] {
    limit_file_size(600'000);
    Recorder recorder(path, {.bytes = 2e6});
    for (int second = 0; second < 8000; second += 500) count_with_noise(recorder, second, second + 490);
    EXPECT_FALSE(recorder.status().ok);
    const size_t before = counted().size();
    for (int64_t id = 1; id <= 20; ++id) recorder.record({finding(id, std::string(5000, 'x'))}, {}, 60);
    EXPECT_THAT(titles(), SizeIs(20));
    EXPECT_LT(counted().size(), before);
    EXPECT_GT(counted().size(), before / 2);
  };
  EXPECT_EQ(in_child(fill), 0);
}

TEST_F(Store, HoldsABoundedBacklogInWhichFindingsComeFirst) {
  path = folder.path("later/history.db");
  Recorder recorder(path, {});
  recorder.record({finding(1, "finding")}, {});
  for (int64_t id = 2; id < 26; ++id) {
    recorder.record({{.id = id, .time = start + 1, .kind = EntryKind::event, .title = std::string(100'000, 'x')}}, {});
  }
  recorder.flush();
  EXPECT_THAT(recorder.status().error, HasSubstr("No such file"));
  fs::create_directory(folder.path("later"));
  recorder.flush();
  EXPECT_TRUE(recorder.status().ok);
  EXPECT_THAT(titles(), testing::IsSupersetOf({"finding", "The history lost 4 lines that it could not write in time"}));
}

TEST_F(Store, SetsADamagedFileAsideOnOpening) {
  int64_t id = 0;
  std::vector<std::string> damaged;
  for (const int64_t offset : {int64_t{0}, page_bytes * 2, page_bytes * 6}) {
    id = Recorder(path, {}).new_entry_id();
    overwrite(path, offset, 200);
    damaged.push_back(contents(path));

    Recorder recorder(path, {});
    EXPECT_TRUE(recorder.status().ok);
    const Entry notice = History(path).entries(0, for_ever, 9).at(0);
    EXPECT_EQ(notice.kind, EntryKind::agent);
    EXPECT_THAT(notice.title, HasSubstr("damaged"));
    EXPECT_GT(notice.id, id);
  }
  std::vector<std::string> kept;
  for (const std::string& file : damaged_files()) kept.push_back(contents(file));
  EXPECT_TRUE(std::ranges::is_permutation(kept, damaged));
}

TEST_F(Store, CarriesItsStatesIntoANewFile) {
  for (const bool removed : {false, true}) {
    {
      Recorder recorder(path, {});
      const History history(path);
      recorder.record({}, {{"old", "1"}});
      recorder.add_scene("scene", at(0));
      count(recorder, 0, 10);
      recorder.flush();
      removed ? void(fs::remove(path)) : edit("DROP TABLE entries");
      recorder.record({finding(1, "after")}, {{"new", "2"}});
      count(recorder, 11, 20);
      recorder.flush();
      count(recorder, 21, 30);
      recorder.flush();
      EXPECT_THAT(history.entries(0, for_ever, 9), SizeIs(removed ? 1 : 2));
      EXPECT_EQ(history.scene_at(start + 30)->text, "scene");
      EXPECT_EQ(counted().back().first, 30);
    }
    EXPECT_THAT(Recorder(path, {}).recalled(), ElementsAre(Pair("new", "2"), Pair("old", "1")));
    ASSERT_THAT(damaged_files(), SizeIs(1));
    EXPECT_GT(file_size(damaged_files()[0] + "-wal"), 0);
  }
}

TEST_F(Store, ReadersSkipABadRecord) {
  {
    Recorder recorder(path, {});
    recorder.record({finding(1, "bad"), finding(2, "good")}, {});
    recorder.add_scene("good", at(0));
    recorder.add_scene("bad", at(1));
    count(recorder, 0, 590, 10);
  }
  // A zstd frame that claims a terabyte.
  edit(R"(UPDATE chunks SET residuals = x'28b52ffde00000000000010000010000' WHERE block = 1;
          UPDATE entries SET json = '{"id":' WHERE id = 1; UPDATE scenes SET text = x'00' WHERE id = 2)");
  EXPECT_THAT(titles(), ElementsAre("good"));
  EXPECT_EQ(History(path).scene_at(start + 5)->text, "good");
  EXPECT_EQ(counted().front().first, 300);
}

class StoredHistory : public Store {
 protected:
  void SetUp() override {
    std::ofstream(path).flush();
    edit(contents(SOURCE_FOLDER "/tests/stored/history-format-1.sql"));
  }
};

// A kill ended its recording, so it has both sealed and open blocks. Its first 5 minutes are only coarse.
TEST_F(StoredHistory, ReadsFormat1) {
  const History history(path);
  EXPECT_THAT(counted(), SizeIs(5 + 13));
  for (const auto& [time, value] : counted()) EXPECT_EQ(value, time * time);
  EXPECT_THAT(titles(), ElementsAre("GPU 0's NVLinks are taking errors"));
  EXPECT_EQ(history.scene_at(start + 400)->text, R"({"name":"gpu-014"})");
  for (const int second : {120, 570, 660}) {
    ASSERT_EQ(history.replay(past, start + second, 60), start + second);
    const auto& link = newest(past.gpus[0].links[0]);
    EXPECT_EQ(link.epoch, second / 600);
    EXPECT_EQ(link["tx"].value, 64 * mebi * (second % 600));
    EXPECT_EQ(link["raw_ber"].value, 3e-9);
    EXPECT_EQ(link["replays"].state, State::unsupported);
    EXPECT_EQ(newest(past.gpus[0])["power_capped_time"].value, 1.234);
    EXPECT_EQ(newest(past.pci.devices[0])["acs_control"].state, State::denied);
    EXPECT_EQ(newest(past.ports[0])["rate"].state, State::failed);
  }
  EXPECT_EQ(Recorder(path, {}).recalled().at("open"), "nvlink.errors");
}

TEST_F(StoredHistory, FindsSignalsByName) {
  {
    Database database(path, Database::Mode::write);
    const int64_t chunk = database.integer("SELECT min(id) FROM chunks WHERE block = (SELECT max(id) FROM blocks)");
    std::string changes = [&] {
      Rows rows = database.query("SELECT changes FROM chunks WHERE id = ?", chunk);
      return std::string(rows.next() ? rows.bytes(0) : "");
    }();
    changes.replace(changes.find("pcie_replays"), 12, "newer_signal");
    changes.replace(changes.find("power_capped_time"), 17, "pcie_fatal_errors");
    database.run("UPDATE chunks SET changes = ? WHERE id = ?", Blob{changes}, chunk);
  }
  History(path).replay(past, start + 660, 0);
  EXPECT_EQ(newest(past.gpus[0])["pcie_replays"].state, State::not_seen);
  EXPECT_EQ(newest(past.gpus[0])["pcie_fatal_errors"].value, 1.234);
}

TEST_F(StoredHistory, ReadersSurviveAnyDamageToAnOpenBlock) {
  Database database(path, Database::Mode::write);
  database.run_script(R"(PRAGMA synchronous = OFF; CREATE TABLE sound AS SELECT * FROM chunks
                         WHERE block = (SELECT max(id) FROM blocks))");
  for (int round = 0; round < 40; ++round) {
    // Half of the rounds aim at the end, where the devices and the frames are.
    database.run(R"(REPLACE INTO chunks SELECT id, block,
                      CAST(substr(changes, 1, place) || ?2 || substr(changes, place + 2) AS BLOB), residuals
                    FROM (SELECT *, length(changes) - ?1 % length(changes) AS place FROM sound))",
                 static_cast<int64_t>(random() % (round % 2 == 0 ? 100 : 5000)),
                 Blob{std::string(1 + random() % 4, static_cast<char>(random()))});
    EXPECT_GE(counted().size(), 15);
    History(path).replay(past, start + 660, 0);
  }
}

TEST_F(StoredHistory, LeavesALaterFormatUntouched) {
  edit("PRAGMA user_version = 2");
  const std::string before = contents(path);
  EXPECT_THAT([&] { Recorder(path, {}); }, testing::ThrowsMessage<Error>(HasSubstr("format 2")));
  EXPECT_THROW(History{path}, Error);
  EXPECT_TRUE(contents(path) == before);
  EXPECT_THAT(damaged_files(), IsEmpty());
}

TEST_F(Store, FilesArePrivateAndReadersMakeNone) {
  EXPECT_THROW(History{path}, Error);
  EXPECT_TRUE(fs::is_empty(folder.path("")));
  for (int life = 0; life < 2; ++life) {
    const Recorder recorder(path, {});
    for (const auto& file : fs::directory_iterator(folder.path(""))) {
      EXPECT_EQ(file.status().permissions(), fs::perms::owner_read | fs::perms::owner_write) << file;
      fs::permissions(file, fs::perms::others_read, fs::perm_options::add);
    }
  }
}

}  // namespace
}  // namespace gpuvet::store
