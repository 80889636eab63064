#pragma once

#include "cli/settings.hpp"
#include "model/watch.hpp"
#include "present/page.hpp"

namespace gpuvet::cli {

enum Exit { nothing_to_do = 0, warning = 1, critical = 2, cannot_tell = 3 };

enum class View { report, topology };

struct Output {
  bool json = false;
  present::Style style;
  std::optional<std::string> html;  // a file to write as well
};

struct HistoryRequest {
  std::string since = "1d";
  std::optional<std::string> until;
  size_t limit = 1000;
};

struct TokenRequest {
  std::optional<std::string> name, revoke, remove;
  std::string role = "reader";
  bool of_agent = false;
};

struct BundleRequest {
  std::string output;
  std::vector<std::string> paths;
  bool redact = false, only_paths = false;
  int dcgm_level = 0;  // of the diagnostic to run, if any
  bool sweep_fabric = false;
};

// With no path, this machine.
Exit diagnose_command(View view, const std::vector<std::string>& paths, const Settings& settings, const Output& output);
Exit past_command(View view, const std::string& time, const Settings& settings, const Output& output);
Exit hosts_command(const std::string& host_file, const Settings& settings, const Output& output);
Exit nccl_xml_command(const std::vector<std::string>& paths, const Settings& settings);
Exit snapshot_command(const std::string& path, bool redact, const Settings& settings);
Exit bundle_command(const BundleRequest& request, const Settings& settings);
Exit rules_command(const std::string& id, const Settings& settings, const Output& output);
Exit ack_command(AckRequest request, const Settings& settings, const Output& output);
Exit agent_command(const Settings& settings);
Exit hub_command(const Settings& settings);
Exit link_command(const TokenRequest& request, const Settings& settings);
Exit token_command(const TokenRequest& request, const Settings& settings, const Output& output);
// A server runs this program again to read an upload. If these arguments ask for that, does it.
std::optional<int> explain_as_child(const std::vector<std::string>& arguments);
Exit history_command(const HistoryRequest& request, const Settings& settings, const Output& output);
Exit status_command(const Settings& settings, const Output& output);
// With no time, it resumes.
Exit pause_command(std::optional<double> seconds, const Settings& settings);
// The request's ids are rules.
Exit silence_command(const AckRequest& request, const Settings& settings);
Exit baseline_command(bool forget, const Settings& settings);

// This user's acknowledgements and, unless a state folder is chosen, root's. A damaged file is reported and passed
// over.
std::vector<Ack> read_acks(const Settings& settings);

Report judge(const Evidence& evidence, const Settings& settings, const std::vector<Ack>& acks = {});
// The document that `gpuvet snapshot` writes.
std::string snapshot_of(const Node& node);

// Throws if standard output cannot take it.
void print(std::string_view text);
void complain(std::string_view message);

}  // namespace gpuvet::cli
