// What a GPU forgets when it is reset or its driver is reloaded.
#include "scenario/scenario.hpp"

namespace sim {
namespace {

bool kept_in_inforom(std::string_view counter) {
  return counter.starts_with("earlier_") || counter.starts_with("remapped_") || counter.starts_with("retired_");
}

template <const auto& table>
void zero_volatile_counters(Record<table>& record, double seconds) {
  for (std::size_t index = 0; index < record.cells.size(); ++index) {
    if (table[index].type == Type::counter && !kept_in_inforom(table[index].name)) record.cells[index].zero(seconds);
  }
}

void keep_lifetime_errors(Gpu& gpu, double seconds) {
  const auto add = [&](Gpu::Key lifetime, std::initializer_list<Gpu::Key> since_reset) {
    for (const Gpu::Key key : since_reset) gpu[lifetime].value += static_cast<double>(gpu.count(key, seconds));
  };
  add("earlier_dram_corrected", {"dram_corrected"});
  add("earlier_dram_uncorrected", {"dram_uncorrected"});
  add("earlier_sram_corrected",
      {"sram_corrected", "l1_corrected", "l2_corrected", "register_corrected", "texture_corrected"});
  add("earlier_sram_uncorrected",
      {"sram_uncorrected", "l1_uncorrected", "l2_uncorrected", "register_uncorrected", "texture_uncorrected"});
}

}  // namespace

void reset_counters(Gpu& gpu, double seconds) {
  keep_lifetime_errors(gpu, seconds);
  zero_volatile_counters(gpu, seconds);
  for (Link& link : gpu.links()) zero_volatile_counters(link, seconds);
}

}  // namespace sim
