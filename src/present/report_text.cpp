#include <utility>

#include "model/text.hpp"
#include "present/parts.hpp"

namespace gpuvet::present {
namespace {

Page& field(Page& page, std::string_view label) { return page.write(fmt::format("   {:<10}", label), Ink::faint); }

void write_evidence(Page& page, const Finding& finding, size_t most) {
  const size_t all = finding.evidence.size(), shown = page.style().verbose || all <= most + 1 ? all : most;
  for (size_t i = 0; i < shown; ++i) {
    field(page, i == 0 && !finding.explained ? "Evidence" : "").prose(finding.evidence[i]);
  }
  if (shown < all) field(page, "").prose(fmt::format("and {} more; --verbose shows all", all - shown), Ink::faint);
}

// A command is never wrapped or prefixed, so that it can be copied.
void write_commands(Page& page, const Fix& fix) {
  for (size_t i = 0; i < fix.commands.size(); ++i) {
    field(page, i == 0 ? "Run" : "").write(fix.commands[i], Ink::cyan).end_line();
  }
}

void write_fix(Page& page, const Fix& fix) {
  for (size_t i = 0; i < fix.steps.size(); ++i) field(page, i == 0 ? "Fix" : "").prose(fix.steps[i]);
  write_commands(page, fix);
  if (!fix.disruption.empty()) field(page, "Impact").prose(fix.disruption);
  if (!fix.verify.empty()) field(page, "Verify").write(fix.verify, Ink::cyan).end_line();
}

std::string node_name(const Report& report, const Finding& finding) {
  const std::string& name = report.evidence->nodes[finding.node].name;
  return name.empty() ? fmt::format("node {}", finding.node + 1) : name;
}

// " on gpu-01 and gpu-02", where there are several nodes. `incident` starts with the finding.
std::string place_of(const Report& report, std::span<const Finding> incident) {
  if (report.evidence->nodes.size() == 1 || incident[0].of_whole_job || incident[0].names_node) return "";
  std::vector<std::string> names{node_name(report, incident[0])};
  for (const Finding& other : incident.subspan(1)) {
    if (other.repeats) names.push_back(node_name(report, other));
  }
  return " on " + listed(names, 4);
}

void write_heading(Page& page, const Report& report, std::span<const Finding> incident) {
  const Finding& finding = incident[0];
  page.write(name_of(finding.severity), ink_of(finding.severity))
      .write(fmt::format(", {}: {} [{}]", name_of(*finding.layer), finding.rule, finding.id), Ink::faint)
      .write(place_of(report, incident))
      .end_line();
  page.write("   ").prose(finding.title, Ink::bold);
}

void write_incident(Page& page, const Report& report, std::span<const Finding> incident, int number) {
  const Finding& cause = incident.front();
  write_heading(page.end_line().write(fmt::format("{}. ", number), Ink::bold), report, incident);
  write_evidence(page, cause, 6);
  for (const Finding& effect : incident.subspan(1)) {
    if (!effect.explained || (effect.node != cause.node && !effect.of_whole_job)) continue;
    field(page, "Follows").prose(fmt::format("{} ({}, {})", effect.title, name_of(effect.severity), effect.rule));
    write_evidence(page, effect, 1);
  }
  if (const Node& node = report.evidence->nodes[cause.node]; node.watched && node.host.sees_all_processes) {
    const bool pages = std::ranges::any_of(incident, &Finding::page);
    field(page, "Urgency").prose(pages ? "Page: a running job on several GPUs is hit." : "File a ticket.");
  }
  write_fix(page, cause.fix);
  for (const Finding& other : incident.subspan(1)) {
    if (other.explained || other.node != cause.node) continue;
    field(page, "Also").prose(other.title, Ink::bold);
    page.style().verbose ? (write_evidence(page, other, 0), write_fix(page, other.fix))
                         : write_commands(page, other.fix);
  }
}

void write_note(Page& page, const Report& report, std::span<const Finding> with_repeats) {
  const Finding& finding = with_repeats[0];
  if (page.style().verbose) {
    write_heading(page.write("-  "), report, with_repeats);
    write_evidence(page, finding, 0);
    write_fix(page, finding.fix);
    return;
  }
  page.write("-  ").prose(fmt::format("{} ({}{})", finding.title, finding.rule, place_of(report, with_repeats)));
  if (const auto& ack = finding.acknowledged) {
    page.write("   ").prose(fmt::format("Acknowledged by {}{}", ack->by, ack->note.empty() ? "" : ": " + ack->note),
                            Ink::faint);
  } else if (finding.event || !report.evidence->inputs.empty()) {
    page.write("   ").prose(finding.evidence.at(0), Ink::faint);
  }
}

// "nvlink.* (4)" for several rules of a family.
std::string rule_names(const std::vector<std::string>& rules, bool in_full) {
  std::vector<std::string> names;
  for (const std::string& rule : rules) {
    const std::string family = std::string(before(rule, ".")) + ".";
    const auto kin = std::ranges::count_if(rules, [&](const std::string& other) { return other.starts_with(family); });
    add_once(names, kin > 2 && !in_full ? fmt::format("{} {}* rules", kin, family) : rule);
  }
  return rules.size() > 12 && !in_full ? fmt::format("{} rules", rules.size()) : join(names, ", ");
}

void write_gaps(Page& page, const Report& report) {
  std::vector<std::pair<Gap, std::vector<std::string>>> gaps;
  for (const Coverage& coverage : report.coverage) {
    for (const Gap& gap : coverage.gaps) {
      auto known = std::ranges::find_if(gaps, [&](const auto& entry) { return entry.first == gap; });
      if (known == gaps.end()) known = gaps.insert(known, {gap, {}});
      add_once(known->second, coverage.rule);
    }
  }
  if (!gaps.empty()) page.end_line().write("Not checked", Ink::bold).end_line();
  // A command stands once, under the last of the gaps that it would close.
  std::ranges::stable_sort(gaps, {}, [](const auto& entry) { return entry.first.command; });
  for (size_t i = 0; i < gaps.size(); ++i) {
    const auto& [gap, rules] = gaps[i];
    page.write("-  ").prose(fmt::format("{}: {}.", rule_names(rules, page.style().verbose), gap.reason));
    const bool last = i + 1 == gaps.size() || gaps[i + 1].first.command != gap.command;
    if (last && !gap.command.empty()) page.write("   To check, run: ").write(gap.command, Ink::cyan).end_line();
  }
}

void write_checked(Page& page, const Report& report) {
  std::map<std::string, std::vector<std::string>> by_result;
  for (const Coverage& coverage : report.coverage) {
    if (coverage.state == Checked::passed) add_once(by_result["Passed"], coverage.rule);
    if (coverage.state == Checked::not_applicable) {
      add_once(by_result[fmt::format("Not applicable ({})", coverage.excuse)], coverage.rule);
    }
  }
  page.end_line();
  for (const auto& [result, rules] : by_result) {
    page.write("-  ").prose(fmt::format("{}: {}.", result, join(rules, ", ")));
  }
}

}  // namespace

std::string report_text(const Report& report, const Style& style) {
  constexpr size_t most_nodes_named = 4;
  Page page(style);
  write_verdict(page, report);
  if (report.evidence->nodes.size() <= most_nodes_named) {
    for (const Node& node : report.evidence->nodes) write_node(page, node);
  }
  write_input_problems(page, report);

  std::span<const Finding> rest = report.findings;
  const auto take_incident = [&] {
    const auto end = std::find_if(rest.begin() + 1, rest.end(), [](const Finding& finding) { return finding.leads; });
    return std::span(std::exchange(rest, {end, rest.end()}).begin(), end);
  };
  for (int number = 1; std::ranges::any_of(rest, &Finding::needs_action); ++number) {
    write_incident(page, report, take_incident(), number);
  }
  if (!rest.empty()) {
    page.end_line()
        .write("Notes", Ink::bold)
        .write(style.verbose ? "" : " (--verbose says more)", Ink::faint)
        .end_line();
  }
  while (!rest.empty()) {
    const std::span<const Finding> incident = take_incident();
    write_note(page, report, incident);
    for (const Finding& other : incident.subspan(1)) {
      if (other.node == incident[0].node) write_note(page, report, {&other, 1});
    }
  }
  write_gaps(page, report);
  if (style.verbose) write_checked(page, report);
  return page.take();
}

}  // namespace gpuvet::present
