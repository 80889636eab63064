// `ethtool -S`, through the ioctl that any user may make.

#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <cstring>
#include <memory>

#include "collect/sources.hpp"
#include "model/text.hpp"

namespace gpuvet::collect {
namespace {

struct Statistic {
  std::string_view name;
  PortKey key;
};

constexpr Statistic statistics[] = {
    {"rx_bits_phy", "phy_bits"},
    {"rx_corrected_bits_phy", "phy_corrected_bits"},
    {"rx_pcs_symbol_err_phy", "phy_symbol_errors"},
    {"rx_crc_errors_phy", "phy_crc_errors"},
    {"link_down_events_phy", "phy_link_downs"},
    {"rx_discards_phy", "phy_discards"},
    {"tx_pause_storm_error_events", "pause_storms"},
};

// The kernel writes as many entries as the driver has by then, whatever the buffer holds, so there is room to spare.
template <class Header>
class Reply {
 public:
  Reply(const Header& header, size_t bytes)
      : words_(std::make_unique_for_overwrite<uint64_t[]>((sizeof(Header) + 2 * bytes) / sizeof(uint64_t) + 8192)) {
    std::memcpy(words_.get(), &header, sizeof(header));
  }
  Header* get() const { return reinterpret_cast<Header*>(words_.get()); }

 private:
  std::unique_ptr<uint64_t[]> words_;
};

}  // namespace

void Ethtool::read(const Port& port, Sample<Scope::port>& sample) {
  if (!port.interface) return;
  if (!socket_) socket_ = os::Descriptor(::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  const auto ask = [&](void* command) {
    ifreq request{};
    port.interface->name().copy(request.ifr_name, IFNAMSIZ - 1);
    request.ifr_data = static_cast<char*>(command);
    return ::ioctl(socket_.number(), SIOCETHTOOL, &request) == 0;
  };
  for (const Place& place : places_) sample[place.key] = {};
  ethtool_drvinfo driver{.cmd = ETHTOOL_GDRVINFO};
  // In another network namespace the same name can be another device.
  if (!ask(&driver) ||
      PciAddress::parse({driver.bus_info, strnlen(driver.bus_info, sizeof(driver.bus_info))}) != port.pci) {
    return;
  }
  if (driver.n_stats != count_) {
    const Reply names(ethtool_gstrings{.cmd = ETHTOOL_GSTRINGS, .string_set = ETH_SS_STATS, .len = driver.n_stats},
                      size_t{driver.n_stats} * ETH_GSTRING_LEN);
    if (!ask(names.get())) return;
    count_ = names.get()->len;
    places_.clear();
    for (size_t i = 0; i < count_; ++i) {
      const char* text = reinterpret_cast<const char*>(names.get()->data) + i * ETH_GSTRING_LEN;
      const std::string_view name(text, strnlen(text, ETH_GSTRING_LEN));
      for (const auto& [known, key] : statistics) {
        if (name == known) places_.push_back({i, key, 1});
      }
      if (name.starts_with("rx_") && name.ends_with("_pause_duration")) places_.push_back({i, "paused_time", 1e-6});
    }
  }
  const Reply values(ethtool_stats{.cmd = ETHTOOL_GSTATS, .n_stats = count_}, count_ * sizeof(uint64_t));
  if (!ask(values.get()) || values.get()->n_stats != count_) return;
  for (const auto& [index, key, scale] : places_) {
    sample[key] = sample[key].value_or(0) + static_cast<double>(values.get()->data[index]) * scale;
  }
}

}  // namespace gpuvet::collect
