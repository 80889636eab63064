// Each NVLink's state, counters and far end.

#include <algorithm>
#include <cstring>

#include "collect/nvml/fields.hpp"
#include "collect/nvml/queries.hpp"
#include "os/time.hpp"

namespace gpuvet::nvml {
namespace {

using LinkSample = Sample<Scope::link>;

LinkSample& sample_of(NvLink& link) { return link.signals.samples[0]; }
unsigned number_of(const NvLink& link) { return static_cast<unsigned>(link.index); }

unsigned count_links(Handle& gpu, Reading present) {
  if (present.known()) return std::min(present.bits(), most_links);
  unsigned count = 0;
  while (count < most_links && gpu.read(link_state, count).known()) ++count;
  return count;
}

constexpr LinkKey single_counters[] = {"replays", "recoveries", "flit_crc_errors", "data_crc_errors"};

bool has_nvlink5(const Handle& gpu) { return gpu.generation >= blackwell && gpu.generation != UINT32_MAX; }

// The batched CRC field may count more than flits, so it stands only for none.
bool came_in_batch(LinkKey counter, Reading value) {
  return counter.index == LinkKey("flit_crc_errors").index ? value.zero() : value.known();
}

// The field's numbering is undocumented, so it only shows which links can share one call's answer.
void read_versions(Handle& gpu, std::vector<NvLink>& links) {
  constexpr double versions[] = {0, 1.0, 2.0, 2.2, 3.0, 3.1, 4.0, 5.0, 6.0};
  Batch batch;
  for (NvLink& link : links) batch.add(link_version_field, number_of(link), sample_of(link)["version"] = {});
  batch.run(gpu);
  std::map<double, Reading> answers;
  for (NvLink& link : links) {
    Reading& version = sample_of(link)["version"];
    if (!link.up()) {
      version = {};
      continue;
    }
    const auto [answer, is_new] = answers.try_emplace(version.value_or(-1 - link.index));
    if (is_new) {
      const Reading code = gpu.read(link_version, number_of(link));
      const bool listed = code.positive() && code.bits() < std::size(versions);
      answer->second = listed ? versions[code.bits()] : code.known() ? Reading(State::unsupported) : code;
      // From Ampere on, the plain number of the architecture's NVLink cannot be the enumerator, which would name an
      // older one.
      if (gpu.generation >= ampere && code.is(gpu.generation >= blackwell ? 5 : gpu.generation >= hopper ? 4 : 3)) {
        answer->second = code;
      }
    }
    version = answer->second;
  }
}

void read_remotes(Handle& gpu, std::vector<NvLink>& links, Reading switch_links) {
  constexpr Remote types[] = {Remote::gpu, Remote::cpu, Remote::nvswitch};
  const auto up = std::ranges::count_if(links, &NvLink::up);
  const bool all_to_switches = switch_links.known() && switch_links.value == static_cast<double>(up);
  bool switches_hidden = false;
  for (NvLink& link : links) {
    if (!link.up()) continue;
    const Reading type = all_to_switches ? Reading(2) : gpu.read(link_remote_type, number_of(link));
    if (type.known() && type.bits() < std::size(types)) link.remote = types[type.bits()];
    if (link.remote == Remote::nvswitch && switches_hidden) continue;

    PciInfo pci{};
    const Status status = gpu.call(link_remote_pci, number_of(link), &pci);
    const auto address = PciAddress::parse({pci.bus_id, strnlen(pci.bus_id, sizeof(pci.bus_id))});
    // A switch that is not a PCI device of this host has no address, or one of all ones.
    if (status == Status::success && address && (address->domain & 0xffff) != 0xffff) link.remote_pci = address;
    if (!link.remote_pci && link.remote == Remote::unknown && status == Status::success) link.remote = Remote::nvswitch;
    switches_hidden = !link.remote_pci && link.remote == Remote::nvswitch;
  }
}

}  // namespace

bool sample_links(Handle& gpu, Reading present, std::vector<NvLink>& links) {
  std::vector<LinkSample> fresh(count_links(gpu, present), {.time = {Clock::since_boot, os::now()}});
  bool changed = fresh.size() != links.size();
  links.resize(fresh.size());
  if (links.empty()) return changed;
  Reading common_speed;
  Batch batch;
  for (unsigned number = 0; number < fresh.size(); ++number) {
    const auto add = [&](std::span<const Field<Scope::link>> fields) {
      for (const auto& field : fields) batch.add(field.id, number, fresh[number][field.key], field.scale);
    };
    add(link_fields);
    has_nvlink5(gpu) ? add(nvlink5_fields) : add(nvlink4_fields);
  }
  batch.add(common_link_speed_field, 0, common_speed, 1e6);
  batch.run(gpu);

  for (unsigned number = 0; number < fresh.size(); ++number) {
    LinkSample& sample = fresh[number];
    NvLink& link = links[number];
    link.index = static_cast<int>(number);
    if (gpu.generation < hopper || !sample["state"].known()) sample["state"] = gpu.read(link_state, number);
    if (!sample["speed"].known() && sample["state"].positive()) sample["speed"] = common_speed;
    changed = changed || link.up() != sample["state"].positive();
    link.signals.samples.resize(1);
    sample["version"] = sample_of(link)["version"];
    gpu.unbatched[number].reset();
    for (size_t counter = 0; counter < std::size(single_counters); ++counter) {
      const LinkKey key = single_counters[counter];
      if (has_nvlink5(gpu) || !sample["state"].positive() || came_in_batch(key, sample[key])) continue;
      gpu.unbatched[number].set(counter);
      // Until its own call is made again, the last reading stands.
      if (sample_of(link)[key].state != State::not_seen && !(gpu.lacks_counter[counter] && sample[key].known())) {
        sample[key] = sample_of(link)[key];
      }
    }
    sample_of(link) = sample;
  }
  return changed;
}

// A counter that one link lacks, they all lack.
void sample_link_counters(Handle& gpu, std::vector<NvLink>& links) {
  for (unsigned counter = 0; counter < std::size(single_counters); ++counter) {
    Status status = Status::success;
    for (NvLink& link : links) {
      if (!gpu.unbatched[number_of(link)][counter]) continue;
      Reading& value = sample_of(link)[single_counters[counter]];
      unsigned long long count = 0;
      if (state_of(status) != State::unsupported) status = gpu.call(link_errors, number_of(link), counter, &count);
      if (state_of(status) == State::unsupported) gpu.lacks_counter.set(counter);
      if (!gpu.lacks_counter[counter] || !value.known()) value = reading(status, static_cast<double>(count));
    }
  }
}

void describe_links(Handle& gpu, Reading switch_links, std::vector<NvLink>& links) {
  read_versions(gpu, links);
  read_remotes(gpu, links, switch_links);
}

}  // namespace gpuvet::nvml
