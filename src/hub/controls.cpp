// What operators ask of the fleet.

#include "hub/fleet.hpp"
#include "os/time.hpp"
#include "serve/routing.hpp"
#include "track/ack.hpp"
#include "wire/wire.hpp"

namespace gpuvet::hub {
namespace {

std::string with_note(const std::string& text, const std::string& note) {
  return note.empty() ? text + "." : fmt::format("{}: {}", text, note);
}

}  // namespace

void Fleet::acknowledge(const std::string& id, const AckRequest& request) {
  const std::lock_guard lock(mutex_);
  const std::shared_ptr<const Published> latest = published();
  const auto incident = std::ranges::find(latest->view.incidents, id, &Incident::id);
  if (incident == latest->view.incidents.end()) throw serve::Refusal(404, "there is no such incident now");
  std::map<std::string, std::vector<Ack>> changed;
  size_t withdrawn = 0;
  for (const Finding* finding : incident->findings) {
    const std::string& node = latest->view.nodes[finding->node].name();
    std::vector<Ack>& acks =
        changed.try_emplace(node, acks_.contains(node) ? acks_.at(node) : std::vector<Ack>()).first->second;
    withdrawn += std::erase_if(acks, [&](const Ack& ack) {
      return ack.id == finding->id || (finding->acknowledged && ack.id == finding->acknowledged->id);
    });
    if (!request.undo) acks.push_back(track::ack_of(node, *finding, request, os::wall_time()));
  }
  if (request.undo && withdrawn == 0) {
    throw serve::Refusal(409, "it was not acknowledged here; on its node, gpuvet ack --undo withdraws that");
  }
  store::States texts;
  for (const auto& [node, acks] : changed) texts[node] = acks.empty() ? "" : wire::encode(acks);
  ledger_.write("acks", texts, true);
  for (auto& [node, acks] : changed) acks_[node] = std::move(acks);
  record({.time = os::wall_time(),
          .kind = EntryKind::acknowledged,
          .severity = incident->severity,
          .title =
              with_note(fmt::format("{} {} \"{}\"", request.by,
                                    request.undo ? "withdrew the acknowledgement of" : "acknowledged", incident->title),
                        request.note)});
  publish();
}

std::string Fleet::silence(Silence silence) {
  constexpr size_t most_silences = 500;
  const std::lock_guard lock(mutex_);
  if (silences_.size() >= most_silences) {
    throw serve::Refusal(409, fmt::format("there are {} silences already", most_silences));
  }
  std::ranges::sort(silence.nodes);
  std::string id = http::new_token().substr(0, 12);
  ledger_.write("silences", {{id, wire::encode(silence)}}, true);
  record(
      {.time = os::wall_time(),
       .title = with_note(fmt::format("{} silenced {} on {} until {}", silence.by,
                                      silence.rules.empty() ? "all alerts" : listed(silence.rules),
                                      silence.nodes.empty() ? "every node" : listed(silence.nodes), utc(silence.until)),
                          silence.note)});
  silences_[id] = std::move(silence);
  publish();
  return id;
}

void Fleet::end_silence(const std::string& id, const std::string& by) {
  const std::lock_guard lock(mutex_);
  if (!silences_.contains(id)) throw serve::Refusal(404, "there is no such silence now");
  ledger_.write("silences", {{id, ""}}, true);
  silences_.erase(id);
  record({.time = os::wall_time(), .title = fmt::format("{} ended the silence {}.", by, id)});
  publish();
}

void Fleet::note(std::string title) {
  const std::lock_guard lock(mutex_);
  record({.time = os::wall_time(), .title = std::move(title)});
  publish();
}

}  // namespace gpuvet::hub
