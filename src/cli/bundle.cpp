#include <unistd.h>

#include <boost/algorithm/string/erase.hpp>
#include <cstring>

#include "cli/commands.hpp"
#include "cli/evidence.hpp"
#include "cli/progress.hpp"
#include "os/file.hpp"
#include "os/interrupt.hpp"
#include "os/time.hpp"
#include "present/present.hpp"
#include "share/gather.hpp"
#include "share/summary.hpp"
#include "share/tar.hpp"

namespace gpuvet::cli {
namespace {

namespace fs = std::filesystem;

// Before tools that can take an hour.
void check_paths(const BundleRequest& request) {
  const auto require = [](const std::string& path, int access, const std::string& failure) {
    if (::access(path.c_str(), access) != 0) throw UsageError(fmt::format("{}: {}", failure, std::strerror(errno)));
  };
  for (const std::string& path : request.paths) {
    if (path != "-") require(path, R_OK, "cannot read " + path);
  }
  const fs::path output = fs::absolute(request.output.empty() ? "gpuvet" : request.output);
  if (request.output == "-") {
    if (::isatty(STDOUT_FILENO) != 0) throw UsageError("a bundle cannot be written to a terminal");
  } else if (!request.output.empty() && fs::is_directory(output)) {
    throw UsageError(request.output + " is a folder; -o takes the name of a file");
  } else if (!fs::is_other(output)) {
    require(output.parent_path(), W_OK, "cannot write in " + output.parent_path().string());
  }
}

// The bundle as `explain` will read it, so that the report in it is the one that its reader gets.
class Reading {
 public:
  explicit Reading(const share::Bundle& bundle) {
    std::vector<share::Bundle::File> files = bundle.files();
    std::erase_if(files, [](const auto& file) { return file.name.starts_with(share::report_folder); });
    os::replace_file(
        archive_, [&](int file) { return share::write_tar(file, share::Packing::plain, "", files); }, 0600);
    evidence = read_paths({archive_});
    os::stop_if_interrupted();
  }

  // With each file cited by its name in the bundle.
  std::string cited(const std::string& text) const { return boost::erase_all_copy(text, archive_ + "/"); }

  Evidence evidence;

 private:
  os::TemporaryFolder folder_;
  std::string archive_ = folder_.path("bundle.tar");
};

void add_node(share::Bundle& bundle, const Node& node, const BundleRequest& request, const Settings& settings,
              const share::Announce& announce) {
  bundle.add("snapshot.json", snapshot_of(node));
  const bool stalled =
      std::ranges::any_of(node.driver.bad_calls, [](const BadCall& call) { return !call.returned && !call.crashed; });
  share::gather_node(bundle, {settings.root, settings.timeout, stalled, request.dcgm_level, request.sweep_fabric},
                     announce);
}

std::multiset<std::pair<std::string, Severity>> gist_of(const Report& report) {
  std::multiset<std::pair<std::string, Severity>> gist;
  for (const Finding& finding : report.findings) gist.emplace(finding.rule, finding.severity);
  return gist;
}

// Gives the bundle as it then reads.
std::unique_ptr<Reading> redact(share::Bundle& bundle, std::string& node_name, const Settings& settings) {
  share::Redactor redactor;
  auto reading = std::make_unique<Reading>(bundle);
  const auto real = gist_of(judge(reading->evidence, settings));
  redactor.learn(reading->evidence);
  reading.reset();
  for (const char* variable : {"SUDO_USER", "USER", "LOGNAME"}) {
    if (const char* user = std::getenv(variable)) redactor.learn_name(user);
  }
  bundle.redact(redactor);
  node_name = redactor.redact(node_name);

  reading = std::make_unique<Reading>(bundle);
  if (gist_of(judge(reading->evidence, settings)) != real) {
    complain("redacting changed the findings, perhaps as a host or user bears a name that the logs also use as a word");
  }
  return reading;
}

void add_reports(share::Bundle& bundle, const Reading& reading, const std::string& heading, bool redacted,
                 const Settings& settings) {
  const Report report = judge(reading.evidence, settings);
  const auto add = [&](const char* name, const std::string& text) {
    bundle.add(std::string(share::report_folder) + name, reading.cited(text));
  };
  add("report.txt", present::report_text(report, {.verbose = true}));
  add("report.json", present::report_json(report));
  add("SUMMARY.txt", share::summary_of(report, bundle, heading, redacted));
}

std::string unused_path(const std::string& stem) {
  std::string path = stem + ".tar.gz";
  for (int copy = 2; fs::exists(fs::symlink_status(path)); ++copy) path = fmt::format("{}-{}.tar.gz", stem, copy);
  return path;
}

// Gives the path that it wrote.
std::string pack(share::Bundle& bundle, const Evidence& here, const BundleRequest& request, const Settings& settings) {
  Progress progress;
  const share::Announce announce = [&](const std::string& text) { progress.show(text); };
  std::string now = utc(os::wall_time());
  std::string node_name = here.nodes.empty() ? "" : here.nodes[0].name;
  if (!here.nodes.empty()) add_node(bundle, here.nodes[0], request, settings, announce);
  for (const std::string& path : request.paths) share::gather_path(bundle, path, announce);
  if (bundle.files().empty()) {
    const auto& omitted = bundle.omissions();
    const std::string reason = omitted.empty() ? "" : fmt::format("; {}: {}", omitted[0].what, omitted[0].why);
    throw UsageError("there is nothing to pack" + reason);
  }
  announce(request.redact ? "Redacting and packing" : "Packing");
  add_reports(bundle, *(request.redact ? redact(bundle, node_name, settings) : std::make_unique<Reading>(bundle)),
              "Evidence packed by gpuvet " GPUVET_VERSION " at " + now, request.redact, settings);

  std::erase_if(now, [](char symbol) { return symbol == '-' || symbol == ':'; });
  const auto host = DeviceName::parse(before(node_name, "."));
  const std::string stem = fmt::format("gpuvet-{}-{}", host ? host->name() : "bundle", now);
  const auto write = [&](int file) { return share::write_tar(file, share::Packing::gzip, stem + "/", bundle.files()); };
  std::string path = request.output.empty() ? unused_path(stem) : request.output;
  if (path != "-") {
    os::replace_file(path, write, 0600);
  } else if (!write(STDOUT_FILENO)) {
    throw std::system_error(errno, std::generic_category(), "cannot write the output");
  }
  return path;
}

}  // namespace

Exit bundle_command(const BundleRequest& request, const Settings& settings) {
  check_paths(request);
  const Evidence here = request.only_paths ? Evidence{} : collect_here(settings);
  const os::Interruptible interruptible;
  share::Bundle bundle;
  const std::string path = pack(bundle, here, request, settings);
  complain(fmt::format("saved {} in {}; {} left out. Read {}SUMMARY.txt in it before you send it",
                       counted(bundle.files().size(), "file"), path == "-" ? "the output" : path,
                       counted(bundle.omissions().size(), "item"), share::report_folder));
  return nothing_to_do;
}

}  // namespace gpuvet::cli
