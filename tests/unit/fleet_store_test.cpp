// FleetContract runs on SQLite, and also on the ClickHouse that TEST_CLICKHOUSE names: "http://HOST:PORT", and
// TEST_CLUSTER if it has one. tests/services/clickhouse.sh starts such servers.

#include <gmock/gmock.h>

#include <csignal>
#include <random>

#include "http/http.hpp"
#include "os/temporary.hpp"
#include "os/time.hpp"
#include "store/depot.hpp"
#include "support/histories.hpp"

namespace gpuvet::store {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::Pair;
using testing::SizeIs;
using testing::ThrowsMessage;

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

bool soon(const std::function<bool()>& holds) {
  for (const double deadline = os::now() + 60; os::now() < deadline; os::sleep_until(os::now() + 0.05)) {
    if (holds()) return true;
  }
  return false;
}

std::string scene_text(int second) { return fmt::format("{:-<2000} at {}", "a scene", second); }

std::string batch_of(const std::vector<Record>& records) {
  std::string bytes, batch;
  for (const Record& record : records) put_record(bytes, record);
  put_batch(batch, bytes);
  return batch;
}

class Fleet : public testing::Test {
 protected:
  void open() {
    hub.reset();
    hub.emplace(options);
  }

  // GPU 0 counts a PCIe replay a second, from `base`. There is a scene each 5 minutes, and `each_frame` after a frame.
  void count(auto& sink, int from, int to, const std::function<void()>& each_frame, double wall_offset = 0,
             double base = 0) {
    for (int second = from; second <= to; second += 5) {
      const Instant now{at(second).wall + wall_offset, at(second).steady};
      if (second % 300 == 0) sink.add_scene(scene_text(second), now);
      if (noisy) {
        for (Reading& reading : newest(node.gpus[0]).readings) reading = static_cast<double>(random() >> 32);
      }
      newest(node.gpus[0])["pcie_replays"] = base + second;
      sink.add_samples(node, now);
      if (second % 10 == 0) each_frame();
    }
  }

  void spool(Outbox& outbox, int from, int to) {
    count(outbox, from, to, [&] { outbox.next(0); });
  }

  Parcel parcel_of(int from, int to, double wall_offset = 0, double base = 0) {
    Parcel parcel{.stream = "s", .first = sent + 1, .oldest = sent + 1};
    count(
        batcher, from, to,
        [&] {
          parcel.bytes += batcher.take();
          ++parcel.count;
        },
        wall_offset, base);
    sent += parcel.count;
    return parcel;
  }

  Parcel parcel_of(std::string batch) {
    ++sent;
    return {"s", sent, 1, std::move(batch), sent};
  }

  Parcel parcel_of(std::vector<Entry> entries) {
    batcher.add_entries(std::move(entries));
    return parcel_of(batcher.take());
  }

  Progress progress(const std::string& name = "a") { return hub->receive(name, {.stream = "s"}); }

