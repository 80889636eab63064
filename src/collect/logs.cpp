#include "collect/sources.hpp"
#include "model/text.hpp"
#include "os/child.hpp"
#include "read/kernel/log_prefix.hpp"
#include "read/scanner.hpp"

namespace gpuvet::collect {
namespace {

constexpr size_t largest_log = size_t{64} << 20;

Node parse_log(std::string_view text, std::string_view format = "kernel-log") {
  read::Scanner scanner("", format);
  scanner.feed(text);
  std::vector<Node> nodes = scanner.finish().nodes;
  return nodes.empty() ? Node{} : std::move(nodes.back());
}

std::string journal(const std::string& root, std::vector<std::string> query, double deadline) {
  const os::Directory files(root);
  if (files.list("var/log/journal").empty() && files.list("run/log/journal").empty()) return "";
  query.insert(query.begin(), {"journalctl", "--quiet", "--no-pager", "_TRANSPORT=kernel"});
  if (root != "/") query.push_back("--root=" + root);
  return os::output_of(query, deadline, largest_log).value_or("");
}

// The journal's copy of this boot's log before `until`, as /dev/kmsg would have given it.
std::string journal_records(const std::string& root, double until, double deadline) {
  std::string boot_id = os::Directory(root).line("proc/sys/kernel/random/boot_id");
  std::erase(boot_id, '-');
  const std::string text = journal(root, {"--output=short-monotonic", "_BOOT_ID=" + boot_id}, deadline);
  std::string records;
  double uptime = 0;
  for (const std::string_view line : split(text, '\n')) {
    const bool starts_message = line.starts_with('[');
    if (starts_message) uptime = leading_number(line.substr(1)).value_or(uptime);
    if (uptime >= until) break;
    records += fmt::format("6,0,{:.0f},-;{}\n", uptime * 1e6, starts_message ? after(line, "kernel: ") : trim(line));
  }
  return records;
}

std::vector<Boot> boots_in(std::string_view log) {
  std::vector<Boot> boots;
  for (const std::string_view line : split(log, '\n')) {
    const size_t flags = line.find("ommand line: ");
    if (flags == std::string_view::npos || !read::looks_like_kernel_log(line)) continue;
    boots.push_back(Boot::parse(line.substr(flags)));
    boots.back().when = read::LogPrefix::parse(line.substr(0, flags)).date;
  }
  return boots;
}

}  // namespace

std::vector<Event> events_in(std::string_view records) {
  std::vector<Event> events = parse_log(records).events;
  for (Event& event : events) event.boot = 0;  // it is all one boot, whatever its lines suggest
  return events;
}

Node read_kernel_log(const std::string& root, double deadline) {
  return read_kernel_log(root, os::Directory(root).read("dev/kmsg", largest_log), deadline);
}

Node read_kernel_log(const std::string& root, const os::Contents& ring, double deadline) {
  const auto oldest = read::KmsgRecord::parse(before(ring.text, "\n"));
  const bool incomplete = !oldest || oldest->sequence > 0;
  const std::string earlier = incomplete ? journal_records(root, oldest ? oldest->uptime : 1e18, deadline) : "";

  Node log{.events = events_in(earlier + ring.text)};
  log.seen.log = oldest || !earlier.empty() ? State::measured : ring ? State::unsupported : state_of(ring);
  log.seen.log_has_gap = incomplete && earlier.empty();

  return log;
}

std::vector<Boot> read_earlier_boots(const std::string& root, double deadline) {
  // The command line is logged before the kernel's clock starts, which the journal can look up quickly.
  std::vector<Boot> boots = boots_in(journal(root, {"--output=short-iso", "_SOURCE_MONOTONIC_TIMESTAMP=0"}, deadline));
  const os::Directory logs(root + "/var/log");
  for (const char* file : {"dmesg.0", "kern.log", "kern.log.1", "messages"}) {
    if (std::ranges::any_of(boots, &Boot::bypasses_iommu)) break;
    const std::vector<Boot> older = boots_in(logs.read_tail(file, largest_log / 4).text);
    boots.insert(boots.begin(), older.begin(), older.end());
  }
  return boots;
}

std::vector<Event> read_fabric_manager_log(const std::string& root) {
  constexpr size_t last_start = 8192;
  const std::string path = "var/log/fabricmanager.log";
  std::vector<Event> events =
      parse_log(os::Directory(root).read_tail(path, last_start).text, "fabric-manager-log").events;
  std::erase_if(events, [](const Event& event) { return event.kind != EventKind::fabric_manager_mismatch; });
  for (Event& event : events) event.source = {"/" + path};
  return events;
}

}  // namespace gpuvet::collect
