#include "notify/notify.hpp"

#include <gmock/gmock.h>

#include <bit>
#include <boost/json/parse.hpp>
#include <condition_variable>
#include <mutex>
#include <protozero/pbf_reader.hpp>
#include <thread>

#include "support/watched_node.hpp"

namespace gpuvet::notify {
namespace {

namespace json = boost::json;
using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::Pair;

// A receiver, which keeps what it is sent and what the sink asks to have remembered.
struct Receiving : testing::Test {
  ~Receiving() override { hold(false); }

  Receiver receiver(const std::string& target = "") const {
    return {http::Url::parse(server.url() + target), {{"X-Key", "k"}}};
  }

  Remember remember() {
    return [this](const std::vector<Alert>& alerts) { change([&] { remembered.push_back(alerts); }); };
  }

  // While held, a request gets no answer.
  void hold(bool on) {
    change([&] { held = on; });
  }

  void wait_until(const std::function<bool()>& done) {
    std::unique_lock lock(mutex);
    if (!changed.wait_for(lock, std::chrono::seconds(60), done)) throw std::runtime_error("nothing arrived");
  }

  http::Request request(size_t place) {
    wait_until([&] { return requests.size() > place; });
    const std::lock_guard lock(mutex);
    return requests[place];
  }

  void change(const std::function<void()>& edit) {
    const std::lock_guard lock(mutex);
    edit();
    changed.notify_all();
  }

  http::Response answer(const http::Request& request) {
    std::unique_lock lock(mutex);
    const size_t place = requests.size();
    requests.push_back(request);
    changed.notify_all();
    changed.wait(lock, [&] { return !held; });
    return place < replies.size() ? replies[place] : http::Response();
  }

  std::mutex mutex;
  std::condition_variable changed;
  bool held = false;
  std::vector<http::Response> replies;  // to the first requests; later ones get 200
  std::vector<http::Request> requests;
  std::vector<std::vector<Alert>> remembered;
  http::Server server{{.address = "127.0.0.1:0"}, [this](const http::Request& request) { return answer(request); }};
};

Alert alert(const std::string& id, Severity severity = Severity::warning) {
  return {.id = id,
          .node = "gpu-014",
          .rule = "nvlink.errors",
          .severity = severity,
          .title = "GPU 2 takes errors.",
          .subjects = {"GPU 2"},
          .evidence = {"link 1", "link 2"},
          .follows = {"It is slow."},
          .jobs = {"Slurm job 7"},
          .fix = {{"Drain it."}, {"drain && reset > log"}, "Ends jobs.", "gpuvet check"},
          .started = 1700000000};
}

std::string text_at(const json::value& value, std::string_view pointer) {
  return std::string(value.at_pointer(pointer).as_string());
}

struct Webhook : Receiving {
  std::unique_ptr<AlertSink> start(std::vector<Alert> told = {}) {
    return webhook(receiver("/hook/secret?a=b"), std::move(told), remember());
  }

