#include "cli/agent_link.hpp"

#include <unistd.h>

#include <boost/json/parse.hpp>

#include "agent/agent.hpp"
#include "hub/hub.hpp"
#include "os/file.hpp"
#include "os/time.hpp"
#include "serve/past.hpp"
#include "wire/wire.hpp"

namespace gpuvet::cli {
namespace {

constexpr const char* system_folder = "/var/lib/gpuvet";

store::History own_history(const Settings& settings) {
  for (const std::string& folder : state_folders(settings)) {
    const os::Contents start = os::read_file(agent::history_in(folder), 1);
    if (start) return store::History(agent::history_in(folder));
    if (start.denied()) {
      throw UsageError(fmt::format("no agent is running, and its history in {} is private; use sudo", folder));
    }
  }
  throw UsageError(fmt::format("there is no history in {}; gpuvet agent records one", listed(state_folders(settings))));
}

}  // namespace

std::vector<std::string> state_folders(const Settings& settings) {
  if (settings.state) return {*settings.state};
  const char *state = std::getenv("XDG_STATE_HOME"), *home = std::getenv("HOME");
  if (::geteuid() == 0 || (!state && !home)) return {system_folder};
  return {state ? std::string(state) + "/gpuvet" : std::string(home) + "/.local/state/gpuvet", system_folder};
}

const std::string& Reply::accepted() const {
  if (status == 200) return body;
  boost::json::error_code error;
  const boost::json::value refusal = boost::json::parse(body, error);
  const boost::json::value* why = refusal.find_pointer("/error", error);
  throw UsageError(why && why->is_string() ? std::string(why->get_string())
                                           : fmt::format("it answered with status {}", status));
}

std::optional<Reply> ask(std::string_view server, const Settings& settings, const std::string& target,
                         const http::Call& call) {
  const std::vector<std::string> folders = state_folders(settings);
  for (const std::string& folder : folders) {
    try {
      http::Response response =
          http::fetch_local(server == "hub" ? hub::socket_in(folder) : agent::socket_in(folder), target, call);
      return Reply{response.status, std::move(response.body), folder == folders[0]};
    } catch (const http::NobodyListens&) {
      continue;
    } catch (const http::Error& error) {
      throw UsageError(fmt::format("the {} does not answer: {}", server, error.what()));
    }
  }
  return std::nullopt;
}

std::string require(std::string_view server, const Settings& settings, const std::string& target,
                    const http::Call& call) {
  const std::optional<Reply> reply = ask(server, settings, target, call);
  if (!reply) {
    throw UsageError(fmt::format("no {} is running with its state in {}", server, listed(state_folders(settings))));
  }
  return reply->accepted();
}

std::optional<Evidence> evidence_from_agent(const Settings& settings) {
  if (settings.root_is_flag || settings.window > sliding_span) return std::nullopt;
  const auto fetch = [&]() -> std::optional<Evidence> {
    try {
      // Little patience: a check must still answer within 3 s by itself.
      const auto reply =
          ask("agent", settings, "/local/evidence?root=" + os::Directory(settings.root).identity(), {.seconds = 0.4});
      if (reply && reply->status == 200) return serve::evidence_of(wire::decode<std::vector<Node>>(reply->body));
    } catch (const std::runtime_error&) {  // such as a stuck agent, or one of another version
      return std::nullopt;
    }
    return std::nullopt;
  };
  std::optional<Evidence> evidence = fetch();
  if (!evidence || settings.window <= 1) return evidence;
  os::sleep_until(os::now() + settings.window);  // a longer window is asked for to catch what comes next
  return fetch();
}

Evidence evidence_in_history(const Settings& settings, double time) {
  const auto reply = ask("agent", settings, fmt::format("/local/evidence?at={:.3f}", time));
  return reply ? serve::evidence_of(wire::decode<std::vector<Node>>(reply->accepted()))
               : serve::evidence_at(own_history(settings), time);
}

std::vector<Entry> entries_in_history(const Settings& settings, double since, double until, size_t most) {
  const auto reply =
      ask("agent", settings, fmt::format("/local/entries?since={:.3f}&until={:.3f}&limit={}", since, until, most));
  return reply ? wire::decode<std::vector<Entry>>(reply->accepted())
               : own_history(settings).entries(since, until, most);
}

}  // namespace gpuvet::cli
