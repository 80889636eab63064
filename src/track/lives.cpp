#include "track/lives.hpp"

#include <cmath>

namespace gpuvet::track {
namespace {

constexpr int least_hits = 3;

// A GPU that is lost may have lost its UUID too.
bool same_subject(const Subject& a, const Subject& b) {
  return a.key == b.key || (a.pci && a.pci == b.pci && !(a.uuid && b.uuid));
}

bool is_about(const Finding& finding, const Tracked& life) {
  return finding.rule == life.finding.rule && std::ranges::any_of(finding.subjects, [&](const Subject& subject) {
           return same_subject(subject, life.subject);
         });
}

const Coverage* coverage_of(const Report& report, const std::string& rule) {
  const auto found = std::ranges::find(report.coverage, rule, &Coverage::rule);
  return found == report.coverage.end() ? nullptr : &*found;
}

// Unknown never clears. What the rule could not see even while it saw the fault is no reason for doubt.
bool known_absent(const Tracked& life, const Report& seen) {
  const Coverage* coverage = coverage_of(seen, life.finding.rule);
  const auto hides_it = [&](const Gap& gap) {
    return !has(life.blind_spots, gap) &&
           (!gap.device || !life.subject.pci || gap.device->same_slot(*life.subject.pci));
  };
  return !coverage || std::ranges::none_of(coverage->blind_spots, hides_it);
}

bool is_failure(const Finding& finding) {
  static const std::vector<std::string_view> of_a_part = words(
      "gpu.lost gpu.xid gpu.unresponsive gpu.reset-required memory.uncorrectable memory.remap-failed "
      "memory.correctable-rate nvlink.down nvlink.errors nvlink.recovery nvlink.slow pcie.errors pcie.width "
      "net.port-down net.errors net.ber net.flapping");
  return finding.layer == Layer::hardware && has(of_a_part, finding.rule);
}

Entry entry_of(EntryKind kind, const Finding& finding, double time) {
  return {.time = time,
          .kind = kind,
          .severity = finding.severity,
          .title = finding.title,
          .personal = finding.personal,
          .rule = finding.rule,
          .finding = finding.id};
}

class Advance {
 public:
  Advance(std::vector<Tracked>& lives, const Report& seen, const Step& step)
      : lives_(lives), seen_(seen), node_(seen.evidence->nodes[0]), step_(step) {}

  void sight(const Finding& finding) {
    std::string episode;
    for (const Tracked& life : lives_) {
      if (life.open() && is_about(finding, life)) episode = life.episode;
    }
    const bool was_open = !episode.empty();
    for (const Subject& subject : finding.subjects) {
      Tracked& life = life_of(finding, subject);
      const bool worsened = finding.severity > life.finding.severity, had_jobs = !life.jobs.empty();
      update(life, finding);
      if (life.open()) {
        if (worsened || had_jobs != !life.jobs.empty()) note(EntryKind::updated, life);
      } else if (finding.onset == Onset::at_once || is_sustained(life)) {
        if (episode.empty()) episode = fmt::format("{}-{:.0f}", finding.id, step_.wall);
        life.episode = episode;
        life.opened = step_.wall;
        note(was_open ? EntryKind::updated : EntryKind::opened, life);
      }
    }
  }

  // True if its life is over.
  bool miss(Tracked& life) {
    if (!life.open()) return step_.steady - life.last_hit > step_.timing.open_after / 2;
    const bool now_info =
        std::ranges::any_of(seen_.findings, [&](const Finding& finding) { return is_about(finding, life); });
    const std::string& occurrence = life.finding.occurrence;
    const bool of_other_boot = contains(occurrence, "@") && !contains(occurrence, node_.host.boot_id + "@");
    const bool is_event = !occurrence.empty() && (now_info || of_other_boot);
    if (!is_event && !known_absent(life, seen_)) return false;
    life.absent_for += step_.elapsed;
    // An event that no longer counts cannot come back by itself, so there is nothing to wait for.
    if (!is_event && life.absent_for < step_.timing.clear_after) return false;
    note(EntryKind::cleared, life);
    return true;
  }

  // Once for each incident of a part, and again if a reboot did not cure it.
  void count_failures(std::vector<Failure>& failures) {
    const std::string boot = "boot " + node_.host.boot_id;
    for (Tracked& life : lives_) {
      if (!life.open() || !life.seen || life.counted_in == boot || !is_failure(life.finding)) continue;
      const bool counted = std::ranges::any_of(lives_, [&](const Tracked& other) {
        return other.counted_in == boot && other.subject.same_device(life.subject);
      });
      life.counted_in = boot;
      Failure failure{.part = node_.part_at(life.subject.pci), .rule = life.finding.rule, .time = step_.wall};
      for (const auto& [gpu, link] : life.finding.links) {
        if (gpu == life.subject.gpu) failure.links.insert(link);
      }
      if (!counted && !failure.part.empty() && !step_.silences(life.finding.rule)) {
        failures.push_back(std::move(failure));
      }
    }
  }

  std::vector<Entry> entries;

 private:
  Tracked& life_of(const Finding& finding, const Subject& subject) {
    const auto known = std::ranges::find_if(lives_, [&](const Tracked& life) {
      return life.finding.rule == finding.rule && same_subject(life.subject, subject);
    });
    Tracked& life = known == lives_.end() ? lives_.emplace_back(Tracked{.finding = finding}) : *known;
    life.subject = subject;
    return life;
  }

