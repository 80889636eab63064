#include "cli/server_settings.hpp"

#include <cstring>

#include "agent/agent.hpp"
#include "cli/agent_link.hpp"
#include "cli/commands.hpp"
#include "cli/evidence.hpp"
#include "hub/hub.hpp"
#include "os/file.hpp"

namespace gpuvet::cli {
namespace {

using Agent = agent::Options;
using Hub = hub::Options;
using Text = const std::string&;

double number(Text text, double least, double most, std::string_view unit) {
  std::string_view digits = trim(text);
  if (digits.ends_with(unit)) digits = trim(digits.substr(0, digits.size() - unit.size()));
  const auto value = parse_number(digits);
  if (!value || value < least || value > most) {
    throw UsageError(fmt::format("it must be a number of {} from {:g} to {:g}", unit, least, most));
  }
  return *value;
}

notify::Receiver receiver(Text url) { return {http::Url::parse(trim(url))}; }

std::pair<std::string, std::string> name_and_value(Text text) {
  const size_t end = text.find_first_of(":=");
  if (end == std::string::npos || trim(text.substr(0, end)).empty()) throw UsageError("it must be NAME=VALUE");
  return {std::string(trim(text.substr(0, end))), std::string(trim(text.substr(end + 1)))};
}

template <class Part>
Part& needing(std::optional<Part>& part, std::string_view flag) {
  if (!part) throw UsageError(fmt::format("it needs {}", flag));
  return *part;
}

void trust(serve::AlertReceivers& receivers, Text path) {
  if (const os::Contents start = os::read_file(path, 1); !start) throw UsageError(std::strerror(start.error));
  for (auto* kind : {&receivers.alertmanagers, &receivers.webhooks}) {
    for (notify::Receiver& each : *kind) each.authorities = path;
  }
}

void trust_as_agent(Agent& options, Text path) {
  trust(options.receivers, path);
  if (options.otlp) options.otlp->authorities = path;
  if (options.hub) options.hub->authorities = path;
}

void serve_as_dcgm(Agent& options, Text label) {
  if (label != "Hostname" && label != "hostname") {
    throw UsageError("it must be Hostname or hostname, as your dashboards have it");
  }
  options.dcgm_host_label = label;
}

void report_to_hub(Agent& options, Text text) {
  const http::Url url = http::Url::parse(trim(text));
  const bool local = url.host == "localhost" || url.host == "::1" ||
                     (url.host.starts_with("127.") && url.host.find_first_not_of("0123456789.") == std::string::npos);
  if (!url.tls && !local) {
    throw UsageError("a hub on another machine must be https, or the token would travel in clear");
  }
  options.hub = {url};
}

void add_label(Agent& options, Text text) {
  options.labels.insert(name_and_value(text));
  if (options.labels.size() > most_labels || text.size() > 256) {
    throw UsageError(fmt::format("there may be {} of 256 bytes each", most_labels));
  }
}

void set_public_url(Hub& options, Text text) {
  options.url = http::Url::parse(trim(text));
  if (options.url->target.size() > 1 || !options.url->credentials.empty()) {
    throw UsageError("it must be a scheme, a host and a port alone");
  }
}

bool is_on(Text text) {
  if (text != "true" && text != "false") throw UsageError("it must be true or false");
  return text == "true";
}

template <class Options>
struct Setting : ServerSetting {
  std::function<void(Options&, Text)> apply;  // throws, with what the value must be
};

store::Retention& retention(Agent& options) { return options.retention; }
store::Retention& retention(Hub& options) { return options.history.retention; }

// Settings are applied in order, and these come first.
template <class Options>
std::vector<Setting<Options>> with_shared(std::initializer_list<Setting<Options>> own) {
  std::vector<Setting<Options>> all{
      {{"tls-cert", "FILE", "Serve TLS with this certificate chain"},
       [](Options& to, Text path) { to.listeners.certificate = path; }},
      {{"tls-key", "FILE", "Its private key"}, [](Options& to, Text path) { to.listeners.key = path; }},
      {{"alertmanager", "URL", "Send alerts here", true},
       [](Options& to, Text url) { to.receivers.alertmanagers.push_back(receiver(url)); }},
      {{"webhook", "URL", "Post each incident here", true},
       [](Options& to, Text url) { to.receivers.webhooks.push_back(receiver(url)); }},
      {{"clear-after", "TIME", "How long a fault must be gone to clear (5m)"},
       [](Options& to, Text text) { to.timing.clear_after = duration(text, 0); }},
      {{"keep-samples", "TIME", "History at full resolution (1d)"},
       [](Options& to, Text text) { retention(to).fine = duration(text, 60); }},
      {{"keep-minutes", "TIME", "Coarse history (30d)"},
       [](Options& to, Text text) { retention(to).coarse = duration(text, 60); }},
      {{"keep-events", "TIME", "Findings and events (365d)"},
       [](Options& to, Text text) { retention(to).entries = duration(text, 60); }}};
  all.insert(all.end(), own);
  return all;
}

const auto& agent_table() {
  static const auto table = with_shared<Agent>({
      {{"history-size", "MB", "Cap on the history (256)"},
       [](Agent& to, Text text) { to.retention.bytes = number(text, 8, 1e7, "MB") * 1e6; }},
      {{"open-after", "TIME", "How long a fault must last to open (10s)"},
       [](Agent& to, Text text) { to.timing.open_after = duration(text, 1); }},
      {{"listen", "ADDRESS", "Where to serve (127.0.0.1:9747), or none"},
       [](Agent& to, Text text) { to.listeners.address = text == "none" ? "" : text; }},
      {{"token-file", "FILE", "The API's token, instead of a new one"},
       [](Agent& to, Text path) { to.token_file = path; }},
      {{"dcgm-metrics", "LABEL", "Also serve dcgm-exporter's names, with the label Hostname or hostname"},
       serve_as_dcgm},
      {{"otlp", "URL", "Push metrics and events to this OTLP/HTTP base"},
       [](Agent& to, Text url) { to.otlp = receiver(url); }},
      {{"otlp-interval", "TIME", "Between pushes of metrics (15s)"},
       [](Agent& to, Text text) { to.otlp_interval = duration(text, 1); }},
      {{"otlp-header", "NAME=VALUE", "A header for those pushes", true},
       [](Agent& to, Text text) { needing(to.otlp, "--otlp").headers.insert(name_and_value(text)); }},
      {{"hub", "URL", "Report to this hub"}, report_to_hub},
      {{"join-token-file", "FILE", "The hub's join token, for the first report"},
       [](Agent& to, Text path) { needing(to.hub, "--hub").join_token_file = path; }},
      {{"hub-interval", "TIME", "Between samples sent to it (10s)"},
       [](Agent& to, Text text) { needing(to.hub, "--hub").interval = duration(text, 1, 600); }},
      {{"label", "NAME=VALUE", "For finding the node at the hub, such as rack=a1", true}, add_label},
      {{"ca-file", "FILE", "Authorities to trust, instead of the system's"}, trust_as_agent},
      {{"budget", "PERCENT", "Share of the time that reading may take (10)"},
       [](Agent& to, Text text) { to.budget = number(text, 0.01, 100, "%") / 100; }},
  });
  return table;
}

const auto& hub_table() {
  static const auto table = with_shared<Hub>({
      {{"history-size", "MB", "Cap on the history (20000)"},
       [](Hub& to, Text text) { to.history.retention.bytes = number(text, 8, 1e10, "MB") * 1e6; }},
      {{"open-after", "TIME", "How long drift or an outlier must last to open (1m)"},
       [](Hub& to, Text text) { to.timing.open_after = duration(text, 1); }},
      {{"listen", "ADDRESS", "Where to serve (127.0.0.1:9748)"},
       [](Hub& to, Text text) { to.listeners.address = text; }},
      {{"url", "URL", "The address by which browsers reach it"}, set_public_url},
      {{"behind-proxy", "", "A proxy at that address provides TLS"},
       [](Hub& to, Text text) { to.behind_proxy = is_on(text); }},
      {{"store", "URL", "Keep history in this ClickHouse, instead of SQLite"},
       [](Hub& to, Text url) { to.history.clickhouse = trim(url); }},
      {{"site", "NAME", "Its name, among hubs that share one (the host's)"},
       [](Hub& to, Text name) { to.history.site = trim(name); }},
      {{"rejoin-after", "TIME", "Let a node that was silent this long join again (never)"},
       [](Hub& to, Text text) { to.rejoin_after = duration(text, 1); }},
      {{"ca-file", "FILE", "Authorities to trust, instead of the system's"},
       [](Hub& to, Text path) { trust(to.receivers, to.history.authorities = path); }},
  });
  return table;
}

template <class Options>
Options with_settings(Options options, const std::vector<Setting<Options>>& table, const GivenByName& all) {
  for (const Setting<Options>& setting : table) {
    const auto given = all.find(setting.name);
    if (given == all.end()) continue;
    try {
      if (!setting.repeats && given->second.values.size() > 1) throw UsageError("it takes one value");
      for (const std::string& value : given->second.values) setting.apply(options, value);
    } catch (const std::runtime_error& error) {
      throw UsageError(fmt::format("{}: {}", given->second.origin, error.what()));
    }
  }
  if (options.listeners.certificate.empty() != options.listeners.key.empty()) {
    throw UsageError("--tls-cert and --tls-key go together");
  }
  return options;
}

}  // namespace

std::vector<ServerSetting> server_settings(std::string_view server) {
  if (server == "hub") return {hub_table().begin(), hub_table().end()};
  return {agent_table().begin(), agent_table().end()};
}

Agent agent_options(const Settings& settings) {
  return with_settings<Agent>({.version = GPUVET_VERSION,
                               .root = settings.root,
                               .state = state_folders(settings)[0],
                               .policy = settings.policy,
                               .baselines = with_baseline({}, settings).baselines,
                               .log = complain},
                              agent_table(), settings.servers.at("agent"));
}

Hub hub_options(const Settings& settings) {
  return with_settings<Hub>(
      {.version = GPUVET_VERSION, .state = state_folders(settings)[0], .policy = settings.policy, .log = complain},
      hub_table(), settings.servers.at("hub"));
}

}  // namespace gpuvet::cli
