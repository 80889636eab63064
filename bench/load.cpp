// Many agents for one hub, over the real protocol:
//   gpuvet-load URL JOIN_TOKEN_FILE SNAPSHOT NODES [AUTHORITIES]
// Each has a connection and a token of its own, and reports every 10 s. They share one node's samples, whose counters
// move. It prints "ready" when all have reported. Then each number on its input gives that node a lost link.

#include <sys/resource.h>

#include <deque>
#include <iostream>
#include <mutex>
#include <random>

#include "diagnose/diagnose.hpp"
#include "os/file.hpp"
#include "os/time.hpp"
#include "serve/past.hpp"
#include "serve/tokens.hpp"
#include "store/fleet.hpp"
#include "wire/wire.hpp"

namespace gpuvet {
namespace {

constexpr double interval = 10;
constexpr size_t threads = 4;

// One node that is always busy.
class Machine {
 public:
  explicit Machine(Node snapshot) : evidence_{.nodes = {std::move(snapshot)}}, start_(evidence_.nodes[0]) {
    evidence_.nodes[0].watched = true;
  }

  std::string next_batch() {
    Node& node = evidence_.nodes[0];
    for (size_t gpu = 0; gpu < node.gpus.size(); ++gpu) {
      move(node.gpus[gpu].signals, start_.gpus[gpu].signals);
      for (size_t link = 0; link < node.gpus[gpu].links.size(); ++link) {
        move(node.gpus[gpu].links[link].signals, start_.gpus[gpu].links[link].signals);
      }
    }
    for (size_t port = 0; port < node.ports.size(); ++port) move(node.ports[port].signals, start_.ports[port].signals);
    for (size_t device = 0; device < node.pci.devices.size(); ++device) {
      move(node.pci.devices[device].signals, start_.pci.devices[device].signals);
    }
    const store::Instant now{os::wall_time(), os::now()};
    if (batches_++ % 90 == 0) batcher_.add_scene(serve::scene_of(evidence_), now);
    batcher_.add_samples(node, now);
    return batcher_.take();
  }

  Digest digest(bool faulty) const {
    Evidence evidence{.nodes = {start_}};
    if (faulty) evidence.nodes[0].gpus.at(2).links.at(5).signals.samples.back()["state"] = 0;
    Report report = diagnose::run_rules(evidence, {});
    for (Finding& finding : report.findings) {
      if (finding.needs_action()) finding.life = Life{finding.id, os::wall_time()};
    }
    diagnose::conclude(report);
    return diagnose::digest_of(report);
  }

 private:
  // Counters go on at their first rate, give or take 30%, and gauges that moved go on moving.
  template <Scope scope>
  void move(Window<scope>& window, const Window<scope>& start) {
    Sample<scope> sample{.time = {Clock::since_boot, os::now()}};
    for (size_t place = 0; place < sample.readings.size(); ++place) {
      const Key<scope> key(place);
      Reading& reading = sample[key] = window[key];
      const double noise = std::uniform_real_distribution(-0.3, 0.3)(random_);
      if (const auto rate = key.signal().kind == Kind::counter ? start.change(key) : std::nullopt) {
        reading.value += std::round(rate->per_second() * interval * (1 + noise));
      } else if (key.signal().kind == Kind::gauge && start.samples.at(0)[key].value != start[key].value) {
        reading.value = std::round(start[key].value * (1 + noise / 6));
      }
    }
    window.samples = {sample};
  }

  Evidence evidence_;
  const Node start_;
  store::Batcher batcher_{interval};
  std::minstd_rand random_;
  int batches_ = 0;
};

struct Setup {
  http::Url url;
  std::string join_token, authorities;
  Digest healthy, faulty;
};

class Agent {
 public:
  Agent(const Setup& setup, size_t number)
      : setup_(setup), client_(setup.url), number_(number), name_(fmt::format("load-{:05}", number)) {}

  void join() { post("/api/v1/join", setup_.join_token, wire::encode(Join{name_, token_})); }

  // With no batch, it only tells of a fault.
  void report(const std::string* batch) {
    const std::lock_guard lock(mutex_);
    faulty_ = faulty_ || !batch;
    Push push{
        .time = os::wall_time(), .stream = "load", .first = sent_ + 1, .count = batch ? 1U : 0U, .oldest = sent_ + 1};
    if (!batch || sent_ == 0 || (sent_ + number_) % 6 == 0) {
      push.digest = faulty_ ? setup_.faulty : setup_.healthy;
      push.digest->node.name = name_;
      push.digest->node.labels = {{"rack", fmt::format("r{:03}", number_ / 32)}, {"simulated", "true"}};
      push.digest->jobs = {fmt::format("Slurm job {}", 48000 + number_ / 64)};
    }
    const auto receipt =
        wire::decode<Receipt>(post("/api/v1/push", token_, wire::encode(push) + '\n' + (batch ? *batch : "")));
    if (batch && receipt.received != ++sent_) throw std::runtime_error("the hub did not take a batch");
  }

 private:
  std::string post(const std::string& target, const std::string& token, std::string body) {
    http::Response response = client_.fetch(target, {.method = "POST",
                                                     .headers = {{"Authorization", "Bearer " + token}},
                                                     .body = std::move(body),
                                                     .authorities = setup_.authorities});
    if (response.status != 200) throw std::runtime_error(response.body);
    return std::move(response.body);
  }

  const Setup& setup_;
  http::Client client_;
  size_t number_;
  std::string name_, token_ = http::new_token();
  std::mutex mutex_;
  uint64_t sent_ = 0;
  bool faulty_ = false;
};

void run(const std::vector<std::string>& arguments) {
  Machine machine(wire::decode_snapshot(os::read_file(arguments.at(2), SIZE_MAX).text));
  const Setup setup{http::Url::parse(arguments.at(0)), serve::read_token(arguments.at(1)),
                    arguments.size() > 4 ? arguments[4] : "", machine.digest(false), machine.digest(true)};
  std::deque<Agent> agents;
  for (size_t number = 0; number < std::stoul(arguments.at(3)); ++number) agents.emplace_back(setup, number).join();

  std::thread([&] {
    for (size_t number = 0; std::cin >> number;) agents.at(number).report(nullptr);
    std::_Exit(0);
  }).detach();
  for (bool first = true;; first = false) {
    const double start = os::now();
    const std::string batch = machine.next_batch();
    std::vector<std::future<void>> parts;
    for (size_t part = 0; part < threads; ++part) {
      parts.push_back(std::async(std::launch::async, [&, part] {
        for (size_t number = part; number < agents.size(); number += threads) {
          os::sleep_until(start + interval * static_cast<double>(number) / static_cast<double>(agents.size()));
          agents[number].report(&batch);
        }
      }));
    }
    for (auto& part : parts) part.get();
    if (first) std::cout << "ready\n" << std::flush;
    os::sleep_until(start + interval);
  }
}

}  // namespace
}  // namespace gpuvet

int main(int argc, char** argv) try {
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &files);
  gpuvet::run({argv + 1, argv + argc});
} catch (const std::exception& error) {
  std::cerr << "gpuvet-load: " << error.what() << '\n';
  std::_Exit(1);
}