  std::vector<std::string> heard() {
    const std::lock_guard lock(mutex);
    std::vector<std::string> messages;
    for (const http::Request& each : requests) {
      const json::value body = json::parse(each.body);
      messages.push_back(text_at(body, "/id") + " " + text_at(body, "/status"));
    }
    return messages;
  }
};

TEST_F(Webhook, BodyIsAnApi) {
  const auto sink = start();
  EXPECT_TRUE(sink->status().ok);
  EXPECT_EQ(sink->status().name, "webhook");
  sink->update({alert("a")});
  EXPECT_EQ(request(0).path, "/hook/secret");
  EXPECT_THAT(request(0).headers,
              AllOf(Contains(Pair("x-key", "k")), Contains(Pair("content-type", "application/json"))));
  json::object body = json::parse(request(0).body).as_object();
  EXPECT_EQ(body.erase("time"), 1);
  EXPECT_EQ(json::value(body), json::parse(R"({
    "schema": 1, "status": "firing", "id": "a", "node": "gpu-014", "rule": "nvlink.errors", "layer": "hardware",
    "severity": "warning", "page": false, "started": "2023-11-14T22:13:20Z", "title": "GPU 2 takes errors.",
    "subjects": ["GPU 2"], "evidence": ["link 1", "link 2"], "follows": ["It is slow."], "jobs": ["Slurm job 7"],
    "fix": {"steps": ["Drain it."], "commands": ["drain && reset > log"], "disruption": "Ends jobs.",
            "verify": "gpuvet check"},
    "text": "Warning on gpu-014: GPU 2 takes errors.\nJobs: Slurm job 7\n- Drain it.\n```\ndrain && reset > log\n```\n)"
                                           R"(Disruption: Ends jobs.\nVerify: gpuvet check"})"));
}

TEST_F(Webhook, UsersTextStaysText) {
  Alert odd = alert("a");
  odd.title = "<!channel> @here [x](http://example.invalid) `\n\xff";
  const auto sink = start();
  sink->update({odd});
  const json::value body = json::parse(request(0).body);
  EXPECT_EQ(text_at(body, "/title"), "<!channel> @here [x](http://example.invalid) ` ?");
  for (const char* markup : {"<", "@here", "](", "://", "` "}) {
    EXPECT_THAT(text_at(body, "/text"), Not(HasSubstr(markup)));
  }
}

TEST_F(Webhook, TellsOfEachChangeOnceAndInOrderThroughAnOutage) {
  replies = {{.status = 503}};
  const auto sink = start();
  Alert reworded = alert("a");
  reworded.title = "Other words.";
  for (const Alert& each : {alert("a"), reworded, alert("a", Severity::critical), alert("a", Severity::critical)}) {
    sink->update({each});
  }
  sink->update({});
  wait_until([&] { return remembered.size() == 3; });
  EXPECT_THAT(heard(), ElementsAre("a firing", "a firing", "a escalated", "a resolved"));
  EXPECT_EQ(remembered[1].at(0).severity, Severity::critical);
  EXPECT_TRUE(remembered[2].empty());
  EXPECT_TRUE(sink->status().ok && sink->status().age);
}

TEST_F(Webhook, ARefusalBlocksNothingAndShowsNoSecret) {
  replies = {{.status = 400}};
  const auto sink = start();
  sink->update({alert("a")});
  wait_until([&] { return remembered.size() == 1; });
  EXPECT_FALSE(sink->status().ok);
  EXPECT_THAT(sink->status().error, AllOf(HasSubstr("400"), Not(HasSubstr("secret"))));
  sink->update({alert("a"), alert("b")});
  wait_until([&] { return remembered.size() == 2; });
  EXPECT_THAT(heard(), ElementsAre("a firing", "b firing"));
  EXPECT_EQ(remembered[1].size(), 1);
}

TEST_F(Webhook, ARestartRepeatsNothingAndResolvesWhatEnded) {
  const auto sink = start({alert("a"), alert("b")});
  sink->update({alert("a"), alert("c")});
  request(1);
  EXPECT_THAT(heard(), ElementsAre("b resolved", "c firing"));
}

TEST_F(Webhook, AFullQueueDropsOnlyWholeIncidents) {
  hold(true);
  const auto sink = start({alert("old")});
  sink->update({alert("first"), alert("old")});
  for (int i = 0; i < 200; ++i) sink->update({alert("first"), alert("lasting"), alert(std::to_string(i))});
  hold(false);
  wait_until([&] { return !requests.empty() && contains(requests.back().body, R"("id":"199")"); });
  const std::vector<std::string> messages = heard();
  EXPECT_LE(messages.size(), 256);
  EXPECT_THAT(messages, testing::IsSupersetOf({"first firing", "old resolved", "lasting firing", "198 firing"}));
  for (int i = 0; i < 199; ++i) {
    EXPECT_EQ(has(messages, fmt::format("{} firing", i)), has(messages, fmt::format("{} resolved", i))) << i;
  }
}

TEST_F(Webhook, DestructionTriesOnceMore) {
  replies = {{.status = 429, .headers = {{"Retry-After", "200"}}}};
  auto sink = start();
  sink->update({alert("a")});
  while (sink->status().ok) std::this_thread::yield();
  sink.reset();
  request(1);
  EXPECT_THAT(heard(), ElementsAre("a firing", "a firing"));
}

TEST_F(Webhook, DestructionLeavesAHungReceiverBehind) {
  hold(true);
  const auto owner = std::make_shared<int>();
  auto sink = webhook(receiver(), {}, [this, owner](const auto& alerts) { remember()(alerts); });
  sink->update({alert("a")});
  request(0);
  sink.reset();
  hold(false);
  while (owner.use_count() > 1) std::this_thread::yield();
  EXPECT_TRUE(remembered.empty());
}

struct Alertmanager : Receiving {
  // "a nvlink.errors warning firing" for each alert in a request.
  std::vector<std::string> posted(size_t place) {
    const json::value body = json::parse(request(place).body);
    const std::string soon = utc(static_cast<double>(std::time(nullptr)) + 30);
    std::vector<std::string> alerts;
    for (const json::value& each : body.as_array()) {
      alerts.push_back(fmt::format("{} {} {} {}", text_at(each, "/labels/incident"), text_at(each, "/labels/rule"),
                                   text_at(each, "/labels/severity"),
                                   text_at(each, "/endsAt") > soon ? "firing" : "resolved"));
    }
    return alerts;
  }
};

TEST_F(Alertmanager, LabelsAndAnnotationsAreAnApi) {
  const auto sink = alertmanager(receiver(), {}, remember());
  EXPECT_EQ(sink->status().name, "alertmanager");
  sink->update({alert("a")});
  json::object body = json::parse(request(0).body).at(0).as_object();
  EXPECT_EQ(body.erase("endsAt"), 1);
  EXPECT_EQ(json::value(body), json::parse(R"({
    "labels": {"alertname": "GpuvetIncident", "node": "gpu-014", "incident": "a", "rule": "nvlink.errors",
               "layer": "hardware", "severity": "warning", "page": "false"},
    "annotations": {"summary": "GPU 2 takes errors.", "subjects": "GPU 2", "evidence": "link 1\nlink 2",
                    "follows": "It is slow.", "jobs": "Slurm job 7", "steps": "Drain it.",
                    "commands": "drain && reset > log", "disruption": "Ends jobs.", "verify": "gpuvet check"},
    "startsAt": "2023-11-14T22:13:20Z"})"));
}

TEST_F(Alertmanager, TakesABaseOrTheWholeUrl) {
  size_t place = 0;
  for (const char* target : {"/am", "/am/", "/am/api/v2/alerts", "/am/api/v2/alerts/?tenant=1"}) {
    const auto sink = alertmanager(receiver(target), {}, {});
    sink->update({alert("a")});
    EXPECT_EQ(request(place++).path, "/am/api/v2/alerts") << target;
  }
}

TEST_F(Alertmanager, LabelsChangeOnlyOnEscalation) {
  const auto sink = alertmanager(receiver(), {}, remember());
  sink->update({alert("a")});
  EXPECT_THAT(posted(0), ElementsAre("a nvlink.errors warning firing"));

  Alert led_by_another = alert("a");
  led_by_another.rule = "gpu.lost";
  led_by_another.title = "Other words.";
  sink->update({led_by_another, alert("b")});
  EXPECT_THAT(posted(1), ElementsAre("a nvlink.errors warning firing", "b nvlink.errors warning firing"));
  EXPECT_THAT(request(1).body, HasSubstr("Other words."));
  wait_until([&] { return remembered.size() == 2; });
  EXPECT_EQ(remembered[1].at(0).rule, "nvlink.errors");

  led_by_another.severity = Severity::critical;
  sink->update({led_by_another});
  EXPECT_THAT(posted(2), ElementsAre("b nvlink.errors warning resolved", "a nvlink.errors warning resolved",
                                     "a gpu.lost critical firing"));
}

TEST_F(Alertmanager, ARestartResolvesWhatEndedAndAReturnTakesThatBack) {
  replies = {{.status = 500}};
  const auto sink = alertmanager(receiver(), {alert("a")}, remember());
  sink->update({});
  EXPECT_THAT(posted(1), ElementsAre("a nvlink.errors warning resolved"));
  sink->update({alert("a")});
  EXPECT_THAT(posted(2), ElementsAre("a nvlink.errors warning firing"));
}

// A protobuf message, read by field number.
struct Message {
  explicit Message(const std::string& bytes) {
    for (protozero::pbf_reader reader(bytes); reader.next();) {
      const uint32_t field = reader.tag();
      if (reader.wire_type() == protozero::pbf_wire_type::length_delimited) {
        texts[field].push_back(reader.get_string());
      } else {
        numbers[field] =
            reader.wire_type() == protozero::pbf_wire_type::varint ? reader.get_uint64() : reader.get_fixed64();
      }
    }
  }

