#include "agent/uplink.hpp"

#include <random>

#include "diagnose/diagnose.hpp"
#include "os/time.hpp"
#include "serve/tokens.hpp"
#include "wire/wire.hpp"

namespace gpuvet::agent {
namespace {

// About two weeks of samples.
constexpr double outbox_bytes = 128e6;

std::runtime_error refusal_of(const http::Response& response) {
  try {
    auto fields = wire::decode<std::map<std::string, std::string>>(response.body);
    return std::runtime_error(fmt::format("the hub refused: {:.300}", fields["error"]));
  } catch (const wire::Malformed&) {  // a proxy's page
    return std::runtime_error(fmt::format("the hub answered with status {}", response.status));
  }
}

}  // namespace

class Uplink::Reporter {
 public:
  explicit Reporter(Link& link) : link_(link), client_(link.hub.url) {}

  void run() {
    constexpr double least_between = 0.25, longest_wait = 30;
    // Agents that start together, or find their hub again together, must not go on reporting together.
    auto share = [random = std::minstd_rand(std::random_device()())]() mutable {
      return std::uniform_real_distribution(0.5, 1.0)(random);
    };
    double wait = 0;
    for (bool last = false; !last;) {
      last = link_.stopping;
      const double start = os::now();
      const bool first = !told_, reported = try_report();
      wait = reported ? link_.hub.interval
                      : std::min(failures_ > 1 ? 2 * wait : 0.5, std::min(longest_wait, 3 * link_.hub.interval));
      if (last) break;
      const bool behind = reported && ((took_all_ && link_.outbox.behind()) || (!told_ && reported_at_));
      if (!behind) link_.news.rang(start + wait * (reported && !first ? 1 : share()) - os::now());
      if (!link_.stopping) os::sleep_until(start + least_between);
    }
    link_.ended.ring();
  }

 private:
  bool try_report() {
    const std::shared_ptr<const Digest> digest = link_.digest.get();
    if (!digest) return true;
    try {
      report(digest);
      failures_ = 0;
      reported_at_ = os::now();
      link_.status.set({.name = "hub", .ok = true, .age = reported_at_});
      return true;
    } catch (const std::runtime_error& error) {
      ++failures_;
      link_.status.set({.name = "hub", .age = reported_at_, .error = error.what()});
      return false;
    }
  }

  http::Response post(const std::string& target, const std::string& token, std::string body) {
    return client_.fetch(target, {.method = "POST",
                                  .headers = {{"Authorization", "Bearer " + token}},
                                  .body = std::move(body),
                                  .seconds = 20,
                                  .largest_reply = 65536,
                                  .authorities = link_.hub.authorities});
  }

  // A token is for one hub and one name, so that neither another hub nor a copy of this disk can use it.
  std::string own_token(const std::string& node) const {
    const std::string path =
        fmt::format("{}/hub-token-{:.12}", link_.folder, http::sha256(link_.hub.url.name() + " " + node));
    if (os::read_file(path, 1).text.empty()) os::replace_file(path, http::new_token() + '\n', 0600);
    return serve::read_token(path);
  }

  void join(const std::string& node) {
    if (link_.hub.join_token_file.empty()) {
      throw std::runtime_error("the hub does not know this node; give --join-token-file");
    }
    const http::Response response =
        post("/api/v1/join", serve::read_token(link_.hub.join_token_file), wire::encode(Join{node, token_}));
    if (response.status == 401) throw std::runtime_error("the hub does not accept the join token");
    if (response.status != 200) throw refusal_of(response);
  }

  void report(const std::shared_ptr<const Digest>& digest) {
    constexpr size_t parcel_bytes = size_t{512} << 10;
    if (std::exchange(name_, digest->node.name) != digest->node.name || token_.empty()) token_ = own_token(name_);
    store::Parcel parcel = link_.outbox.next(failures_ > 0 || !took_all_ ? 1 : parcel_bytes);
    Push push{.time = os::wall_time(),
              .stream = parcel.stream,
              .first = parcel.first,
              .count = parcel.count,
              .oldest = parcel.oldest};
    if (digest != told_) push.digest = *digest;
    const std::string body = wire::encode(push) + '\n' + parcel.bytes;
    http::Response response = post("/api/v1/push", token_, body);
    if (response.status == 401) {
      join(name_);
      response = post("/api/v1/push", token_, body);
    }
    if (response.status == 422) {  // damaged on our disk, and it would block all that follows
      const uint64_t last = parcel.first + parcel.count - 1;
      if (parcel.count == 1) link_.outbox.advance({parcel.stream, last, last});
    }
    if (response.status != 200) throw refusal_of(response);
    const auto receipt = wire::decode<Receipt>(response.body);
    link_.outbox.advance({receipt.stream, receipt.received, receipt.stored});
    took_all_ = receipt.received + 1 >= parcel.first + parcel.count;  // a hub whose store is down takes less
    told_ = receipt.wants_digest ? nullptr : digest;
  }

  Link& link_;
  http::Client client_;
  std::string name_, token_;
  std::shared_ptr<const Digest> told_;
  int failures_ = 0;
  bool took_all_ = true;
  std::optional<double> reported_at_;
};

Uplink::Link::Link(HubLink to, std::string private_folder)
    : hub(std::move(to)),
      folder(std::move(private_folder)),
      outbox(folder + "/outbox.db", hub.interval, outbox_bytes) {}

Uplink::Uplink(const Options& options) : link_(std::make_shared<Link>(*options.hub, private_folder_in(options.state))) {
  link_->status.set({.name = "hub", .ok = true});
  thread_ = std::thread([link = link_] { Reporter(*link).run(); });
}

Uplink::~Uplink() {
  link_->stopping = true;
  link_->news.ring();
  link_->ended.rang(1) ? thread_.join() : thread_.detach();
}

void Uplink::update(const Report& report, const AgentStatus& status, double steady) {
  const uint32_t shape = diagnose::digest_shape(report) +
                         (status.silence ? static_cast<uint32_t>(std::hash<double>()(status.silence->until)) : 0);
  const bool changed = std::exchange(shape_, shape) != shape;
  if (!changed && steady - digested_at_ < 6 * link_->hub.interval) return;
  digested_at_ = steady;
  Digest digest = diagnose::digest_of(report);
  digest.interval = link_->hub.interval;
  digest.silence = status.silence;
  // A hub refuses a larger one, and the sickest node must not be the one that is shut out.
  constexpr size_t largest = size_t{200} << 10;
  while (!digest.findings.empty() && wire::encode(Push{.digest = digest}).size() > largest) {
    digest.findings.resize(digest.findings.size() / 2);
  }
  link_->digest.set(std::make_shared<const Digest>(std::move(digest)));
  if (changed) link_->news.ring();
}

void Uplink::add_sources(std::vector<SourceStatus>& sources) const {
  SourceStatus& status = sources.emplace_back(link_->status.get());
  if (status.age) status.age = os::now() - *status.age;  // it is kept as the time of the last report
  sources.push_back(link_->outbox.status());
}

}  // namespace gpuvet::agent