  void update(Tracked& life, const Finding& finding) {
    constexpr size_t most_jobs = 8;
    life.seen = true;
    life.absent_for = 0;
    life.finding = finding;
    life.finding.event = nullptr;
    life.blind_spots = coverage_of(seen_, finding.rule)->blind_spots;
    // A job that the fault has killed is no longer there to be found.
    for (std::string& job : jobs_hit(node_, finding)) {
      if (life.jobs.size() < most_jobs) add_once(life.jobs, std::move(job));
    }
    if (finding.onset == Onset::not_yet) life.hits = 0;
    if (finding.onset == Onset::not_yet || finding.lull || step_.elapsed == 0) return;
    // Clocks and heat change by the second, so one reading that stands for long is one hit.
    const Gpu* gpu = node_.gpu_at(life.subject.pci);
    if (gpu && !gpu->signals.samples.empty() && has(words("gpu.thermal gpu.power-brake gpu.straggler"), finding.rule)) {
      const double read_at = gpu->signals.samples.back().time.seconds;
      if (std::exchange(life.read_at, read_at) == read_at) return;
    }
    if (life.hits++ == 0) life.first_hit = step_.steady;
    life.last_hit = step_.steady;
  }

  bool is_sustained(const Tracked& life) const {
    constexpr double jitter = 0.1;
    return life.hits >= least_hits && life.last_hit - life.first_hit >= step_.timing.open_after - jitter;
  }

  // One entry for a finding, however many subjects it has.
  void note(EntryKind kind, const Tracked& life) {
    const Finding& finding = life.finding;
    auto entry = std::ranges::find_if(
        entries, [&](const Entry& other) { return other.kind == kind && other.finding == finding.id; });
    if (entry == entries.end()) {
      entry = entries.insert(entry, entry_of(kind, finding, step_.wall));
      if (kind != EntryKind::cleared) entry->details = finding.evidence;
    }
    if (life.subject.gpu) entry->gpus.insert(*life.subject.gpu);
    if (kind == EntryKind::cleared) return;
    entry->page = entry->page || (!life.jobs.empty() && !step_.silences(finding.rule));
    for (const std::string& job : life.jobs) add_once(entry->details, "It hits " + job);
  }

  std::vector<Tracked>& lives_;
  const Report& seen_;
  const Node& node_;
  const Step& step_;
};

// From the open lives of its subjects, if it has any.
std::optional<Life> life_of(const Finding& finding, const std::vector<Tracked>& lives, const Step& step) {
  std::optional<Life> result;
  for (const Tracked& life : lives) {
    if (!life.open() || life.finding.id != finding.id) continue;
    if (!result) result = Life{life.episode, life.opened, !life.seen, step.silences(finding.rule)};
    result->opened = std::min(result->opened, life.opened);
    for (const std::string& job : life.jobs) add_once(result->jobs, job);
  }
  return result;
}

}  // namespace

std::vector<Entry> advance(std::vector<Tracked>& lives, const Report& seen, const Step& step,
                           std::vector<Failure>& failures) {
  Advance now(lives, seen, step);
  for (Tracked& life : lives) life.seen = false;
  for (const Finding& finding : seen.findings) {
    if (finding.severity >= Severity::warning) now.sight(finding);
  }
  std::erase_if(lives, [&](Tracked& life) { return !life.seen && now.miss(life); });
  now.count_failures(failures);
  return std::move(now.entries);
}

std::vector<Entry> forget_shutdown(double stopped, double now, std::vector<Tracked>& lives,
                                   std::vector<Failure>& failures) {
  constexpr double shutdown_takes = 90;
  std::vector<Entry> entries;
  std::erase_if(lives, [&](const Tracked& life) {
    const Finding& finding = life.finding;
    if (life.opened < stopped - shutdown_takes || !life.jobs.empty() || !finding.occurrence.empty()) return false;
    std::erase_if(failures,
                  [&](const Failure& failure) { return failure.rule == finding.rule && failure.time == life.opened; });
    if (std::ranges::count(entries, finding.id, &Entry::finding) == 0) {
      entries.push_back(entry_of(EntryKind::cleared, finding, now));
    }
    return true;
  });
  return entries;
}

void show_open(const std::vector<Tracked>& lives, const Step& step, Report& report) {
  if (lives.empty()) return;
  std::vector<Finding> shown;
  for (Coverage& coverage : report.coverage) {
    const size_t so_far = shown.size();
    for (Finding& finding : report.findings) {
      if (finding.rule != coverage.rule) continue;
      const bool is_info = finding.severity == Severity::info;
      const bool open =
          std::ranges::any_of(lives, [&](const Tracked& life) { return life.open() && is_about(finding, life); });
      if (!is_info) finding.life = life_of(finding, lives, step);
      if (is_info ? !open : finding.life.has_value()) shown.push_back(finding);
    }
    for (const Tracked& life : lives) {
      const auto is_it = [&](const Finding& finding) { return finding.life && finding.id == life.finding.id; };
      if (life.finding.rule != coverage.rule || !life.open() || std::ranges::any_of(shown, is_it)) continue;
      shown.push_back(life.finding);
      shown.back().life = life_of(life.finding, lives, step);
    }
    if (shown.size() > so_far) {
      coverage.state = Checked::found;
    } else if (coverage.state == Checked::found) {
      coverage.state = Checked::unknown;
      coverage.gaps.push_back({"a possible fault has not lasted long enough to count", "gpuvet check"});
    }
  }
  report.findings = std::move(shown);
}

}  // namespace gpuvet::track
