#include "cli/agent_settings.hpp"

#include <cstring>

#include "agent/agent.hpp"
#include "cli/agent_link.hpp"
#include "cli/commands.hpp"
#include "cli/evidence.hpp"
#include "os/file.hpp"

namespace gpuvet::cli {
namespace {

using agent::Options;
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

void add_header(Options& options, Text header) {
  const size_t end = header.find_first_of(":=");
  if (end == std::string::npos || end == 0) throw UsageError("it must be NAME=VALUE");
  if (!options.otlp) throw UsageError("it needs --otlp");
  options.otlp->headers[std::string(trim(header.substr(0, end)))] = trim(header.substr(end + 1));
}

void trust(Options& options, Text path) {
  if (const os::Contents start = os::read_file(path, 1); !start) throw UsageError(std::strerror(start.error));
  for (auto* receivers : {&options.alertmanagers, &options.webhooks}) {
    for (notify::Receiver& each : *receivers) each.authorities = path;
  }
  if (options.otlp) options.otlp->authorities = path;
}

void serve_as_dcgm(Options& options, Text label) {
  if (label != "Hostname" && label != "hostname") {
    throw UsageError("it must be Hostname or hostname, as your dashboards have it");
  }
  options.dcgm_host_label = label;
}

// They are applied in this order.
constexpr AgentSetting table[] = {
    {"listen", "ADDRESS", "Where to serve (127.0.0.1:9747), or none",
     [](Options& to, Text text) { to.listeners.address = text == "none" ? "" : text; }},
    {"tls-cert", "FILE", "Serve TLS with this certificate chain",
     [](Options& to, Text path) { to.listeners.certificate = path; }},
    {"tls-key", "FILE", "Its private key", [](Options& to, Text path) { to.listeners.key = path; }},
    {"token-file", "FILE", "The API's token, instead of a new one",
     [](Options& to, Text path) { to.token_file = path; }},
    {"dcgm-metrics", "LABEL", "Also serve dcgm-exporter's names, with the label Hostname or hostname", serve_as_dcgm},
    {"alertmanager", "URL", "Send alerts here",
     [](Options& to, Text url) { to.alertmanagers.push_back(receiver(url)); }, true},
    {"webhook", "URL", "Post each incident here", [](Options& to, Text url) { to.webhooks.push_back(receiver(url)); },
     true},
    {"otlp", "URL", "Push metrics and events to this OTLP/HTTP base",
     [](Options& to, Text url) { to.otlp = receiver(url); }},
    {"otlp-interval", "TIME", "Between pushes of metrics (15s)",
     [](Options& to, Text text) { to.otlp_interval = duration(text, 1); }},
    {"otlp-header", "NAME=VALUE", "A header for those pushes", add_header, true},
    {"ca-file", "FILE", "Authorities to trust for those three, instead of the system's", trust},
    {"open-after", "TIME", "How long a fault must last to open (10s)",
     [](Options& to, Text text) { to.timing.open_after = duration(text, 1); }},
    {"clear-after", "TIME", "How long it must be gone to clear (5m)",
     [](Options& to, Text text) { to.timing.clear_after = duration(text, 0); }},
    {"budget", "PERCENT", "Share of the time that reading may take (10)",
     [](Options& to, Text text) { to.budget = number(text, 0.01, 100, "%") / 100; }},
    {"keep-samples", "TIME", "History at full resolution (1d)",
     [](Options& to, Text text) { to.retention.fine = duration(text, 60); }},
    {"keep-minutes", "TIME", "History at one sample a minute (30d)",
     [](Options& to, Text text) { to.retention.coarse = duration(text, 60); }},
    {"keep-events", "TIME", "Findings and events (365d)",
     [](Options& to, Text text) { to.retention.entries = duration(text, 60); }},
    {"history-size", "MB", "Cap on the history (256)",
     [](Options& to, Text text) { to.retention.bytes = number(text, 8, 1e7, "MB") * 1e6; }},
};

}  // namespace

std::span<const AgentSetting> agent_settings() { return table; }

Options agent_options(const Settings& settings) {
  Options options{.version = GPUVET_VERSION,
                  .root = settings.root,
                  .state = state_folders(settings)[0],
                  .policy = settings.policy,
                  .baselines = with_baseline({}, settings).baselines,
                  .log = complain};
  for (const AgentSetting& setting : table) {
    const auto given = settings.agent.find(setting.name);
    if (given == settings.agent.end()) continue;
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

}  // namespace gpuvet::cli