  std::vector<Message> all(uint32_t field) const {
    return texts.contains(field) ? std::vector<Message>(texts.at(field).begin(), texts.at(field).end())
                                 : std::vector<Message>();
  }
  Message one(uint32_t field) const { return all(field).at(0); }

  // Those that are text or whole numbers.
  std::map<std::string, std::string> attributes(uint32_t field) const {
    std::map<std::string, std::string> found;
    for (const Message& pair : all(field)) {
      const Message value = pair.one(2);
      if (value.texts.contains(1)) found[pair.texts.at(1)[0]] = value.texts.at(1)[0];
      if (value.numbers.contains(3)) found[pair.texts.at(1)[0]] = std::to_string(value.numbers.at(3));
    }
    return found;
  }

  std::map<uint32_t, std::vector<std::string>> texts;
  std::map<uint32_t, uint64_t> numbers;
};

struct OtlpExport : Receiving, WatchedNode {
  std::vector<Message> items(size_t place) { return Message(request(place).body).one(1).one(2).all(2); }

  std::map<std::string, Message> metrics(size_t place) {
    std::map<std::string, Message> by_name;
    for (const Message& metric : items(place)) {
      EXPECT_TRUE(by_name.emplace(metric.texts.at(1)[0], metric).second) << metric.texts.at(1)[0];
    }
    return by_name;
  }

