#pragma once

#include <cmath>

#include "model/ids.hpp"
#include "model/window.hpp"

namespace gpuvet {

BOOST_DEFINE_ENUM_CLASS(EventKind, booted, xid, sxid, off_the_bus, init_failed, marked_for_reset, driver_loaded,
                        driver_refused, version_mismatch, fabric_manager_mismatch, nvlink_training, pcie_corrected,
                        pcie_nonfatal, pcie_fatal, pcie_link_lost, pcie_link_limited, iommu_fault, nic_started,
                        nic_health, nic_module, nic_link_down)

// Seconds from one date in a log to another, or nothing if they cannot be compared. Syslog gives no year: its dates
// fall in 2000, and are taken to be within half a year of each other.
inline std::optional<double> between_dates(std::optional<double> from, std::optional<double> to) {
  constexpr double year = 366 * 86400.0, start_of_2001 = 978307200;
  if (!from || !to || (*from < start_of_2001) != (*to < start_of_2001)) return std::nullopt;
  return *from < start_of_2001 ? std::remainder(*to - *from, year) : *to - *from;
}

// A logged event with all its repeats in one boot.
struct Event {
  EventKind kind = EventKind::xid;
  int code = 0;
  std::optional<PciAddress> device;
  std::string driver;  // that logged it
  std::optional<GpuUuid> uuid;
  std::optional<int> link;
  std::optional<bool> fatal;     // as the line says
  std::optional<int> caused_by;  // an earlier Xid that the line names
  std::string unit;              // of an NVLink 5 Xid
  std::vector<uint32_t> words;   // the status words of an NVLink Xid; the new action of Xid 154
  std::optional<int> pid;
  std::optional<uint32_t> user;  // of that process, where an agent knew it
  std::string process;
  std::string text;

  uint64_t count = 1;
  uint64_t most_in_a_minute = 1;
  Moment first, last;
  std::string first_stamp, last_stamp;  // as the log wrote them
  int boot = 0;                         // the same for events that seem to be of one boot
  std::optional<double> date;           // of the last; see between_dates
  Source source;
  uint64_t last_line = 0;
  bool over = false;  // an agent has seen the node well again since

  // Whether both happened within minutes of each other. Nothing when their times cannot be compared.
  std::optional<bool> coincides(const Event& other) const {
    constexpr double near = 300;
    if (source.path == other.source.path && boot != other.boot) return false;
    const auto after = other.first.since(last), before = first.since(other.last);
    return after && before ? std::optional(*after < near && *before < near) : std::nullopt;
  }

  bool follows(const Event& other) const {
    if (source.path != other.source.path || boot != other.boot) return false;
    const double later_by = last.since(other.last).value_or(0);  // some logs put the newest line first
    return later_by != 0 ? later_by > 0 : last_line > other.last_line;
  }
};

}  // namespace gpuvet