  void drain(Outbox& outbox) {
    do {
      outbox.advance(hub->receive("a", outbox.next(20'000)));
    } while (outbox.behind());
  }

  // In seconds from the start.
  Points counted(const std::string& name = "a", double step = 0) const {
    const auto series = hub->series(name, {.signal = "pcie_replays", .device = "0", .to = for_ever, .step = step});
    Points points = series.empty() ? Points() : series.front().points;
    for (auto& [time, value] : points) time -= start;
    return points;
  }

  static Points every_frame(int from, int to) {
    Points points;
    for (int second = from; second <= to; second += 10) points.emplace_back(second, second);
    return points;
  }

  std::vector<std::string> titles(const std::string& name = "a", double from = 0, double to = for_ever,
                                  size_t most = 1000) const {
    std::vector<std::string> found;
    for (const NodeEntry& each : hub->entries(name, from, to, most)) found.push_back(each.entry.title);
    return found;
  }

  int files_named(std::string_view part) const {
    return static_cast<int>(std::ranges::count_if(fs::directory_iterator(folder.path("")), [&](const auto& file) {
      return contains(file.path().string(), part) && !file.path().string().ends_with("-wal");
    }));
  }

  os::TemporaryFolder folder;
  FleetOptions options{.file = folder.path("fleet.db"), .site = "here"};
  std::string outbox_path = folder.path("outbox.db");
  std::optional<FleetHistory> hub;
  Node node = node_with(1, 1, 1, 1), past = node;
  Batcher batcher{10};
  uint64_t sent = 0;
  bool noisy = false;
  std::mt19937_64 random{1};  // NOLINT(bugprone-random-generator-seed): every run gets the same noise
};

// Each test is a site of its own.
class FleetContract : public Fleet, public testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override {
    options.site = http::new_token();
    if (GetParam() == "ClickHouse") {
      const std::string cluster = variable("TEST_CLUSTER");
      options.clickhouse = variable("TEST_CLICKHOUSE") + "/contract" + (cluster.empty() ? "" : "?cluster=" + cluster);
    }
    open();
    ASSERT_EQ(hub->status().error, "");
  }
};

std::vector<std::string> stores() {
  if (variable("TEST_CLICKHOUSE").empty()) return {"SQLite"};
  return {"SQLite", "ClickHouse"};
}

INSTANTIATE_TEST_SUITE_P(Stores, FleetContract, testing::ValuesIn(stores()),
                         [](const auto& each) { return each.param; });

TEST_P(FleetContract, AnswersWithWhatWasJustReceived) {
  EXPECT_EQ(hub->receive("a", parcel_of(0, 4000)).received, 401);
  EXPECT_EQ(counted(), every_frame(0, 4000));
  EXPECT_EQ(progress().stored, 401);
  EXPECT_THAT(counted("a", 600), SizeIs(7));
  EXPECT_THAT(counted("b"), IsEmpty());

  for (const int second : {0, 300, 3300, 3600, 3900}) {
    const Scene scene = hub->scene_at("a", start + second + 299).value();
    EXPECT_EQ(scene.time, start + second);
    EXPECT_EQ(scene.text, scene_text(second));
  }
  EXPECT_FALSE(hub->scene_at("a", start - 1));
  EXPECT_EQ(hub->scene_at("a", for_ever).value().text, scene_text(3900));

  // Two frames, for a rate, however short the span.
  EXPECT_EQ(hub->replay("a", past, start + 4025, 1), start + 4000);
  EXPECT_THAT(past.gpus[0].signals.samples, SizeIs(2));
  EXPECT_EQ(newest(past.gpus[0])["pcie_replays"].value, 4000);
  EXPECT_FALSE(hub->replay("a", past, start + 5000, 60));
}

TEST_P(FleetContract, StoresNothingTwiceAndWaitsForWhatIsMissing) {
  const Parcel first = parcel_of(0, 100);
  Parcel second = parcel_of(105, 200);
  second.oldest = 1;
  EXPECT_EQ(hub->receive("a", second).received, 0);
  EXPECT_EQ(hub->receive("a", first).received, 11);
  EXPECT_EQ(hub->receive("a", first).received, 11);
  open();
  EXPECT_EQ(counted(), every_frame(0, 100));
  EXPECT_EQ(hub->receive("a", second).received, 0);
  hub->receive("a", first);
  EXPECT_EQ(hub->receive("a", second).received, 21);
  EXPECT_EQ(counted(), every_frame(0, 200));

  // The agent has lost some, so the rest of their block is of no use.
  parcel_of(205, 250);
  EXPECT_EQ(hub->receive("a", parcel_of(255, 400)).received, 41);
  Points expected = every_frame(0, 200);
  std::ranges::copy(every_frame(290, 400), std::back_inserter(expected));
  EXPECT_EQ(counted(), expected);
}

TEST_P(FleetContract, ReplacesEntriesAndKeepsNamesAsData) {
  const std::string odd("b'\\`\"; --\0\n\xff", 12);
  hub->receive("a", parcel_of({finding(1, "first", start + 1), finding(2, "second", start + 2)}));
  hub->receive(odd, parcel_of({finding(1, "'); odd", start + 3)}));
  EXPECT_THAT(titles(""), ElementsAre("first", "second", "'); odd"));
  hub->receive("a", parcel_of({finding(1, "again", start + 4)}));
  EXPECT_THAT(titles(), ElementsAre("second", "again"));
  EXPECT_THAT(titles("a", 0, start + 2), ElementsAre("second"));
  EXPECT_THAT(titles("", 0, for_ever, 2), ElementsAre("'); odd", "again"));
  EXPECT_EQ(hub->entries(odd, -INFINITY, INFINITY, SIZE_MAX).at(0).node, odd);
}

TEST_P(FleetContract, KeepsManyNodesApart) {
  const Parcel parcel = parcel_of(0, 20), entries = parcel_of({finding(1, "one")});
  for (int index = 0; index < 20; ++index) {
    hub->receive(fmt::format("node-{}", index), parcel);
    hub->receive(fmt::format("node-{}", index), entries);
  }
  EXPECT_THAT(titles(""), SizeIs(20));
  for (const char* name : {"node-0", "node-1", "node-2", "node-19"}) EXPECT_EQ(counted(name), every_frame(0, 20));
}

TEST_P(FleetContract, LetsTheLaterStretchWinAfterTheClockSteps) {
  hub->receive("a", parcel_of(0, 400));
  hub->receive("a", parcel_of(405, 500, -300, 1000));
  EXPECT_EQ(hub->replay("a", past, start + 200, 60), start + 200);
  EXPECT_EQ(newest(past.gpus[0])["pcie_replays"].value, 1500);
  EXPECT_EQ(hub->scene_at("a", start + 200).value().text, scene_text(300));
  EXPECT_EQ(hub->scene_at("a", start + 50).value().text, scene_text(0));
}

TEST_P(FleetContract, SkipsRecordsThatMakeNoSense) {
  hub->receive("a", parcel_of(0, 100));
  hub->receive("a", parcel_of({finding(1, "sound")}));
  const Millis later = to_millis(start + 200), far = Millis{1} << 60;
  const std::string junk = compress("junk");
  hub->receive("a", parcel_of(batch_of({{RecordKind::fine, later, far, 0, far, far, junk},
                                        {RecordKind::coarse, -far, -far, 0, far, -far, junk},
                                        {RecordKind::scene, later, far, 1, later, 0, junk},
                                        {RecordKind::entry, 2, 0, 0, later, 0, junk}})));
  EXPECT_EQ(counted(), every_frame(0, 100));
  EXPECT_THAT(titles(), ElementsAre("sound"));
  EXPECT_EQ(hub->scene_at("a", start + 300).value().text, scene_text(0));
  EXPECT_FALSE(hub->replay("a", past, start + 300, 60));
}

TEST_P(FleetContract, CoarsensByTimeOfReceiptAndOnlyItsOwnSite) {
  FleetOptions others = options;
  others.file = folder.path("other.db");
  others.site += "'s neighbour";
  FleetHistory neighbour(others);
  options.retention.fine = 0.5;
  open();
  const Parcel parcel = parcel_of(0, 900);
  neighbour.receive("a", parcel);
  hub->receive("a", parcel);
  hub->receive("a", parcel_of({finding(1, "long ago", 5), finding(2, "far ahead", 9e11)}));
  const SeriesQuery all{.signal = "pcie_replays", .to = for_ever};
  ASSERT_THAT(neighbour.series("a", all), SizeIs(1));

  ASSERT_TRUE(soon([&] { return counted().size() < 10; }));
  EXPECT_THAT(counted(), testing::IsSupersetOf({Pair(0, 0), Pair(600, 600), Pair(900, 900)}));
  EXPECT_EQ(hub->replay("a", past, start + 700, 60), start + 600);
  EXPECT_EQ(hub->scene_at("a", start + 700).value().text, scene_text(600));
  EXPECT_THAT(titles(), SizeIs(2));
  EXPECT_THAT(neighbour.series("a", all).at(0).points, SizeIs(91));
  EXPECT_THAT(neighbour.entries("", 0, for_ever, 10), IsEmpty());
}

TEST_P(FleetContract, GivesUpFineSamplesFirstAtItsCap) {
  noisy = true;
  hub->receive("a", parcel_of({finding(1, "kept")}));
  hub->receive("a", parcel_of(0, 15'000));
  ASSERT_THAT(counted(), SizeIs(1501));
  options.retention.bytes = 400'000;
  open();
  ASSERT_TRUE(soon([&] { return counted().size() < 1000; }));
  EXPECT_THAT(counted().front(), Pair(0, 0));
  EXPECT_THAT(titles(), ElementsAre("kept"));
}

TEST_P(FleetContract, KeepsWhatItAcknowledgedThroughAKill) {
  hub.reset();
  const Parcel parcel = parcel_of(0, 100);
  EXPECT_EQ(in_child([&] {
              open();
              hub->receive("a", parcel);
              titles();
              if (progress().stored == parcel.count) ::raise(SIGKILL);
            }),
            SIGKILL);
  open();
  EXPECT_EQ(counted(), every_frame(0, 100));
}

TEST_P(FleetContract, ReadsFormat1) {
  // A hub's file is read in place, or moved over. An outbox's batches then pass through the hub.
  hub.reset();
  for (const char* suffix : {"", "-wal", "-shm"}) fs::remove(options.file + suffix);
  for (const auto& [path, name] : {std::pair{options.file, "fleet"}, {outbox_path, "outbox"}}) {
    std::ofstream{path}.close();
    Database(path, Database::Mode::write)
        .run_script(contents(fmt::format(SOURCE_FOLDER "/tests/stored/{}-format-1.sql", name)));
  }
  open();
  Outbox outbox(outbox_path, 10, 1e6);
  drain(outbox);
  ASSERT_TRUE(soon([&] { return options.clickhouse.empty() || files_named(".moved-") == 1; }));
  for (const char* name : {"stored", "a"}) {
    EXPECT_EQ(counted(name), every_frame(280, 310));
    EXPECT_EQ(hub->scene_at(name, start + 310).value().text, scene_text(300));
    EXPECT_THAT(titles(name), ElementsAre("stored"));
  }
}

// The figures of docs/hub-storage.md. It takes its scenes from the agent's history that TEST_HISTORY names.
TEST_P(FleetContract, DISABLED_Costs) {
  constexpr int nodes = 1000, seconds = 3600, in_one_write = 200;
  const auto cpu = [] { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; };
  std::vector<std::string> scenes, batches;
  Database history(variable("TEST_HISTORY"), Database::Mode::read);
  for (Rows rows = history.query("SELECT text FROM scenes"); rows.next();) scenes.push_back(decompress(rows.bytes(0)));
  past = node = node_with(8, 18, 50, 11);
  Outbox outbox(outbox_path, 10, 1e8);
  double agent = 0;
  for (int second = 0; second < seconds; ++second) {
    work_for_a_second(node, random);
    agent -= cpu();
    if (second % 300 == 0) outbox.add_scene(scenes.at(static_cast<size_t>(second / 300) % scenes.size()), at(second));
    outbox.add_samples(node, at(second));
    if (second % 10 == 0) {
      const Parcel parcel = outbox.next(1 << 20);
      outbox.advance({parcel.stream, parcel.first, parcel.first - 1});
      batches.push_back(parcel.bytes);
    }
    agent += cpu();
  }
  std::array<size_t, 4> bytes{};
  for (const std::string& batch : batches) {
    Cursor cursor(batch);
    each_record(read_batch(cursor), [&](const Record& record) {
      bytes.at(static_cast<size_t>(record.kind)) += record.packed.size() * (86400 / seconds);
    });
  }
  fmt::print("agent {:.0f} us a second; bytes a day: fine {}, coarse {}, scenes {} (of {} each)\n",
             agent / seconds * 1e6, bytes[0], bytes[1], bytes[2], scenes[0].size());

  const auto send_all = [&](const char* what) {
    const double began = cpu();
    for (std::string batch : batches) {
      const Parcel parcel = parcel_of(std::move(batch));
      for (int index = 0; index < nodes; ++index) {
        const std::string name = fmt::format("gpu-node-{}{}", index * 7919 % nodes, what);
        hub->receive(name, parcel);
        if ((index + 1) % in_one_write == 0 && options.clickhouse.empty()) hub->scene_at(name, 0);
      }
      titles("", 0, 0);
    }
    fmt::print("hub {:.0f} us a batch{}\n", (cpu() - began) / nodes / static_cast<double>(batches.size()) * 1e6, what);
  };
  const auto stored = [&] {
    const auto depot = options.clickhouse.empty() ? sqlite_depot(options.file) : clickhouse_depot(options);
    depot->open();
    return depot->bytes();
  };
  const auto time = [](const char* what, const std::function<void()>& query) {
    double least = INFINITY;
    for (int round = 0; round < 10; ++round) {
      const double began = os::now();
      query();
      least = std::min(least, os::now() - began);
    }
    fmt::print("{} {:.1f} ms\n", what, least * 1000);
  };
  send_all("");
  const int64_t full = stored();
  fmt::print("stored {} bytes a node and day\n", full / nodes * (86400 / seconds));
  time("scene", [&] { EXPECT_TRUE(hub->scene_at("gpu-node-7", start + seconds)); });
  time("replay", [&] { EXPECT_TRUE(hub->replay("gpu-node-7", past, start + seconds, 90)); });
  time("series of an hour", [&] { hub->series("gpu-node-7", {.signal = "power", .to = for_ever}); });

  options.retention.bytes = static_cast<double>(full);
  open();
  if (options.clickhouse.empty()) send_all(", at the cap");
}

TEST_F(Fleet, RefusesParcelsThatNoAgentWouldSend) {
  open();
  const Parcel sound = parcel_of(0, 10);
  const std::string bomb = compress(std::string(most_record_bytes + 1, 'x'));
  for (const Parcel& bad :
       {Parcel{"s", 1, 3, sound.bytes}, Parcel{"s", 1, 1, sound.bytes}, Parcel{"s", 0, 2, sound.bytes},
        Parcel{"s", UINT64_MAX, 2, sound.bytes}, Parcel{"s", 1, UINT64_MAX, sound.bytes},
        Parcel{"s", 1, 2, sound.bytes.substr(0, sound.bytes.size() - 1)},
        Parcel{"s", 1, 2, '\2' + sound.bytes.substr(1)}, Parcel{std::string(100, 's'), 1, 2, sound.bytes},
        Parcel{"s", 1, 1, batch_of({{.packed = bomb}})}, Parcel{"s", 1, 1, batch_of({{.packed = "not compressed"}})},
        Parcel{"s", 1, 1, batch_of({{.time = INT64_MAX, .packed = compress("")}})}}) {
    EXPECT_THROW(hub->receive("a", bad), BadParcel);
  }
  EXPECT_EQ(hub->receive("a", sound).received, 2);
}

TEST_F(Fleet, AcknowledgesNothingAndTakesOnlySoMuchWhileItsStoreIsDown) {
  options.file = folder.path("later/fleet.db");
  open();
  noisy = true;
  const Parcel parcel = parcel_of(0, 0);
  Parcel flood{"s", 1, 4000};
  for (uint64_t copy = 0; copy < flood.count; ++copy) flood.bytes += parcel.bytes;
  EXPECT_LT(hub->receive("flood", flood).received, flood.count);
  EXPECT_EQ(hub->receive("a", parcel).received, 1);
  EXPECT_THROW(counted(), Error);
  EXPECT_EQ(progress().stored, 0);
  EXPECT_FALSE(hub->status().ok);

  fs::create_directory(folder.path("later"));
  ASSERT_TRUE(soon([&] { return progress().stored == 1 && hub->status().ok; }));
  EXPECT_EQ(counted(), every_frame(0, 0));
}

TEST_F(Fleet, SetsADamagedFileAsideAndRefusesALaterFormat) {
  std::ofstream(options.file) << std::string(9000, 'x');
  open();
  ASSERT_TRUE(soon([&] { return hub->status().ok; }));
  EXPECT_EQ(files_named(".damaged-"), 1);
  hub.reset();
  Database(options.file, Database::Mode::write).run_script("PRAGMA user_version = 2");
  EXPECT_THAT([&] { open(); }, ThrowsMessage<Error>(HasSubstr("format 2")));
  EXPECT_THAT([&] { Outbox(options.file, 10, 1e6); }, ThrowsMessage<Error>(HasSubstr("format 2")));
  EXPECT_THAT([&] { Ledger{options.file}; }, ThrowsMessage<Error>(HasSubstr("format 2")));
}

TEST_F(Fleet, AMoveGoesOnWhereItStopped) {
  std::vector<NodeRecord> records;
  for (int64_t block = 0; block < 10; ++block) {
    records.push_back({"a", {.block = block, .packed = std::string(1 << 20, 'x')}});
  }
  auto depot = sqlite_depot(options.file);
  depot->open();
  depot->insert(records, false);
  std::vector<size_t> parts;
  for (bool more = true; more && parts.size() < 5;) {
    depot = sqlite_depot(folder.path(fmt::format("part-{}.db", parts.size())));
    depot->open();
    more = move_part(options.file, *depot, 0);
    parts.push_back(depot->select({"a", RecordKind::fine, 0, 9, false}).size());
  }
  EXPECT_THAT(parts, ElementsAre(8, 2, 0));
  EXPECT_EQ(files_named(".moved-"), 1);
}

TEST_F(Fleet, NeverRepeatsCredentials) {
  const http::Server server({.address = "127.0.0.1:0"}, [](const http::Request&) {
    return http::Response{.status = 403, .body = "wrong password hunter2 for ana"};
  });
  const std::string url = "http://ana:hunter2@" + server.url().substr(7);
  for (const char* bad : {"/a`b", "/db?password=hunter2", "/db?cluster=", "/ "}) {
    options.clickhouse = url + bad;
    EXPECT_THAT([&] { open(); }, ThrowsMessage<Error>(Not(HasSubstr("hunter2"))));
  }
  options.clickhouse = url;
  open();
  EXPECT_THAT(hub->status().error, testing::EndsWith("403: wrong password *** for ***"));
}

// tests/services/clickhouse.sh stops a shard when the file "stop" appears, and starts it again at "start".
TEST_F(Fleet, OutlastsAnOutageOfAShardAndFinishesItsMove) {
  if (variable("TEST_OUTAGE").empty()) GTEST_SKIP() << "it needs servers";
  const auto ask = [](const std::string& name) {
    std::ofstream{name}.close();
    ASSERT_TRUE(soon([&] { return !fs::exists(name); }));
  };
  open();
  hub->receive("a", parcel_of(0, 100));
  hub->receive("a", parcel_of({finding(1, "old"), finding(2, "moved")}));
  hub.reset();
  FleetOptions direct{.clickhouse = variable("TEST_CLICKHOUSE") + "/outage?cluster=" + variable("TEST_CLUSTER")};
  FleetHistory running(direct);

  ask("stop");
  options.clickhouse = direct.clickhouse;
  open();
  const Parcel parcel = parcel_of(105, 200);
  hub->receive("a", parcel);
  hub->receive("a", parcel_of({finding(1, "new")}));
  for (int index = 0; index < 20; ++index) running.receive(std::to_string(index), parcel);
  EXPECT_THROW(counted(), Error);
  EXPECT_THROW(running.entries("", 0, for_ever, 1), Error);
  EXPECT_EQ(running.receive("0", {.stream = "s"}).stored, 0);
  EXPECT_EQ(files_named(".moved-"), 0);

  ask("start");
  ASSERT_TRUE(soon([&] { return progress().stored == sent && files_named(".moved-") == 1 && running.status().ok; }));
  EXPECT_EQ(running.receive("0", {.stream = "s"}).stored, sent - 1);
  EXPECT_EQ(counted(), every_frame(0, 200));
  EXPECT_THAT(titles(), ElementsAre("new", "moved"));
  EXPECT_FALSE(fs::exists(options.file));
}

TEST_F(Fleet, OutboxResendsWhatIsNotStoredAndThenDropsIt) {
  open();
  Outbox outbox(outbox_path, 10, 1e7);
  EXPECT_EQ(fs::status(outbox_path).permissions(), fs::perms::owner_read | fs::perms::owner_write);
  spool(outbox, 0, 100);
  const Parcel all = outbox.next(1 << 20);
  EXPECT_EQ(all.count, 11);
  EXPECT_FALSE(outbox.behind());
  EXPECT_EQ(outbox.next(0).count, 1);
  EXPECT_TRUE(outbox.behind());

  outbox.advance({"another", 11, 11});
  outbox.advance({all.stream, 11, 0});
  EXPECT_EQ(outbox.next(1 << 20).count, 0);
  outbox.advance(hub->receive("a", outbox.next(1 << 20)));
  EXPECT_EQ(outbox.next(1 << 20).bytes, all.bytes);
  drain(outbox);
  EXPECT_EQ(counted(), every_frame(0, 100));
  drain(outbox);
  EXPECT_EQ(outbox.next(0).oldest, 12);

  // A hub with a new store soon has a scene and samples again.
  options.file = folder.path("new.db");
  open();
  drain(outbox);
  spool(outbox, 105, 120);
  drain(outbox);
  EXPECT_EQ(counted(), every_frame(110, 120));
  EXPECT_EQ(hub->scene_at("a", start + 120).value().text, scene_text(0));
}

TEST_F(Fleet, OutboxSurvivesAKill) {
  EXPECT_EQ(in_child([&] {
              Outbox outbox(outbox_path, 10, 1e7);
              outbox.add_entries({finding(1, "before")});
              spool(outbox, 0, 100);
              ::raise(SIGKILL);
            }),
            SIGKILL);
  open();
  Outbox outbox(outbox_path, 10, 1e7);
  spool(outbox, 110, 200);
  drain(outbox);
  EXPECT_EQ(counted(), every_frame(0, 200));
  EXPECT_THAT(titles(), ElementsAre("before"));
}

TEST_F(Fleet, OutboxGivesUpFineSamplesFirst) {
  open();
  noisy = true;
  Outbox outbox(outbox_path, 10, 250'000);
  outbox.add_entries({finding(1, "first")});
  spool(outbox, 0, 9000);
  EXPECT_LT(Database(outbox_path, Database::Mode::read).used_bytes(), 250'001);
  drain(outbox);
  const Points points = counted();
  EXPECT_THAT(points.at(1), Pair(290, 290));
  EXPECT_THAT(points, testing::IsSupersetOf(every_frame(8700, 9000)));
  EXPECT_THAT(titles(), ElementsAre("first"));
}

TEST_F(Fleet, OutboxGoesOnThroughAFullDisk) {
  EXPECT_EQ(in_child([&] {
              std::signal(SIGXFSZ, SIG_IGN);
              Outbox outbox(outbox_path, 10, 1e7);
              spool(outbox, 0, 50);
              limit_file_size(1);
              spool(outbox, 55, 100);
              EXPECT_THAT(outbox.status().error, HasSubstr("full"));
              EXPECT_EQ(outbox.next(1 << 20).count, 11);
              limit_file_size(RLIM_INFINITY);
              outbox.next(0);
              EXPECT_TRUE(outbox.status().ok);
            }),
            0);
  open();
  Outbox outbox(outbox_path, 10, 1e7);
  drain(outbox);
  EXPECT_EQ(counted(), every_frame(0, 100));
}

TEST_F(Fleet, OutboxGoesOnAfterDamage) {
  open();
  std::ofstream(outbox_path) << std::string(9000, 'x');
  Outbox outbox(outbox_path, 10, 1e7);
  EXPECT_EQ(files_named(".damaged-"), 1);
  spool(outbox, 0, 30);
  Database(outbox_path, Database::Mode::write).run_script("UPDATE fine SET records = 'junk' WHERE id = 3");
  drain(outbox);
  spool(outbox, 35, 50);
  drain(outbox);
  EXPECT_THAT(counted(), ElementsAre(Pair(0, 0), Pair(10, 10), Pair(40, 40), Pair(50, 50)));
}

TEST_F(Fleet, LedgerKeepsItsTablesThroughAKill) {
  const std::string path = folder.path("ledger.db"), binary("\0\xff", 2);
  EXPECT_EQ(in_child([&] {
              Ledger ledger(path);
              ledger.write("tokens", {{"a", "1"}, {"b", "2"}, {binary, binary}}, true);
              ledger.write("acks", {{"a", "3"}}, false);
              ledger.write("tokens", {{"a", ""}, {"b", "4"}}, false);
              ::raise(SIGKILL);
            }),
            SIGKILL);
  const Ledger ledger(path);
  EXPECT_THAT(ledger.all("tokens"), ElementsAre(Pair(binary, binary), Pair("b", "4")));
  EXPECT_THAT(ledger.all("acks"), ElementsAre(Pair("a", "3")));
  EXPECT_THAT(ledger.all("none"), IsEmpty());
  EXPECT_EQ(fs::status(path).permissions(), fs::perms::owner_read | fs::perms::owner_write);
}

TEST_F(Fleet, LedgerReadsFormat1) {
  const std::string path = folder.path("ledger.db");
  std::ofstream{path}.close();
  Database(path, Database::Mode::write).run_script(contents(SOURCE_FOLDER "/tests/stored/ledger-format-1.sql"));
  EXPECT_THAT(Ledger(path).all("tokens"), ElementsAre(Pair("name", "text")));
}

}  // namespace
}  // namespace gpuvet::store
