#include "present/watch.hpp"

#include <boost/json/serialize.hpp>
#include <cmath>

#include "present/json.hpp"
#include "present/parts.hpp"

namespace gpuvet::present {
namespace {

json::value time_json(std::optional<double> time) { return time ? to_json(utc(*time)) : json::value(); }

json::object entry_json(const Entry& entry) {
  json::object object{{"id", entry.id},
                      {"time", utc(entry.time)},
                      {"timestamp", std::round(entry.time * 1000) / 1000},
                      {"kind", to_json(entry.kind)},
                      {"severity", to_json(entry.severity)},
                      {"title", entry.title},
                      {"details", to_json(entry.details)},
                      {"gpus", json::array(entry.gpus.begin(), entry.gpus.end())}};
  if (!entry.node.empty()) object["node"] = entry.node;
  if (!entry.finding.empty()) object.insert({{"rule", entry.rule}, {"finding", entry.finding}, {"page", entry.page}});
  if (entry.event) {
    object.insert({{"event", to_json(entry.event)},
                   {"code", entry.code},
                   {"count", entry.count},
                   {"pci", to_json(entry.device)},
                   {"uuid", to_json(entry.uuid)}});
  }
  return object;
}

json::object signal_json(Scope scope, const Signal& signal) {
  return {{"scope", to_json(scope)}, {"signal", signal.id}, {"kind", to_json(signal.kind)}, {"unit", signal.unit}};
}

}  // namespace

std::string entries_text(const std::vector<Entry>& entries, const TimeText& time, const Style& style) {
  Page page(style);
  for (const Entry& entry : entries) {
    const bool is_fault = entry.kind == EntryKind::opened || entry.kind == EntryKind::updated;
    const Ink ink = is_fault || entry.event            ? ink_of(entry.severity)
                    : entry.kind == EntryKind::cleared ? Ink::green
                                                       : Ink::faint;
    const std::string when = time(entry.time),
                      kind = entry.kind == EntryKind::acknowledged ? "acked" : name_of(entry.kind);
    std::string text = entry.title;
    if (entry.count > 1) text += fmt::format(" ({} times)", entry.count);
    if (is_fault) text += fmt::format(" ({}, {})", name_of(entry.severity), entry.page ? "page" : "ticket");
    if (!entry.finding.empty()) text += fmt::format(" [{} {}]", entry.rule, entry.finding);
    page.write(when, Ink::faint).write(fmt::format("  {:<9}", kind), ink).prose(text);
    if (!style.verbose && entry.kind != EntryKind::acknowledged) continue;
    for (const std::string& line : entry.details) {
      page.write(std::string(when.size() + 11, ' ')).prose(line, Ink::faint);
    }
  }
  return page.take();
}

std::string entries_json(const std::vector<Entry>& entries) {
  return indented(json::object{{"schema", 1}, {"events", to_json(entries, entry_json)}});
}

std::string status_text(const AgentStatus& status, const TimeText& time, const Style& style) {
  Page page(style);
  page.prose(fmt::format("The agent, gpuvet {}, has run since {}.", status.version, time(status.started)), Ink::bold);
  if (status.stalled) page.prose("It is still starting, or has stopped judging.", Ink::yellow);
  if (status.paused_until) page.prose(fmt::format("It is paused until {}.", time(*status.paused_until)), Ink::yellow);
  if (const auto& silence = status.silence) {
    page.prose(fmt::format("{} silenced {} until {}{}{}", silence->by,
                           silence->rules.empty() ? "all alerts" : listed(silence->rules), time(silence->until),
                           silence->note.empty() ? "." : ": ", silence->note),
               Ink::yellow);
  }
  page.prose(status.baseline_learned ? fmt::format("Its baseline is from {}.", time(*status.baseline_learned))
                                     : "It has learned no baseline.");
  page.end_line().write(fmt::format("{:<17}{:>7}{:>11}{:>9}", "Source", "Every", "Takes", "Age"), Ink::bold).end_line();
  for (const SourceStatus& source : status.sources) {
    const bool polled = source.interval > 0;
    page.write(fmt::format("{:<17}{:>7}{:>11}{:>9}", source.name, polled ? fmt::format("{:g} s", source.interval) : "-",
                           polled ? fmt::format("{:.2f} ms", source.seconds * 1000) : "-",
                           source.age ? fmt::format("{:.1f} s", *source.age) : "-"));
    source.ok ? page.end_line() : page.write("  ").prose(source.error, Ink::yellow);
  }
  return page.take();
}

std::string status_json(const AgentStatus& status) {
  const auto source_json = [](const SourceStatus& source) {
    return json::object{{"name", source.name},        {"ok", source.ok},
                        {"age", to_json(source.age)}, {"interval", source.interval},
                        {"seconds", source.seconds},  {"error", source.ok ? json::value() : to_json(source.error)}};
  };
  const auto xid_json = [](const XidCount& xid) {
    return json::object{
        {"pci", to_json(xid.device)}, {"code", xid.code}, {"count", xid.count}, {"last", utc(xid.last)}};
  };
  json::value silence;
  if (const auto& given = status.silence) {
    silence = json::object{
        {"until", utc(given->until)}, {"rules", to_json(given->rules)}, {"by", given->by}, {"note", given->note}};
  }
  return indented(json::object{{"schema", 1},
                               {"version", status.version},
                               {"started", utc(status.started)},
                               {"stalled", status.stalled},
                               {"paused_until", time_json(status.paused_until)},
                               {"silence", silence},
                               {"baseline_learned", time_json(status.baseline_learned)},
                               {"sources", to_json(status.sources, source_json)},
                               {"xids", to_json(status.xids, xid_json)}});
}

// Written directly: as a tree of values, the points would take many times their own size.
std::string series_json(Scope scope, const Signal& signal, const std::vector<Series>& series) {
  std::string text = json::serialize(signal_json(scope, signal));
  text.pop_back();
  text += R"(,"schema":1,"series":[)";
  for (const Series& each : series) {
    text += fmt::format(R"({}{{"device":{},"points":[)", &each == series.data() ? "\n" : ",\n",
                        json::serialize(json::string_view(printable(each.device))));
    for (const auto& [time, value] : each.points) fmt::format_to(std::back_inserter(text), "[{:.3f},{}],", time, value);
    if (!each.points.empty()) text.pop_back();
    text += "]}";
  }
  return text += "]}\n";
}

std::string signals_json() {
  json::array all;
  for (const Scope scope : {Scope::gpu, Scope::link, Scope::pci, Scope::port}) {
    for (const Signal& signal : signals_of(scope)) {
      all.emplace_back(signal_json(scope, signal)).get_object()["help"] = signal.help;
    }
  }
  return indented(json::object{{"schema", 1}, {"signals", std::move(all)}});
}

std::string texts_json(const std::vector<std::pair<std::string_view, std::string_view>>& texts) {
  return indented(map_json(texts));
}

std::string tokens_text(const std::vector<Grant>& grants, const TimeText& time, const Style& style) {
  Page page(style);
  for (const Grant& grant : grants) {
    page.write(fmt::format("{:<9} {}  ", name_of(grant.role), time(grant.created)), Ink::faint).write(grant.name);
    page.write(grant.revoked ? "  revoked" : "", Ink::yellow).end_line();
  }
  return page.take();
}

std::string error_json(std::string_view message) { return indented(json::object{{"error", message}}); }

}  // namespace gpuvet::present
