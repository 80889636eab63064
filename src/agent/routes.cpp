#include "agent/routes.hpp"

#include <unistd.h>

#include <boost/describe/enum_from_string.hpp>

#include "agent/past.hpp"
#include "diagnose/diagnose.hpp"
#include "os/dates.hpp"
#include "os/time.hpp"
#include "present/metrics.hpp"
#include "present/present.hpp"
#include "present/watch.hpp"
#include "track/ack.hpp"

namespace gpuvet::agent {
namespace {

constexpr std::string_view openapi =
#include "openapi.json.inc"
    ;

struct Refusal : std::runtime_error {
  Refusal(int code, const std::string& why) : std::runtime_error(why), status(code) {}
  int status;
};

struct Asked {
  const http::Request& request;
  const Options& options;
  Monitor& monitor;
  bool privileged;

  std::string text(std::string_view name, std::string_view otherwise = "") const {
    const auto given = request.query.find(name);
    return given == request.query.end() ? std::string(otherwise) : given->second;
  }
  double time(std::string_view name, std::string_view otherwise) const {
    const auto time = os::parse_time(text(name, otherwise), os::wall_time());
    if (!time) throw Refusal(400, fmt::format("{} must be seconds since 1970, or like {}", name, os::time_forms));
    return *time;
  }
  double number(std::string_view name, std::string_view otherwise, double least, double most) const {
    const auto number = parse_number(text(name, otherwise));
    if (!number || number < least || number > most) {
      throw Refusal(400, fmt::format("{} must be a number from {} to {}", name, least, most));
    }
    return *number;
  }
  std::pair<double, double> span(std::string_view usual_since) const {
    const double since = time("since", usual_since), until = request.query.contains("until") ? time("until", "") : 1e11;
    if (since > until) throw Refusal(400, "since is after until");
    return {since, until};
  }
  store::History history() const {
    monitor.flush();
    return store::History(history_in(options.state));
  }
};

http::Response json(std::string body) { return {.body = std::move(body)}; }

http::Response metrics(const Asked& asked) {
  return {.content_type = "text/plain; version=0.0.4; charset=utf-8",
          .body = asked.monitor.look([&](const Monitor::View& view) {
            std::string text = present::metrics_text(view.report, view.status);
            const std::string& label = asked.options.dcgm_host_label;
            if (!label.empty()) text += present::dcgm_metrics_text(view.report, view.status, label);
            return text;
          })};
}

http::Response health(const Asked& asked) {
  const auto [trouble, paused] = asked.monitor.look(
      [](const Monitor::View& view) { return std::pair(view.trouble, view.status.paused_until.has_value()); });
  if (!trouble.empty()) throw Unavailable(trouble);
  return json(fmt::format("{{\"status\": \"{}\"}}\n", paused ? "paused" : "ok"));
}

http::Response report(const Asked& asked) {
  if (asked.request.query.contains("at")) {
    const Evidence evidence = evidence_at(asked.history(), asked.time("at", ""));
    Report past = diagnose::run_rules(evidence, asked.options.policy);
    diagnose::conclude(past);
    return json(present::report_json(past));
  }
  return json(asked.monitor.look([](const Monitor::View& view) {
    if (view.status.stalled) throw Unavailable(view.trouble);
    return present::report_json(view.report);
  }));
}

AgentStatus status_of(const Asked& asked) {
  return asked.monitor.look([](const Monitor::View& view) { return view.status; });
}

std::vector<Entry> entries(const Asked& asked) {
  const auto [since, until] = asked.span("1d");
  const auto limit = static_cast<size_t>(asked.number("limit", "1000", 1, most_entries));
  std::vector<Entry> found = asked.history().entries(since, until, limit);
  if (!asked.privileged) keep_public(found);
  return found;
}

http::Response series(const Asked& asked) {
  const auto [since, until] = asked.span("1h");
  store::SeriesQuery query{.signal = asked.text("signal"),
                           .device = asked.text("device"),
                           .from = since,
                           .to = std::min(until, os::wall_time()),
                           .step = asked.number("step", "0", 0, 1e9)};
  if (!boost::describe::enum_from_string(asked.text("scope", "gpu").c_str(), query.scope)) {
    throw Refusal(400, "scope must be gpu, link, pci or port");
  }
  const auto table = signals_of(query.scope);
  const auto signal = std::ranges::find(table, query.signal, &Signal::id);
  if (signal == table.end()) throw Refusal(400, "signal must be one of that scope's, which /api/v1/signals lists");
  return json(present::series_json(query.scope, *signal, asked.history().series(query)));
}

http::Response evidence(const Asked& asked) {
  std::vector<Node> nodes;
  if (asked.request.query.contains("at")) {
    nodes = nodes_of(evidence_at(asked.history(), asked.time("at", "")));
  } else {
    if (asked.text("root") != os::Directory(asked.options.root).identity()) {
      throw Refusal(409, "the agent watches another root");
    }
    nodes = asked.monitor.look([](const Monitor::View& view) {
      if (!view.fresh) throw Unavailable("the agent has no fresh samples");
      return nodes_of(*view.report.evidence);
    });
  }
  if (!asked.privileged) keep_to_user(nodes, *asked.request.peer);
  return json(wire::encode(nodes));
}

// Waits for something that another thread does.
bool comes_true(double seconds, const std::function<bool()>& test) {
  const double deadline = os::now() + seconds;
  while (!test()) {
    if (os::now() > deadline) return false;
    os::sleep_until(os::now() + 0.01);
  }
  return true;
}

bool shows_paused(const Asked& asked) {
  return asked.monitor.look(
      [](const Monitor::View& view) { return view.report.evidence->nodes[0].driver.state == DriverState::paused; });
}

http::Response pause(const Asked& asked) {
  asked.monitor.pause(asked.number("seconds", "", 1, longest_pause));
  if (!comes_true(5, [&] { return asked.monitor.released() && shows_paused(asked); })) {
    throw Unavailable(
        "the agent is paused, but a child of it is stuck in the driver and still holds the GPUs; only a reboot may "
        "free them");
  }
  return json(wire::encode(status_of(asked)));
}

http::Response resume(const Asked& asked) {
  asked.monitor.pause(std::nullopt);
  // So that a check that follows sees the GPUs, and their rates.
  comes_true(3, [&] {
    return asked.monitor.look([](const Monitor::View& view) {
      const Node& node = view.report.evidence->nodes[0];
      const auto sampled_once = [](const Gpu& gpu) { return gpu.signals.samples.size() == 1; };
      return node.driver.state != DriverState::paused && std::ranges::none_of(node.gpus, sampled_once);
    });
  });
  return json("{}");
}

http::Response silence(const Asked& asked) {
  const std::string& body = asked.request.body;
  asked.monitor.silence(body.empty() ? std::nullopt : std::optional(wire::decode<Silence>(body)));
  return json("{}");
}

http::Response baseline(const Asked& asked) {
  const std::optional<Node> learned = asked.monitor.learned_baseline();
  if (!learned) {
    throw Refusal(404, "the agent has learned no baseline; it does once the node has been healthy for a while");
  }
  return json(wire::encode(*learned));
}

enum class Who { anyone, token_holders, local_users, local_operators };

struct Route {
  std::string_view method, path;
  Who who;
  std::string_view parameters;
  http::Response (*serve)(const Asked&);
};

constexpr Route routes[] = {
    {"GET", "/metrics", Who::anyone, "*", metrics},
    {"GET", "/healthz", Who::anyone, "*", health},
    {"GET", "/api/v1/report", Who::token_holders, "at", report},
    {"GET", "/api/v1/status", Who::token_holders, "",
     [](const Asked& asked) { return json(present::status_json(status_of(asked))); }},
    {"GET", "/api/v1/events", Who::token_holders, "since until limit",
     [](const Asked& asked) { return json(present::entries_json(entries(asked))); }},
    {"GET", "/api/v1/series", Who::token_holders, "scope signal device since until step", series},
    {"GET", "/api/v1/signals", Who::token_holders, "", [](const Asked&) { return json(present::signals_json()); }},
    {"GET", "/api/v1/openapi.json", Who::token_holders, "", [](const Asked&) { return json(std::string(openapi)); }},
    {"GET", "/local/evidence", Who::local_users, "at root", evidence},
    {"GET", "/local/entries", Who::local_users, "since until limit",
     [](const Asked& asked) { return json(wire::encode(entries(asked))); }},
    {"GET", "/local/status", Who::local_users, "",
     [](const Asked& asked) { return json(wire::encode(status_of(asked))); }},
    {"GET", "/local/baseline", Who::local_users, "", baseline},
    {"POST", "/local/ack", Who::local_operators, "",
     [](const Asked& asked) {
       return json(wire::encode(asked.monitor.acknowledge(wire::decode<AckRequest>(asked.request.body))));
     }},
    {"POST", "/local/pause", Who::local_operators, "seconds", pause},
    {"POST", "/local/resume", Who::local_operators, "", resume},
    {"POST", "/local/silence", Who::local_operators, "", silence},
    {"POST", "/local/forget", Who::local_operators, "",
     [](const Asked& asked) { return asked.monitor.forget_baseline(), json("{}"); }},
};

http::Response route(const Asked& asked) {
  const http::Request& request = asked.request;
  const Route* found = std::ranges::find(routes, request.path, &Route::path);
  const bool known = found != std::end(routes) && (request.peer || found->who < Who::local_users);
  const bool open = known && (found->who == Who::anyone || found->who == Who::local_users);
  if (!open && !asked.privileged) {
    throw request.peer ? Refusal(403, "only root and the agent's own user may do that; use sudo")
                       : Refusal(401, "this needs the header Authorization: Bearer TOKEN");
  }
  if (!known) throw Refusal(404, "there is nothing here; /api/v1/openapi.json lists what there is");
  if (request.method != found->method && (request.method != "HEAD" || found->method != "GET")) {
    return {.status = 405,
            .body = present::error_json(fmt::format("the method must be {}", found->method)),
            .headers = {{"Allow", std::string(found->method)}}};
  }
  for (const auto& [name, value] : request.query) {
    if (found->parameters == "*" || has(words(found->parameters), name)) continue;
    throw Refusal(400, fmt::format("there is no parameter \"{}\"{}{}", name,
                                   found->parameters.empty() ? "" : "; there are: ", found->parameters));
  }
  return found->serve(asked);
}

http::Response refusal(int status, const std::exception& why) {
  http::Response response{.status = status, .body = present::error_json(why.what())};
  if (status == 401) response.headers["WWW-Authenticate"] = "Bearer";
  return response;
}

}  // namespace

http::Response answer(const http::Request& request, const std::string& token, const Options& options,
                      Monitor& monitor) {
  const bool privileged = request.peer ? request.peer == 0 || request.peer == ::geteuid() : request.bears(token);
  try {
    return route({request, options, monitor, privileged});
  } catch (const Refusal& error) {
    return refusal(error.status, error);
  } catch (const NoRecord& error) {
    return refusal(404, error);
  } catch (const track::NoSuchFinding& error) {
    return refusal(404, error);
  } catch (const std::runtime_error& error) {
    return refusal(503, error);
  }
}

}  // namespace gpuvet::agent
