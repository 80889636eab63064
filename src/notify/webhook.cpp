// A webhook is told of each change once, in order.

#include <boost/json/serialize.hpp>
#include <list>

#include "notify/alert_outbox.hpp"
#include "os/time.hpp"

namespace gpuvet::notify {
namespace {

namespace json = boost::json;

constexpr size_t most_messages = 256;

BOOST_DEFINE_ENUM_CLASS(Status, firing, escalated, resolved)

struct Message {
  Status status;
  Alert alert;
  double time = os::wall_time();
};

std::string replaced(std::string text, std::string_view from, std::string_view to) {
  for (size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size()) {
    text.replace(at, from.size(), to);
  }
  return text;
}

// Text that a chat service will not take for a mention, a link or code. U+200B is a space of no width.
std::string inert(std::string_view text) {
  constexpr std::pair<std::string_view, std::string_view> escapes[] = {
      {"&", "&amp;"},   {"<", "&lt;"},      {">", "&gt;"},        {"`", "'"},
      {"@", "@\u200b"}, {"](", "]\u200b("}, {"://", ":\u200b//"}, {"www.", "www\u200b."}};
  std::string safe = printable(text);
  for (const auto& [from, to] : escapes) safe = replaced(std::move(safe), from, to);
  return safe;
}

// Commands hold no user's text, and must be safe to paste from a service that decodes no entities. Only "<" could
// start markup there.
std::string pasteable(std::string_view command) { return replaced(printable(command), "<", "&lt;"); }

std::string chat_text(const Message& message) {
  const Alert& alert = message.alert;
  const std::string heading = message.status == Status::resolved     ? "Resolved"
                              : message.status == Status::escalated  ? "Escalated, now " + name_of(alert.severity) + ","
                              : alert.severity == Severity::critical ? "Critical"
                                                                     : "Warning";
  std::vector<std::string> lines{inert(fmt::format("{} on {}: {}", heading, alert.node, alert.title))};
  if (message.status == Status::resolved) return lines[0];

  if (!alert.jobs.empty()) lines.push_back("Jobs: " + inert(listed(alert.jobs)));
  for (const std::string& step : alert.fix.steps) lines.push_back("- " + inert(step));
  if (!alert.fix.commands.empty()) {
    lines.emplace_back("```");
    std::ranges::transform(alert.fix.commands, std::back_inserter(lines), pasteable);
    lines.emplace_back("```");
  }
  if (!alert.fix.disruption.empty()) lines.push_back("Disruption: " + inert(alert.fix.disruption));
  if (!alert.fix.verify.empty()) lines.push_back("Verify: " + inert(alert.fix.verify));
  return join(lines, "\n");
}

json::array strings(const std::vector<std::string>& lines) {
  json::array array;
  for (const std::string& line : lines) array.emplace_back(printable(line));
  return array;
}

json::object message_json(const Message& message) {
  const Alert& alert = message.alert;
  return {{"schema", 1},
          {"status", name_of(message.status)},
          {"time", utc(message.time)},
          {"id", printable(alert.id)},
          {"node", printable(alert.node)},
          {"rule", printable(alert.rule)},
          {"layer", name_of(alert.layer)},
          {"severity", name_of(alert.severity)},
          {"page", alert.page},
          {"started", utc(alert.started)},
          {"title", printable(alert.title)},
          {"subjects", strings(alert.subjects)},
          {"evidence", strings(alert.evidence)},
          {"follows", strings(alert.follows)},
          {"jobs", strings(alert.jobs)},
          {"fix", json::object{{"steps", strings(alert.fix.steps)},
                               {"commands", strings(alert.fix.commands)},
                               {"disruption", printable(alert.fix.disruption)},
                               {"verify", printable(alert.fix.verify)}}},
          {"text", chat_text(message)}};
}

class WebhookOutbox final : public AlertOutbox {
 public:
  WebhookOutbox(std::vector<Alert> told, Remember remember)
      : AlertOutbox(std::move(remember)), told_(by_id(std::move(told))), announced_(told_) {}

  void update(const std::vector<Alert>& firing) override {
    for (Alert& ended : extract_ended(announced_, firing)) queue_.push_back({Status::resolved, std::move(ended)});
    for (Alert alert : firing) {
      if (const auto known = announced_.find(alert.id); known == announced_.end()) {
        queue_.push_back({Status::firing, alert});
      } else {
        alert.severity = std::max(alert.severity, known->second.severity);
        alert.page = alert.page || known->second.page;
        if (escalates(known->second, alert)) queue_.push_back({Status::escalated, alert});
      }
      announced_.insert_or_assign(std::string(alert.id), std::move(alert));
    }
    shed_ended_incidents();
  }

  double due() const override { return queue_.empty() ? never : at_once; }

  Letter take() override { return {"", "application/json", json::serialize(message_json(queue_.front()))}; }

  void settle(Letter /*letter*/, Delivery delivery) override {
    if (delivery == Delivery::postponed) return;
    const Message& message = queue_.front();
    if (message.status == Status::resolved) {
      told_.erase(message.alert.id);
    } else if (delivery == Delivery::accepted) {
      told_[message.alert.id] = message.alert;
    }
    queue_.pop_front();
    receiver_knows(told_);
  }

 private:
  // Drops the oldest incidents that both began and ended in the queue, so that the receiver still ends up knowing
  // what fires. The first message stays: it may be on its way.
  void shed_ended_incidents() {
    for (auto kept = queue_.begin(); queue_.size() > most_messages && std::next(kept) != queue_.end();) {
      const auto first = std::next(kept);
      const std::string id = first->alert.id;
      const auto of_it = [&](const Message& message) { return message.alert.id == id; };
      const auto last = std::find_if(first, queue_.end(), [&](const Message& message) {
        return message.status == Status::resolved && of_it(message);
      });
      if (first->status == Status::firing && last != queue_.end()) {
        const auto end = std::next(last);
        queue_.erase(std::remove_if(first, end, of_it), end);
      } else {
        ++kept;
      }
    }
  }

  Alerts told_;       // what the receiver knows to be firing
  Alerts announced_;  // what it will know once the queue is empty
  std::list<Message> queue_;
};

}  // namespace

std::unique_ptr<AlertSink> webhook(Receiver receiver, std::vector<Alert> told, Remember remember) {
  return std::make_unique<CourierSink>("webhook", std::move(receiver),
                                       std::make_shared<WebhookOutbox>(std::move(told), std::move(remember)));
}

}  // namespace gpuvet::notify
