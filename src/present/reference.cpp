// Views of the tables, and of acknowledgements.

#include "model/text.hpp"
#include "present/metrics.hpp"
#include "present/parts.hpp"

namespace gpuvet::present {
namespace {

std::vector<RuleInfo> by_id(std::vector<RuleInfo> rules) {
  std::ranges::sort(rules, {}, &RuleInfo::id);
  return rules;
}

}  // namespace

std::string rule_list(const std::vector<RuleInfo>& rules, const Style& style) {
  Page page(style);
  for (const RuleInfo& rule : by_id(rules)) page.write(fmt::format("{:<25}", rule.id), Ink::bold).prose(rule.fires_on);
  return page.end_line().prose("gpuvet rules ID says what a rule ignores, and gives its thresholds.").take();
}

std::string rule_text(const RuleInfo& rule, const Policy& policy, const Style& style) {
  Page page(style);
  const bool off = policy.disables(rule);
  page.write(rule.id, Ink::bold)
      .write(fmt::format(" ({}{})", name_of(rule.layer), off ? ", switched off" : ""))
      .end_line();
  page.write("  Fires on   ", Ink::faint).prose(rule.fires_on);
  page.write("  Ignores    ", Ink::faint).prose(rule.ignores);
  for (const Threshold* threshold : rule.thresholds) {
    const bool changed = policy[*threshold] != threshold->standard;
    page.write("  Threshold  ", Ink::faint)
        .prose(fmt::format("{} = {:g}{}. {}. Origin: {}.", threshold->id, policy[*threshold],
                           changed ? fmt::format(" (default {:g})", threshold->standard) : "", threshold->meaning,
                           threshold->origin));
  }
  return page.take();
}

std::string ack_list(const std::vector<Ack>& acks, const Style& style) {
  Page page(style);
  for (const Ack& ack : acks) {
    page.write(ack.id + "  ", Ink::bold).prose(fmt::format("{} ({})", ack.title, ack.rule));
    page.write("        ")
        .prose(fmt::format("by {}, until {}{}", ack.by, ack.until ? utc(*ack.until) : "it happens again",
                           ack.note.empty() ? "" : ": " + ack.note),
               Ink::faint);
  }
  return page.take();
}

std::string rules_markdown(const std::vector<RuleInfo>& rules) {
  std::string text =
      "# Rules\n\n`./dev docs` writes this page from the rule table. [Diagnosis](diagnosis.md) explains severities, "
      "incidents and how findings clear.\n\n| Rule | Layer | Fires on | Ignores |\n|---|---|---|---|\n";
  std::map<std::string_view, std::pair<const Threshold*, std::vector<std::string>>> thresholds;
  for (const RuleInfo& rule : by_id(rules)) {
    text += fmt::format("| `{}` | {} | {} | {} |\n", rule.id, name_of(rule.layer), rule.fires_on, rule.ignores);
    for (const Threshold* threshold : rule.thresholds) {
      thresholds[threshold->id].first = threshold;
      thresholds[threshold->id].second.push_back(fmt::format("`{}`", rule.id));
    }
  }
  text +=
      "\n## Thresholds\n\n[Settings](commands.md#settings) can change each.\n\n| Threshold | Default | Meaning | "
      "Origin | Rules |\n|---|---|---|---|---|\n";
  for (const auto& [id, entry] : thresholds) {
    text += fmt::format("| `{}` | {:g} | {} | {} | {} |\n", id, entry.first->standard, entry.first->meaning,
                        entry.first->origin, join(entry.second, ", "));
  }
  return text;
}

std::string signals_markdown() {
  constexpr std::pair<Scope, std::string_view> sections[] = {
      {Scope::gpu, "GPU"}, {Scope::link, "NVLink"}, {Scope::pci, "PCI device"}, {Scope::port, "RDMA port"}};
  std::string text =
      "# Signals\n\n`./dev docs` writes this page from the signal table. These are the keys of `signals` in a "
      "[report](report.md) and of `values` in a [snapshot](snapshots.md). A [metric](metrics.md) is in the base unit "
      "that its name gives.\n";
  for (const auto& [scope, title] : sections) {
    text += fmt::format("\n## {}\n\n| Signal | Kind | Unit | Meaning | Metric |\n|---|---|---|---|---|\n", title);
    for (const Signal& signal : signals_of(scope)) {
      text += fmt::format("| `{}` | {} | {} | {}{} | `{}` |\n", signal.id, name_of(signal.kind), signal.unit,
                          signal.help, signal.bits > 0 ? fmt::format("; sticks at {} bits", signal.bits) : "",
                          metric_name(scope, signal));
    }
  }
  return text;
}

}  // namespace gpuvet::present
