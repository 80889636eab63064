#include "host/announcer.hpp"

#include <cstdio>

namespace sim {
namespace {

// A storm that outruns the launcher must not keep it from its other work.
constexpr std::uint64_t most_lines_at_once = 20'000;

std::optional<Xid> xid_in(const Machine& machine, std::string_view text) {
  constexpr std::string_view prefix = "NVRM: Xid (";
  if (!text.starts_with(prefix)) return {};
  text.remove_prefix(prefix.size());
  if (text.starts_with("PCI:")) text.remove_prefix(4);
  const std::size_t close = text.find("): ");
  unsigned code = 0;
  if (close == text.npos || std::sscanf(std::string(text.substr(close)).c_str(), "): %u", &code) != 1) return {};
  for (const Gpu& gpu : machine.gpus) {
    const std::string_view address = machine.device_of(gpu).text("address");
    if (text.starts_with(address.substr(0, address.find('.')))) return Xid{machine.gpus.index_of(gpu), code};
  }
  return {};
}

}  // namespace

Announcer::Announcer(Shared& shared, const std::filesystem::path& log_path,
                     const std::vector<std::string>& earlier_lines)
    : shared_(shared), log_(shared.machine, log_path) {
  const double at_start = shared.machine.host["uptime"].at(0);
  for (const std::string& line : earlier_lines) {
    log_.add(LogLine(shared.machine, line), std::max(at_start - 600, at_start / 2));
  }
}

Announcer::Progress Announcer::begin(const ActiveFault& active) {
  unraised_.insert(unraised_.end(), active.unlogged_xids.begin(), active.unlogged_xids.end());
  Progress progress;
  for (const std::string& text : active.fault->changes.log) {
    const LogLine line(shared_.machine, text);
    progress.messages.push_back({line, xid_in(shared_.machine, line.text)});
  }
  return progress;
}

void Announcer::write_due_lines(const ActiveFault& active, Progress& progress, double seconds) {
  const Fault& fault = *active.fault;
  const std::uint64_t round = progress.messages.size();
  const double rate = fault.log_per_second;
  const auto repeats = static_cast<std::uint64_t>(std::min((seconds - active.started_at) * rate, 1e18));
  const std::uint64_t due = std::min(round + repeats, fault.log_count);
  for (const auto end = std::min(due, progress.written + most_lines_at_once); progress.written < end;) {
    const Message& message = progress.messages[progress.written++ % round];
    const double delay = progress.written > round ? static_cast<double>(progress.written - round) / rate : 0;
    log_.add(message.line, shared_.machine.host["uptime"].at(active.started_at + delay));
    if (message.xid) unraised_.push_back(*message.xid);
  }
}

void Announcer::follow(const std::vector<ActiveFault>& faults, double seconds) {
  std::erase_if(progress_, [&](const auto& entry) {
    return std::ranges::find(faults, entry.first, &ActiveFault::fault) == faults.end();
  });
  for (const ActiveFault& active : faults) {
    if (!progress_.contains(active.fault)) progress_[active.fault] = begin(active);
    write_due_lines(active, progress_[active.fault], seconds);
  }
  log_.flush();
  if (!unraised_.empty() && shared_.machine.host.is("nvml_events")) {
    for (const Xid& xid : unraised_) shared_.xids.push(xid);
    shared_.news.ring();
  }
  unraised_.clear();
}

}  // namespace sim
