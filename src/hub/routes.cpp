#include "hub/routes.hpp"

#include <unistd.h>

#include <boost/json/parse.hpp>

#include "diagnose/diagnose.hpp"
#include "hub/reports.hpp"
#include "os/time.hpp"
#include "present/fleet.hpp"
#include "present/watch.hpp"
#include "wire/wire.hpp"

namespace gpuvet::hub {
namespace {

using serve::json;
using serve::Refusal;

constexpr std::string_view agent_prefix = "node:";

struct Asked {
  const http::Request& request;
  serve::Query query;
  Door& door;
  Grant holder;

  std::string node() const {
    if (query.text("node").empty()) throw Refusal(400, "node must name a node; /api/v1/fleet lists them");
    return query.text("node");
  }
};

http::Response join(const Asked& asked) {
  constexpr size_t token_length = 64;
  const auto wanted = wire::decode<Join>(asked.request.body);
  if (!is_node_name(wanted.node) || wanted.token.size() != token_length) {
    throw Refusal(400, "it needs a host name, and a token of 64 characters");
  }
  const std::string name = std::string(agent_prefix) + wanted.node;
  serve::Tokens& tokens = asked.door.tokens;
  try {
    tokens.add(wanted.token, {.name = name, .role = Role::agent});
  } catch (const Refusal& refusal) {
    const auto& after = asked.door.options.rejoin_after;
    if (refusal.status != 409 || !after) throw;
    const std::vector<Grant> all = tokens.named();
    const auto held = std::ranges::find(all, name, &Grant::name);
    const double held_for = held == all.end() ? 0 : os::wall_time() - held->created;
    if (std::min(asked.door.fleet.members().silent_for(wanted.node).value_or(held_for), held_for) < after) throw;
    tokens.remove(name);
    tokens.add(wanted.token, {.name = name, .role = Role::agent});
  }
  return json("{}\n");
}

http::Response push(const Asked& asked) {
  constexpr size_t largest_head = size_t{256} << 10;
  const std::string node = asked.holder.name.substr(agent_prefix.size());
  const std::string& body = asked.request.body;
  const std::string_view head = before(body, "\n");
  if (head.size() > largest_head) throw Refusal(413, "the report's first line is over 256 KiB");
  auto pushed = wire::decode<Push>(head);
  if (pushed.protocol != hub_protocol) {
    throw Refusal(400, fmt::format("the agent speaks protocol {}, and this hub {}; upgrade the hub first",
                                   pushed.protocol, hub_protocol));
  }
  if (pushed.digest) {
    if (pushed.digest->node.name != node) throw Refusal(403, fmt::format("this token is for the node {} alone", node));
    validate(*pushed.digest);
    pushed.digest->clock_ahead = std::clamp(pushed.time - os::wall_time(), -1e10, 1e10);
  }
  // What is wrong now counts even if its history is damaged.
  const Members::Heard heard = asked.door.fleet.members().hear(node, std::move(pushed.digest));
  if (heard.changed) asked.door.fleet.bell().ring();
  try {
    const store::Progress progress =
        asked.door.history.receive(node, {pushed.stream, pushed.first, pushed.count,
                                          body.substr(std::min(head.size() + 1, body.size())), pushed.oldest});
    return json(wire::encode(Receipt{progress.stream, progress.received, progress.stored, heard.wants_digest}));
  } catch (const store::BadParcel& error) {
    throw Refusal(422, error.what());
  }
}

http::Response fleet(const Asked& asked) {
  const std::shared_ptr<const Published> latest = asked.door.fleet.published();
  std::call_once(latest->rendered, [&] {
    latest->json = present::fleet_json_head(latest->view);
    latest->tag = fmt::format("\"{:x}\"", std::hash<std::string>()(latest->json));
    latest->json += present::fleet_json_tail(latest->view);
  });
  const auto known = asked.request.headers.find("if-none-match");
  if (known != asked.request.headers.end() && known->second == latest->tag) {
    return {.status = 304, .headers = {{"ETag", latest->tag}}};
  }
  return {.body = latest->json, .headers = {{"ETag", latest->tag}}};
}

http::Response report(const Asked& asked) {
  const Door& door = asked.door;
  if (asked.query.has("at")) {
    return json(past_report(asked.node(), asked.query.time("at"), door.history, door.options.policy));
  }
  const std::shared_ptr<const Published> latest = door.fleet.published();
  if (!asked.query.has("node")) return json(fleet_report(latest->view));
  const FleetNode* node = latest->find(asked.node());
  if (!node) throw Refusal(404, "no node of that name has reported");
  return json(node_report(*node, door.history, door.options.policy));
}

http::Response events(const Asked& asked) {
  const auto [since, until] = asked.query.span("1d");
  std::vector<Entry> entries;
  for (store::NodeEntry& each :
       asked.door.history.entries(asked.query.text("node"), since, until, asked.query.limit())) {
    entries.emplace_back(std::move(each.entry)).node = std::move(each.node);
  }
  return json(present::entries_json(entries));
}

http::Response series(const Asked& asked) {
  return serve::series(asked.query,
                       [&](const store::SeriesQuery& query) { return asked.door.history.series(asked.node(), query); });
}

http::Response health(const Asked& asked) {
  constexpr double longest_step = 30;
  if (os::now() - asked.door.fleet.published()->made > longest_step) throw Refusal(503, "the hub has stopped judging");
  return json(present::texts_json({{"status", "ok"}}));
}

http::Response metrics(const Asked& asked) {
  const Fleet& fleet = asked.door.fleet;
  return {.content_type = serve::metrics_type,
          .body = present::fleet_metrics(fleet.published()->view, fleet.sources())};
}

// A misspelt field must not be passed over: "udno" would acknowledge.
void require_fields(const Asked& asked, std::string_view known) {
  boost::json::error_code error;
  const boost::json::value body = boost::json::parse(asked.request.body, error);
  if (!body.is_object()) throw Refusal(400, "the body must be a JSON object");
  for (const auto& field : body.get_object()) {
    const std::string_view name = field.key();
    if (!has(words(known), name)) {
      throw Refusal(400, fmt::format("there is no field \"{}\"; there are: {}", name, known));
    }
  }
}

void require_sound(double seconds, const std::string& note) {
  if (seconds < 1 || seconds > 366 * 86400) throw Refusal(400, "seconds must be from 1 to a year's");
  if (note.size() > 1000) throw Refusal(400, "the note is over 1,000 bytes");
}

http::Response acknowledge(const Asked& asked) {
  require_fields(asked, "incident seconds note undo");
  const auto wanted = wire::decode<IncidentAck>(asked.request.body);
  if (wanted.incident.empty()) throw Refusal(400, "it needs an incident's id");
  require_sound(wanted.seconds, wanted.note);
  asked.door.fleet.acknowledge(
      wanted.incident, {.by = asked.holder.name, .note = wanted.note, .seconds = wanted.seconds, .undo = wanted.undo});
  return json("{}\n");
}

http::Response silence(const Asked& asked) {
  require_fields(asked, "nodes rules seconds note undo");
  const auto wanted = wire::decode<SilenceRequest>(asked.request.body);
  if (!wanted.undo.empty()) {
    asked.door.fleet.end_silence(wanted.undo, asked.holder.name);
    return json("{}\n");
  }

  if (!wanted.nodes || !wanted.rules) throw Refusal(400, "it needs nodes and rules, where an empty list means all");
  require_sound(wanted.seconds, wanted.note);
  for (const std::string& rule : *wanted.rules) {
    if (std::ranges::count(diagnose::rules(), rule, &RuleInfo::id) == 0) {
      throw Refusal(400, fmt::format("there is no rule \"{}\"", rule));
    }
  }
  const std::shared_ptr<const Published> latest = asked.door.fleet.published();
  for (const std::string& node : *wanted.nodes) {
    if (!latest->find(node)) throw Refusal(400, fmt::format("there is no node \"{}\"", node));
  }
  const std::string id = asked.door.fleet.silence(
      {os::wall_time() + wanted.seconds, *wanted.rules, asked.holder.name, wanted.note, *wanted.nodes});
  return json(present::texts_json({{"id", id}}));
}

Grant grant_wanted(const Asked& asked) {
  Grant grant{.name = asked.query.text("name")};
  const std::string role = asked.query.text("role");
  if (role != "reader" && role != "operator" && role != "join") {
    throw Refusal(400, "the role must be reader, operator or join");
  }
  grant.role = role == "reader" ? Role::reader : role == "join" ? Role::join : Role::operates;
  if (!is_node_name(grant.name) || grant.name.starts_with(agent_prefix)) {
    throw Refusal(400, "the name must be plain text, and not start with node:");
  }
  return grant;
}

http::Response link(const Asked& asked) {
  return json(fmt::format("{}/#signin={}", asked.door.url.get(), asked.door.tokens.new_code(grant_wanted(asked))));
}

http::Response create_token(const Asked& asked) {
  const Grant grant = grant_wanted(asked);
  const std::string token = http::new_token();
  asked.door.tokens.add(token, grant);
  asked.door.fleet.note(fmt::format("The {} token {} was made.", name_of(grant.role), grant.name));
  return json(token);
}

http::Response end_token(const Asked& asked) {
  const std::string name = asked.query.text("name");
  const bool removes = asked.query.has("remove");
  const bool had_token = removes ? asked.door.tokens.remove(name) : asked.door.tokens.revoke(name);
  const bool was_member =
      removes && name.starts_with(agent_prefix) && asked.door.fleet.members().remove(name.substr(agent_prefix.size()));
  if (!had_token && !was_member) {
    throw Refusal(404, fmt::format("there is no token or session named \"{}\"; gpuvet token lists them", name));
  }
  asked.door.fleet.note(fmt::format("The token {} was {}.", name, removes ? "removed" : "revoked"));
  return json("{}");
}

enum class Who { anyone, joiners, agents, readers, operators, local_operators };

struct Route {
  std::string_view method, path;
  Who who;
  std::string_view parameters;
  http::Response (*serve)(const Asked&);
  size_t largest_body = 0;
};

constexpr Route routes[] = {
    {"POST", "/api/v1/push", Who::agents, "", push, size_t{2} << 20},
    {"POST", "/api/v1/join", Who::joiners, "", join, 1024},
    {"GET", "/", Who::anyone, "*", [](const Asked&) { return serve::page(); }},
    {"GET", "/healthz", Who::anyone, "*", health},
    {"POST", "/api/v1/signin", Who::anyone, "",
     [](const Asked& asked) { return asked.door.tokens.sign_in(asked.request); }, 256},
    {"POST", "/api/v1/signout", Who::readers, "",
     [](const Asked& asked) { return asked.door.tokens.sign_out(asked.request); }, 256},
    {"GET", "/api/v1/session", Who::readers, "",
     [](const Asked& asked) {
       return serve::session("hub", asked.door.options.history.site, asked.door.options.version, asked.holder);
     }},
    {"GET", "/metrics", Who::readers, "*", metrics},
    {"GET", "/api/v1/fleet", Who::readers, "", fleet},
    {"GET", "/api/v1/report", Who::readers, "node at", report},
    {"GET", "/api/v1/events", Who::readers, "node since until limit", events},
    {"GET", "/api/v1/series", Who::readers, "node scope signal device since until step", series},
    {"GET", "/api/v1/signals", Who::readers, "", [](const Asked&) { return json(present::signals_json()); }},
    {"GET", "/api/v1/openapi.json", Who::readers, "", [](const Asked&) { return serve::openapi(); }},
    {"POST", "/api/v1/explain", Who::readers, "", [](const Asked& asked) { return serve::explain(asked.request.body); },
     serve::largest_upload},
    {"POST", "/api/v1/ack", Who::operators, "", acknowledge, 8192},
    {"POST", "/api/v1/silence", Who::operators, "", silence, size_t{1} << 20},
    {"POST", "/local/link", Who::local_operators, "name role", link},
    {"GET", "/local/tokens", Who::local_operators, "",
     [](const Asked& asked) { return json(wire::encode(asked.door.tokens.named())); }},
    {"POST", "/local/create-token", Who::local_operators, "name role", create_token},
    {"POST", "/local/end-token", Who::local_operators, "name remove", end_token},
};

bool may(Role role, Who who) {
  if (role == Role::operates) return who == Who::readers || who == Who::operators;
  return who == (role == Role::join ? Who::joiners : role == Role::agent ? Who::agents : Who::readers);
}

// Throws Refusal.
std::pair<const Route*, Grant> authorise(const http::Request& request, const Door& door) {
  const Route* route = std::ranges::find(routes, request.path, &Route::path);
  const bool known = route != std::end(routes) && request.peer.has_value() == (route->who == Who::local_operators);
  if (request.path != "/healthz") door.origins.check(request);
  if (request.peer && request.peer != 0 && request.peer != ::geteuid()) {
    throw Refusal(403, "only root and the hub's own user may do that; use sudo");
  }
  const std::optional<Grant> holder = door.tokens.holder(request);
  const bool open = request.peer || (known && route->who == Who::anyone);
  if (!open && !holder) throw Refusal(401, "this needs the header Authorization: Bearer TOKEN");
  if (!known) throw Refusal(404, "there is nothing here; /api/v1/openapi.json lists what there is");
  if (!open && !may(holder->role, route->who)) {
    throw Refusal(403, fmt::format("a token of the role {} may not do that", name_of(holder->role)));
  }
  serve::require_form(request, route->method, route->parameters);
  return {route, holder.value_or(Grant{})};
}

}  // namespace

std::variant<size_t, http::Response> admit(const http::Request& request, Door& door) {
  return serve::admitting([&] {
    const auto [route, holder] = authorise(request, door);
    if (route->who == Who::agents && !door.fleet.members().allows(holder.name.substr(agent_prefix.size()))) {
      throw Refusal(429, "this node reports too often");
    }
    return route->largest_body;
  });
}

http::Response answer(const http::Request& request, Door& door) {
  return serve::answering([&] {
    auto [route, holder] = authorise(request, door);
    return route->serve({request, {request.query}, door, std::move(holder)});
  });
}

}  // namespace gpuvet::hub
