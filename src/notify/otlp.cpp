// OTLP's log records, and the queue that they share with metrics.

#include <deque>
#include <mutex>
#include <protozero/pbf_reader.hpp>

#include "notify/courier.hpp"
#include "notify/otlp_encoding.hpp"

namespace gpuvet::notify {
namespace {

constexpr std::string_view metrics_path = "/v1/metrics", logs_path = "/v1/logs", protobuf = "application/x-protobuf";
constexpr size_t most_log_bytes = size_t{512} << 10, most_records_in_a_request = 256;

// The entry's one GPU, if it has just one.
const Gpu* gpu_of(const Node& node, const Entry& entry) {
  if (const Gpu* at_address = node.gpu_at(entry.device)) return at_address;
  return entry.gpus.size() == 1 ? node.gpu(*entry.gpus.begin()) : nullptr;
}

std::string log_record(const Node& node, const Entry& entry) {
  enum : uint8_t { time = 1, severity_number = 2, severity_text = 3, body = 5, attributes_field = 6 };
  constexpr int info = 9, warn = 13, error = 17;

  Attributes<attributes_field> attributes;
  attributes.add("gpuvet.kind", entry.kind)
      .add("gpuvet.gpus", entry.gpus)
      .add("gpuvet.pci", entry.device)
      .add("gpuvet.details", entry.details);
  // The entry's own UUID is of the GPU that was in the slot at the time.
  if (const Gpu* gpu = gpu_of(node, entry); gpu || entry.uuid) {
    attributes.add("hw.id", entry.uuid ? entry.uuid->name() : hardware_id(*gpu));
  }
  if (!entry.rule.empty()) {
    attributes.add("gpuvet.rule", entry.rule).add("gpuvet.finding", entry.finding).add("gpuvet.page", entry.page);
  }
  if (entry.event) attributes.add("gpuvet.event", entry.event).add("gpuvet.count", entry.count);
  if (entry.event == EventKind::xid) attributes.add("gpu.xid_error_id", entry.code);
  if (entry.event == EventKind::sxid) attributes.add("gpuvet.sxid", entry.code);

  std::string bytes = attributes.bytes();
  pbf_writer record(bytes);
  record.add_fixed64(time, nanoseconds(entry.time));
  record.add_enum(severity_number, entry.severity == Severity::critical  ? error
                                   : entry.severity == Severity::warning ? warn
                                                                         : info);
  record.add_string(severity_text, name_of(entry.severity));
  write_value({record, body}, entry.title);
  return bytes;
}

class OtlpOutbox final : public Outbox {
 public:
  void replace_metrics(std::string request) { metrics_ = std::move(request); }

  void add_logs(Origin origin, std::vector<std::string> records) {
    origin_ = std::move(origin);
    std::ranges::move(records, std::back_inserter(records_));
    shed_oldest_records();
  }

  double due() const override { return metrics_.empty() && records_.empty() ? never : at_once; }

  // They take turns, so that an endpoint that keeps failing does not starve the other.
  Letter take() override {
    metrics_turn_ = records_.empty() || (!metrics_.empty() && !metrics_turn_);
    if (metrics_turn_) return {metrics_path, protobuf, std::exchange(metrics_, {})};

    Letter letter{logs_path, protobuf};
    write_request(letter.body, origin_, [&](const auto& emit) {
      for (; !records_.empty() && sending_.size() < most_records_in_a_request; records_.pop_front()) {
        emit(sending_.emplace_back(std::move(records_.front())));
      }
    });
    return letter;
  }

  void settle(Letter letter, Delivery delivery) override {
    if (delivery == Delivery::postponed) {
      if (letter.path == metrics_path && metrics_.empty()) metrics_ = std::move(letter.body);
      std::move(sending_.rbegin(), sending_.rend(), std::front_inserter(records_));
      shed_oldest_records();
    }
    sending_.clear();
  }

  bool worth_retrying(int status) const override {
    return status == 429 || status == 502 || status == 503 || status == 504;
  }

  std::string objection(const std::string& reply) const override try {
    enum : uint8_t { partial_success = 1, rejected = 1 };
    protozero::pbf_reader response(reply);
    if (!response.next(partial_success, protozero::pbf_wire_type::length_delimited)) return {};
    protozero::pbf_reader partial = response.get_message();
    const int64_t count = partial.next(rejected, protozero::pbf_wire_type::varint) ? partial.get_int64() : 0;
    return count > 0 ? "rejected " + counted(static_cast<double>(count), "item") : "";
  } catch (const protozero::exception&) {
    return {};  // some receivers answer in JSON or plain text
  }

 private:
  void shed_oldest_records() {
    size_t bytes = 0;
    for (const std::string& record : records_) bytes += record.size();
    for (; bytes > most_log_bytes; records_.pop_front()) bytes -= records_.front().size();
  }

  std::string metrics_;
  Origin origin_;
  std::deque<std::string> records_;
  std::vector<std::string> sending_;
  bool metrics_turn_ = false;
};

}  // namespace

struct Otlp::Parts {
  explicit Parts(Receiver receiver) : courier("otlp", std::move(receiver), outbox) {}

  std::shared_ptr<OtlpOutbox> outbox = std::make_shared<OtlpOutbox>();
  Courier courier;
  std::mutex runs_mutex;
  Runs runs;
};

Otlp::Otlp(Receiver receiver) : parts_(std::make_unique<Parts>(std::move(receiver))) {}
Otlp::~Otlp() = default;

void Otlp::push_metrics(const Report& report, const AgentStatus& status, double now) {
  const std::lock_guard lock(parts_->runs_mutex);
  std::string request = metrics_request(report, status, now, parts_->runs);
  parts_->courier.change([&] { parts_->outbox->replace_metrics(std::move(request)); });
}

void Otlp::push_logs(const Node& node, const AgentStatus& status, const std::vector<Entry>& entries) {
  if (entries.empty()) return;
  std::vector<std::string> records;
  for (const Entry& entry : entries) records.push_back(log_record(node, entry));
  parts_->courier.change([&] { parts_->outbox->add_logs({node.name, status.version}, std::move(records)); });
}

SourceStatus Otlp::status() const { return parts_->courier.status(); }

}  // namespace gpuvet::notify
