#include "track/jobs.hpp"

namespace gpuvet::track {
namespace {

template <Scope scope>
void add_rate(std::optional<double>& total, const Window<scope>& window, Key<scope> key) {
  if (const auto change = window.last_change(key)) total = total.value_or(0) + change->per_second();
}

}  // namespace

Jobs::Pulse Jobs::pulse_of(const Node& node, const IdSet& gpus, double time) {
  Pulse pulse{time};
  for (const int index : gpus) {
    const Gpu* gpu = node.gpu(index);
    if (!gpu) continue;
    for (const NvLink& link : gpu->links) add_rate(pulse.nvlink, link.signals, LinkKey("tx"));
    // A rank that waits in a collective shows full utilization, but few busy SMs.
    const Reading busy =
        gpu->signals["sm_activity"].known() ? gpu->signals["sm_activity"] : gpu->signals["utilization"];
    if (busy.known()) pulse.activity = pulse.activity.value_or(0) + busy.value / static_cast<double>(gpus.size());
  }
  // A GPU that could not be read would look like a fall.
  const auto unread = [&](int gpu) { return !node.gpu(gpu) || node.gpu(gpu)->signals.samples.size() < 2; };
  if (std::ranges::any_of(gpus, unread)) pulse = {time};
  for (const Port& port : node.ports) add_rate(pulse.network, port.signals, PortKey("tx"));
  return pulse;
}

std::string Jobs::effect_on(const Job& job) {
  std::vector<std::string> changes;
  const auto compare = [&](std::optional<double> Pulse::* value, std::string_view what, double unit,
                           std::string_view suffix) {
    Change before, after;  // a sum, and a count of samples
    for (const Pulse& pulse : job.pulses) {
      Change* side = pulse.time < job.hit->began - 1 ? &before : pulse.time > job.hit->opened ? &after : nullptr;
      if (side && pulse.*value) *side = {side->count + *(pulse.*value) / unit, side->seconds + 1};
    }
    if (before.seconds == 0 || after.seconds == 0 || before.count + after.count == 0) return;
    changes.push_back(fmt::format("{} from {:.0f} to {:.0f}{}", what, before.per_second(), after.per_second(), suffix));
  };
  compare(&Pulse::nvlink, "NVLink traffic", 1e9, " GB/s");
  compare(&Pulse::activity, "GPU activity", 1, "%");
  compare(&Pulse::network, "the node's RDMA traffic", 1e9, " GB/s");
  return changes.empty() ? "kept running; its load before and after could not be compared"
                         : "went on, with " + listed(changes);
}

void Jobs::look_for_hit(const std::string& name, Job& job, const std::vector<Tracked>& lives, const Step& step) {
  for (const Tracked& life : lives) {
    if (!life.open() || !has(life.jobs, name) || has(job.episodes, life.episode)) continue;
    job.episodes.push_back(life.episode);
    if (job.hit) continue;  // most likely the same incident
    job.hit = Hit{{.kind = EntryKind::impact,
                   .personal = true,
                   .details = {life.finding.title},
                   .gpus = job.gpus,
                   .rule = life.finding.rule,
                   .finding = life.finding.id},
                  life.hits > 0 ? life.first_hit : step.steady,
                  step.steady};
  }
  std::erase_if(job.episodes,
                [&](const std::string& episode) { return std::ranges::count(lives, episode, &Tracked::episode) == 0; });
}

std::vector<Entry> Jobs::advance(const Node& node, const std::vector<Tracked>& lives, const Step& step) {
  // A process is put down to its job only once it has been identified.
  constexpr double settling = 2.5, remembered = 120;
  if (!started_) started_ = step.steady;
  for (const Process& process : node.processes) {
    Job& job = jobs_.try_emplace(process.job(), Job{.first_seen = step.steady}).first->second;
    job.gpus.insert(process.gpus);
    job.last_seen = step.steady;
  }
  std::vector<Entry> entries;
  const auto note = [&](Entry entry, std::string title) {
    entry.time = step.wall;
    entry.title = std::move(title);
    entry.title[0] = static_cast<char>(std::toupper(entry.title[0]));
    entries.push_back(std::move(entry));
  };
  for (auto next = jobs_.begin(); next != jobs_.end();) {
    auto& [name, job] = *next++;
    const auto of_job = [&] { return Entry{.kind = EntryKind::job, .personal = true, .gpus = job.gpus}; };
    look_for_hit(name, job, lives, step);
    if (job.last_seen < step.steady) {
      const auto is_listed = [&](int gpu) { return node.gpu(gpu) && node.gpu(gpu)->answered(); };
      const bool ended = node.seen.processes == State::measured ||
                         (node.seen.processes == State::failed && std::ranges::any_of(job.gpus, is_listed));
      if (!ended) continue;
      if (job.hit) {
        note(job.hit->entry,
             fmt::format("{} ended within {:.0f} s of the fault.", name, std::max(step.steady - job.hit->began, 1.0)));
      }
      if (job.announced) note(of_job(), name + " ended.");
      jobs_.erase(std::prev(next));
      continue;
    }
    if (!job.announced && step.steady - job.first_seen > settling) {
      job.announced = true;
      note(of_job(),
           fmt::format("{} {} on GPU{} {}.", name, job.first_seen - *started_ < settling ? "is running" : "started",
                       job.gpus.size() > 1 ? "s" : "", job.gpus));
    }
    job.pulses.push_back(pulse_of(node, job.gpus, step.steady));
    while (step.steady - job.pulses.front().time > remembered) job.pulses.pop_front();
    if (job.hit && step.steady - job.hit->opened >= std::clamp(3 * step.timing.open_after, 3.0, remembered / 2)) {
      note(job.hit->entry, fmt::format("{} {}.", name, effect_on(job)));
      job.hit.reset();
    }
  }
  return entries;
}

}  // namespace gpuvet::track
