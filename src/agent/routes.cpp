#include "agent/routes.hpp"

#include <unistd.h>

#include "diagnose/diagnose.hpp"
#include "os/time.hpp"
#include "present/metrics.hpp"
#include "present/present.hpp"
#include "present/watch.hpp"
#include "serve/past.hpp"

namespace gpuvet::agent {
namespace {

using serve::json;
using serve::Refusal;

struct Asked {
  const http::Request& request;
  serve::Query query;
  Door& door;
  const Options& options;
  Monitor& monitor;
  bool privileged;

  store::History history() const {
    monitor.flush();
    return store::History(history_in(options.state));
  }
};

http::Response metrics(const Asked& asked) {
  return {.content_type = serve::metrics_type, .body = asked.monitor.look([&](const Monitor::View& view) {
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
  if (asked.query.has("at")) {
    const Evidence evidence = serve::evidence_at(asked.history(), asked.query.time("at"));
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
  const auto [since, until] = asked.query.span("1d");
  std::vector<Entry> found = asked.history().entries(since, until, asked.query.limit());
  if (!asked.privileged) serve::keep_public(found);
  return found;
}

http::Response series(const Asked& asked) {
  return serve::series(asked.query, [&](const store::SeriesQuery& query) { return asked.history().series(query); });
}

// The page holds no data, but without a token only metrics and health may succeed. A browser shows it all the same.
http::Response page(const Asked& asked) {
  http::Response response = serve::page();
  if (!asked.privileged) {
    response.status = 401;
    response.headers["WWW-Authenticate"] = "Bearer";
  }
  return response;
}

http::Response session(const Asked& asked) {
  const std::string name =
      asked.monitor.look([](const Monitor::View& view) { return view.report.evidence->nodes[0].name; });
  return serve::session("agent", name, asked.options.version,
                        asked.door.tokens.holder(asked.request).value_or(Grant{}));
}

http::Response link(const Asked& asked) {
  if (asked.door.url.get().empty()) throw Refusal(409, "the agent listens on no address");
  return json(fmt::format("{}/#signin={}", asked.door.url.get(),
                          asked.door.tokens.new_code({.name = asked.query.text("name")})));
}

http::Response evidence(const Asked& asked) {
  std::vector<Node> nodes;
  if (asked.query.has("at")) {
    nodes = serve::nodes_of(serve::evidence_at(asked.history(), asked.query.time("at")));
  } else {
    if (asked.query.text("root") != os::Directory(asked.options.root).identity()) {
      throw Refusal(409, "the agent watches another root");
    }
    nodes = asked.monitor.look([](const Monitor::View& view) {
      if (!view.fresh) throw Unavailable("the agent has no fresh samples");
      return serve::nodes_of(*view.report.evidence);
    });
  }
  if (!asked.privileged) serve::keep_to_user(nodes, *asked.request.peer);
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
  asked.monitor.pause(asked.query.number("seconds", "", 1, longest_pause));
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
  size_t largest_body = size_t{64} << 10;
};

constexpr Route routes[] = {
    {"GET", "/metrics", Who::anyone, "*", metrics},
    {"GET", "/healthz", Who::anyone, "*", health},
    {"GET", "/", Who::anyone, "*", page},
    {"POST", "/api/v1/signin", Who::anyone, "",
     [](const Asked& asked) { return asked.door.tokens.sign_in(asked.request); }},
    {"POST", "/api/v1/signout", Who::token_holders, "",
     [](const Asked& asked) { return asked.door.tokens.sign_out(asked.request); }},
    {"GET", "/api/v1/session", Who::token_holders, "", session},
    {"POST", "/api/v1/explain", Who::token_holders, "",
     [](const Asked& asked) { return serve::explain(asked.request.body); }, serve::largest_upload},
    {"GET", "/api/v1/report", Who::token_holders, "at", report},
    {"GET", "/api/v1/status", Who::token_holders, "",
     [](const Asked& asked) { return json(present::status_json(status_of(asked))); }},
    {"GET", "/api/v1/events", Who::token_holders, "since until limit",
     [](const Asked& asked) { return json(present::entries_json(entries(asked))); }},
    {"GET", "/api/v1/series", Who::token_holders, "scope signal device since until step", series},
    {"GET", "/api/v1/signals", Who::token_holders, "", [](const Asked&) { return json(present::signals_json()); }},
    {"GET", "/api/v1/openapi.json", Who::token_holders, "", [](const Asked&) { return serve::openapi(); }},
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
    {"POST", "/local/link", Who::local_operators, "name role", link},
    {"POST", "/local/pause", Who::local_operators, "seconds", pause},
    {"POST", "/local/resume", Who::local_operators, "", resume},
    {"POST", "/local/silence", Who::local_operators, "", silence},
    {"POST", "/local/forget", Who::local_operators, "",
     [](const Asked& asked) { return asked.monitor.forget_baseline(), json("{}"); }},
};

// Gives the route, and whether the caller may see everything. Throws Refusal.
std::pair<const Route*, bool> authorise(const http::Request& request, const Door& door) {
  door.origins.check(request);
  const bool privileged =
      request.peer ? request.peer == 0 || request.peer == ::geteuid() : door.tokens.holder(request).has_value();
  const Route* route = std::ranges::find(routes, request.path, &Route::path);
  const bool known = route != std::end(routes) && (request.peer || route->who < Who::local_users);
  const bool open = known && (route->who == Who::anyone || route->who == Who::local_users);
  if (!open && !privileged) {
    throw request.peer ? Refusal(403, "only root and the agent's own user may do that; use sudo")
                       : Refusal(401, "this needs the header Authorization: Bearer TOKEN");
  }
  if (!known) throw Refusal(404, "there is nothing here; /api/v1/openapi.json lists what there is");
  serve::require_form(request, route->method, route->parameters);
  return {route, privileged};
}

}  // namespace

std::variant<size_t, http::Response> admit(const http::Request& request, const Door& door) {
  return serve::admitting([&] {
    const Route* route = authorise(request, door).first;
    return route->method == "POST" ? route->largest_body : 0;
  });
}

http::Response answer(const http::Request& request, Door& door) {
  return serve::answering([&] {
    const auto [route, privileged] = authorise(request, door);
    return route->serve({request, {request.query}, door, door.options, door.monitor, privileged});
  });
}

}  // namespace gpuvet::agent
