// The agent and the hub, and the commands that talk to them.

#include <unistd.h>

#include "agent/agent.hpp"
#include "cli/agent_link.hpp"
#include "cli/commands.hpp"
#include "cli/evidence.hpp"
#include "cli/server_settings.hpp"
#include "hub/hub.hpp"
#include "os/dates.hpp"
#include "os/file.hpp"
#include "os/time.hpp"
#include "present/present.hpp"
#include "present/watch.hpp"
#include "store/ack_file.hpp"
#include "track/ack.hpp"
#include "wire/wire.hpp"

namespace gpuvet::cli {
namespace {

// From the environment: a static program cannot ask a site's user directory.
std::string user_name() {
  for (const char* variable : {"SUDO_USER", "USER", "LOGNAME"}) {
    if (const char* name = std::getenv(variable)) return name;
  }
  return fmt::format("uid {}", ::getuid());
}

std::string with_zone(double time) { return os::local_time(time, "%F %T %Z"); }

http::Call post(std::string body = "") { return {.method = "POST", .body = std::move(body)}; }

// With no agent, or one that is not ours to command, it counts for this user's checks alone.
std::vector<Ack> acknowledge_alone(const AckRequest& request, const Settings& settings) {
  const std::string node = os::Directory(settings.root).line("proc/sys/kernel/hostname");
  const Evidence evidence = request.undo ? Evidence{} : with_baseline(this_node(settings), settings);
  const Report report = judge(evidence, settings);
  std::vector<Ack> added;
  store::edit_acks(state_folders(settings)[0], [&](std::vector<Ack>& acks) {
    request.undo ? track::withdraw(request, node, acks)
                 : void(added = track::acknowledge(request, {&report}, os::wall_time(), acks));
  });
  return added;
}

}  // namespace

std::vector<Ack> read_acks(const Settings& settings) {
  std::vector<Ack> acks;
  for (const std::string& folder : state_folders(settings)) {
    try {
      std::ranges::move(store::read_acks(folder), std::back_inserter(acks));
    } catch (const store::Error& error) {
      complain(fmt::format("{}; its acknowledgements do not apply", error.what()));
    }
  }
  return acks;
}

Exit ack_command(AckRequest request, const Settings& settings, const Output& output) {
  if (request.ids.empty()) {
    const std::string node = os::Directory(settings.root).line("proc/sys/kernel/hostname");
    std::vector<Ack> acks = read_acks(settings);
    std::erase_if(acks, [&](const Ack& ack) { return ack.node != node || track::expired(ack, os::wall_time()); });
    print(acks.empty() ? "Nothing is acknowledged on this node.\n" : present::ack_list(acks, output.style));
    return nothing_to_do;
  }
  request.by = user_name();
  const auto reply = ask("agent", settings, "/local/ack", post(wire::encode(request)));
  const bool alone = !reply || (reply->status == 403 && !reply->from_own_folder);
  const std::vector<Ack> added =
      alone ? acknowledge_alone(request, settings) : wire::decode<std::vector<Ack>>(reply->accepted());
  print(request.undo ? "Withdrawn.\n" : "Acknowledged:\n" + present::ack_list(added, output.style));
  if (reply && alone) complain("this counts for your own checks only; to tell the agent, use sudo");
  return nothing_to_do;
}

Exit agent_command(const Settings& settings) {
  agent::run(agent_options(settings));
  return nothing_to_do;
}

Exit hub_command(const Settings& settings) {
  hub::run(hub_options(settings));
  return nothing_to_do;
}

Exit link_command(const TokenRequest& request, const Settings& settings) {
  const std::string target = fmt::format("/local/link?name={}&role={}",
                                         http::percent_encoded(request.name.value_or(user_name())), request.role);
  std::optional<Reply> reply = request.of_agent ? std::nullopt : ask("hub", settings, target, post());
  if (!reply) reply = ask("agent", settings, target, post());
  if (!reply) {
    throw UsageError(fmt::format("no hub or agent is running with its state in {}", listed(state_folders(settings))));
  }
  print(printable(reply->accepted()) + '\n');
  return nothing_to_do;
}

Exit token_command(const TokenRequest& request, const Settings& settings, const Output& output) {
  if (request.name) {
    const std::string target = fmt::format("/local/create-token?name={}&role={}", http::percent_encoded(*request.name),
                                           http::percent_encoded(request.role));
    print(require("hub", settings, target, post()) + '\n');
  } else if (const auto& name = request.revoke ? request.revoke : request.remove) {
    require("hub", settings,
            fmt::format("/local/end-token?name={}{}", http::percent_encoded(*name), request.remove ? "&remove=1" : ""),
            post());
    print(request.remove ? "Removed.\n" : "Revoked.\n");
  } else {
    print(present::tokens_text(wire::decode<std::vector<Grant>>(require("hub", settings, "/local/tokens")), with_zone,
                               output.style));
  }
  return nothing_to_do;
}

Exit history_command(const HistoryRequest& request, const Settings& settings, const Output& output) {
  const double since = std::max(moment("--since", request.since), 0.0),
               until = request.until ? moment("--until", *request.until) : 9e10;
  if (since > until) {
    throw UsageError(fmt::format("--since, {}, is after --until, {}", with_zone(since), with_zone(until)));
  }
  const std::vector<Entry> entries = entries_in_history(settings, since, until, request.limit);
  if (output.json) {
    print(present::entries_json(entries));
  } else {
    print(fmt::format(fmt::runtime(entries.empty() ? "Nothing is on record since {}.\n" : "Since {}:\n"),
                      with_zone(since)));
    print(present::entries_text(entries, [](double time) { return os::local_time(time); }, output.style));
  }
  if (entries.size() == request.limit) {
    complain(fmt::format("these are the last {}; --limit or --until shows earlier ones", request.limit));
  }
  return nothing_to_do;
}

Exit status_command(const Settings& settings, const Output& output) {
  const auto status = wire::decode<AgentStatus>(require("agent", settings, "/local/status"));
  print(output.json ? present::status_json(status) : present::status_text(status, with_zone, output.style));
  return nothing_to_do;
}

// Fixes hold both commands, so with no agent they succeed.
Exit pause_command(std::optional<double> seconds, const Settings& settings) {
  const auto reply =
      ask("agent", settings, seconds ? fmt::format("/local/pause?seconds={}", *seconds) : "/local/resume", post());
  if (!reply) {
    print(fmt::format("No agent is running with its state in {}, so there is nothing to {}.\n",
                      printable(listed(state_folders(settings))), seconds ? "pause" : "resume"));
  } else if (const auto status = wire::decode<AgentStatus>(reply->accepted()); status.paused_until) {
    print(fmt::format("The agent has let go of the GPUs until {}, or until gpuvet resume.\n",
                      with_zone(*status.paused_until)));
  } else {
    print("The agent reads the GPUs again.\n");
  }
  return nothing_to_do;
}

Exit silence_command(const AckRequest& request, const Settings& settings) {
  Silence silence{.until = os::wall_time() + request.seconds, .by = user_name(), .note = request.note};
  for (const std::string& rule : request.ids) silence.rules.emplace_back(rule_named(rule).id);
  require("agent", settings, "/local/silence", post(request.undo ? "" : wire::encode(silence)));
  print(request.undo
            ? "Alerts are sent again.\n"
            : fmt::format("No alert is sent{} until {}. Findings are still recorded.\n",
                          silence.rules.empty() ? "" : " for " + listed(silence.rules), with_zone(silence.until)));
  return nothing_to_do;
}

Exit baseline_command(bool forget, const Settings& settings) {
  if (forget) {
    require("agent", settings, "/local/forget", post());
    print("The baseline is forgotten. The agent learns another once the node has been healthy for a while.\n");
  } else {
    print(snapshot_of(wire::decode(require("agent", settings, "/local/baseline"))));
  }
  return nothing_to_do;
}

}  // namespace gpuvet::cli
