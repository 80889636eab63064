#include "track/ack.hpp"

#include <boost/crc.hpp>

#include "model/text.hpp"

namespace gpuvet::track {

namespace {

// Every user can read root's acknowledgements, so they name no process or job.
std::string key_of(const Subject& subject) {
  boost::crc_32_type checksum;
  checksum.process_bytes(subject.key.data(), subject.key.size());
  return subject.personal ? fmt::format("#{:08x}", checksum.checksum()) : subject.key;
}

}  // namespace

Ack ack_of(const std::string& node, const Finding& finding, const AckRequest& request, double now) {
  Ack ack{.id = finding.id,
          .node = node,
          .rule = finding.rule,
          .title = finding.personal ? "A finding about a process or a job." : finding.title,
          .severity = finding.severity,
          .occurrence = finding.occurrence,
          .until = finding.event ? std::nullopt : std::optional(now + request.seconds),
          .by = request.by,
          .note = request.note};
  for (const Subject& subject : finding.subjects) ack.subjects.push_back(key_of(subject));
  return ack;
}

std::vector<Ack> acknowledge(const AckRequest& request, std::initializer_list<const Report*> reports, double now,
                             std::vector<Ack>& acks) {
  std::vector<Ack> added;
  for (const std::string& id : request.ids) {
    std::vector<std::string> chosen;
    for (const Report* report : reports) {
      for (const Finding& finding : report->findings) {
        const bool named = finding.id == id || finding.rule == id;
        // A cause takes with it what follows from it.
        if ((!named && !(finding.explained && has(chosen, finding.incident))) || has(chosen, finding.id)) continue;
        chosen.push_back(finding.id);
        added.push_back(ack_of(report->evidence->nodes[finding.node].name, finding, request, now));
        if (!named) added.back().cause = finding.incident;
      }
    }
    if (chosen.empty()) {
      throw NoSuchFinding(
          fmt::format("this node has no finding \"{}\" now; gpuvet check shows each id in brackets", id));
    }
  }
  std::erase_if(acks,
                [&](const Ack& ack) { return expired(ack, now) || std::ranges::count(added, ack.id, &Ack::id) > 0; });
  acks.insert(acks.end(), added.begin(), added.end());
  return added;
}

void withdraw(const AckRequest& request, const std::string& node, std::vector<Ack>& acks) {
  std::vector<std::string> chosen;
  for (const std::string& id : request.ids) {
    const size_t so_far = chosen.size();
    for (const Ack& ack : acks) {
      if (ack.node == node && (ack.id == id || ack.rule == id)) chosen.push_back(ack.id);
    }
    if (chosen.size() == so_far) {
      throw NoSuchFinding(fmt::format("you have not acknowledged \"{}\"; gpuvet ack lists what is acknowledged", id));
    }
  }
  std::erase_if(acks, [&](const Ack& ack) { return has(chosen, ack.id) || has(chosen, ack.cause); });
}

bool names(const Ack& ack, const Subject& subject) {
  return has(ack.subjects, subject.key) || has(ack.subjects, key_of(subject));
}

bool expired(const Ack& ack, double now) { return ack.until && *ack.until <= now; }

void apply(const std::vector<Ack>& acks, double now, const std::string& node, Finding& finding) {
  const auto covers = [&](const Ack& ack) {
    return !expired(ack, now) && ack.node == node && ack.rule == finding.rule && ack.severity >= finding.severity &&
           ack.occurrence == finding.occurrence &&
           std::ranges::all_of(finding.subjects, [&](const Subject& subject) { return names(ack, subject); });
  };
  if (const auto ack = std::ranges::find_if(acks, covers); ack != acks.end()) finding.acknowledged = *ack;
}

void apply(const std::vector<Ack>& acks, double now, Report& report) {
  for (Finding& finding : report.findings) apply(acks, now, report.evidence->nodes[finding.node].name, finding);
}

}  // namespace gpuvet::track