  static std::vector<Message> points(const Message& metric) {
    return metric.one(metric.texts.contains(5) ? 5 : 7).all(1);
  }

  static std::vector<double> values(const Message& metric) {
    std::vector<double> found;
    for (const Message& point : points(metric)) found.push_back(std::bit_cast<double>(point.numbers.at(4)));
    return found;
  }

  void log(const std::string& title) { otlp.push_logs(node, status, {{.title = title}}); }

  std::vector<std::string> logged(size_t place) {
    std::vector<std::string> bodies;
    for (const Message& record : items(place)) bodies.push_back(record.one(5).texts.at(1)[0]);
    return bodies;
  }

  Otlp otlp{receiver("/otlp")};
};

TEST_F(OtlpExport, MetricsFollowTheHardwareConventions) {
  gpu(0)["utilization"] = 57;
  gpu(0)["memory_total"] = 4;
  add_finding(Severity::warning, 1);
  otlp.push_metrics(report, status, 1700000100);
  EXPECT_EQ(request(0).path, "/otlp/v1/metrics");
  EXPECT_THAT(request(0).headers, Contains(Pair("content-type", "application/x-protobuf")));
  EXPECT_THAT(
      Message(request(0).body).one(1).one(1).attributes(1),
      ElementsAre(Pair("host.name", "gpu-014"), Pair("service.name", "gpuvet"), Pair("service.version", "0.1.0")));

  const auto all = metrics(0);
  std::vector<std::string> conventional;
  for (const auto& [name, metric] : all) {
    if (!name.starts_with("gpuvet.")) conventional.push_back(name + " " + metric.texts.at(3)[0]);
  }
  EXPECT_THAT(conventional, ElementsAre("hw.energy J", "hw.errors {error}", "hw.gpu.io By", "hw.gpu.memory.limit By",
                                        "hw.gpu.memory.usage By", "hw.gpu.memory.utilization 1", "hw.gpu.utilization 1",
                                        "hw.network.bandwidth.limit By/s", "hw.network.io By", "hw.network.up 1",
                                        "hw.power W", "hw.status 1", "hw.temperature Cel"));
  EXPECT_THAT(values(all.at("hw.gpu.utilization")), ElementsAre(0.57, 0.01));
  EXPECT_THAT(values(all.at("hw.gpu.memory.utilization")), ElementsAre(0.25, 1));
  EXPECT_THAT(values(all.at("hw.status")), ElementsAre(1, 0, 0, 0, 1, 0));
  EXPECT_THAT(points(all.at("hw.errors")).at(0).attributes(7),
              AllOf(Contains(Pair("hw.id", uuid(0))), Contains(Pair("hw.type", "gpu")),
                    Contains(Pair("error.type", "corrected"))));
  EXPECT_THAT(points(all.at("gpuvet.link.replays")).at(1).attributes(7),
              ElementsAre(Pair("gpuvet.gpu", "0"), Pair("gpuvet.link", "1"), Pair("hw.id", uuid(0))));
  EXPECT_FALSE(all.contains("gpuvet.gpu.power"));
}

TEST_F(OtlpExport, ASumKeepsItsStartUntilItIsReset) {
  std::vector<uint64_t> starts;
  for (const auto& [now, energy] : {std::pair(100, 50), {115, 60}, {130, 5}, {145, 6}}) {
    gpu(0)["energy"] = energy;
    otlp.push_metrics(report, status, now);
    const Message sum = metrics(starts.size()).at("hw.energy").one(7);
    EXPECT_THAT(sum.numbers, ElementsAre(Pair(2, 2), Pair(3, 1)));  // cumulative and monotonic
    starts.push_back(sum.one(1).numbers.at(2) / 1000000000);
  }
  EXPECT_THAT(starts, ElementsAre(100, 100, 115, 115));
}

TEST_F(OtlpExport, AStallWithdrawsTheReadings) {
  status.stalled = true;
  otlp.push_metrics(report, status, 100);
  EXPECT_THAT(metrics(0), ElementsAre(testing::Key("gpuvet.agent.stalled"), testing::Key("gpuvet.gpu.xids")));
}

TEST_F(OtlpExport, AnXidIsALogRecord) {
  otlp.push_logs(node, status,
                 {{.time = 100,
                   .kind = EntryKind::event,
                   .severity = Severity::critical,
                   .title = "Xid 79 \xff",
                   .event = EventKind::xid,
                   .code = 79,
                   .count = 3,
                   .device = node.gpus[1].pci}});
  EXPECT_EQ(request(0).path, "/otlp/v1/logs");
  EXPECT_THAT(logged(0), ElementsAre("Xid 79 ?"));
  EXPECT_THAT(items(0).at(0).numbers, ElementsAre(Pair(1, 100000000000), Pair(2, 17)));
  EXPECT_THAT(items(0).at(0).attributes(6),
              ElementsAre(Pair("gpu.xid_error_id", "79"), Pair("gpuvet.count", "3"), Pair("gpuvet.event", "xid"),
                          Pair("gpuvet.kind", "event"), Pair("gpuvet.pci", "0000:1b:00.0"), Pair("hw.id", uuid(1))));
}

TEST_F(OtlpExport, RetriesOnlyWhatTheSpecificationAllows) {
  replies = {{.status = 503}, {.status = 500}};
  log("a");
  EXPECT_THAT(logged(1), ElementsAre("a"));
  log("b");
  EXPECT_THAT(logged(2), ElementsAre("b"));
}

TEST_F(OtlpExport, APartialSuccessShowsInTheStatus) {
  replies = {{.body = "\x0a\x02\x08\x03"}};
  log("a");
  request(0);
  while (otlp.status().ok) std::this_thread::yield();
  EXPECT_THAT(otlp.status().error, HasSubstr("rejected 3 items"));
}

TEST_F(OtlpExport, KeepsTheNewestWhileTheReceiverIsSlow) {
  hold(true);
  log("first");
  request(0);
  log("oldest");
  log(std::string(size_t{512} << 10, 'x'));  // as much as the queue holds
  log("newest");
  for (const double now : {100, 115}) otlp.push_metrics(report, status, now);
  hold(false);
  EXPECT_EQ(points(metrics(1).at("hw.power")).at(0).numbers.at(3), 115000000000);
  EXPECT_THAT(logged(2), ElementsAre("newest"));
}

}  // namespace
}  // namespace gpuvet::notify
