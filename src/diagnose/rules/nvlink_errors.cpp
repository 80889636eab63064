// Links that are up, but unwell.

#include "diagnose/bandwidth.hpp"
#include "diagnose/gaps.hpp"
#include "diagnose/logged.hpp"
#include "diagnose/noticed.hpp"
#include "diagnose/shape.hpp"

namespace gpuvet::diagnose {
namespace {

constexpr Threshold critical_crc{"nvlink_crc_per_second", 100, "CRC errors on one link that are critical", "DCGM's"};
constexpr Threshold background_crc{"nvlink_background_crc_per_second", 5,
                                   "CRC errors on one link that are only info while every link of the board has some"};
constexpr Threshold worst_ber{"nvlink_ber", 1e-12, "Bit error rate after FEC that raises a warning", "DCGM's"};
constexpr Threshold busy_link{"nvlink_busy_bytes_per_second", 1e9,
                              "Traffic on a bond's links from which they are compared"};
constexpr Threshold starved_link{"nvlink_starved_share", 0.25,
                                 "Share of its bond's median traffic under which a link is slow"};

struct Counter {
  LinkKey key;
  std::string_view noun;
  bool crc = false;
};

// Not `remote_errors`, which another link caused; nor discards, which are congestion.
constexpr Counter error_counters[] = {
    {"flit_crc_errors", "flit CRC error", true},
    {"data_crc_errors", "data CRC error", true},
    {"replays", "replay"},
    {"receive_errors", "receive error"},
    {"symbol_errors", "symbol error"},
    {"effective_errors", "post-FEC error"},
    {"integrity_errors", "integrity error"},
    {"malformed_packets", "malformed packet"},
    {"header_errors", "header error"},
    {"buffer_overruns", "buffer overrun"},
};

std::string of_link(const Gpu& gpu, const NvLink& link, std::string_view text) {
  return fmt::format("{} link {}: {}", gpu, link.index, text);
}

Outcome without_counters(const Context& context) {
  return context.node.live ? unknown({"the driver reports no NVLink error counters"}) : links_not_in_input();
}

// Judges every link that is up. `judge` adds to the bad links, and says how far it could tell.
template <class Judge>
Outcome each_link(const Context& context, std::string_view trouble, Judge judge) {
  std::vector<BadLink> bad;
  Outcome outcome = each_gpu(context, [&](const Gpu& gpu, const Context&) {
    if (!context.node.live && gpu.links.empty()) {
      return gpu.signals["nvlinks"].known() ? Outcome{} : links_not_in_input();
    }
    if (context.node.live && gpu.signals["nvlinks"].state == State::not_seen) {
      return without_reading(context, gpu, "nvlinks", "its links");
    }
    Outcome links;
    for (const NvLink& link : gpu.links) {
      if (link.signals["state"].known() || !context.node.live) links += judge(gpu, link, bad);
    }
    return links;
  });
  return outcome + by_shape(context, bad, trouble, false) + not_applicable("no NVLink is active");
}

Outcome old_totals(const Gpu& gpu, const NvLink& link, const std::vector<std::string>& totals, std::string title) {
  if (totals.empty()) return {};
  return found({Severity::info,
                std::move(title),
                {subject_of(gpu)},
                {cite(of_link(gpu, link, listed(totals) + " since the last reset"), gpu.source)},
                {.steps = {"Totals have no age. See whether they rise while a job uses the links."},
                 .commands = {"gpuvet check --window 60"}}});
}

bool crc_rising_everywhere(const Node& node) {
  return node.gpus.size() > 2 && std::ranges::all_of(node.gpus, [](const Gpu& gpu) {
           return std::ranges::all_of(gpu.links, [](const NvLink& link) {
             return !link.up() || link.signals.rose("flit_crc_errors") || link.signals.rose("data_crc_errors");
           });
         });
}

Outcome link_errors(const Context& context, const Gpu& gpu, const NvLink& link, std::vector<BadLink>& bad) {
  if (link.signals["state"].zero()) return {};
  std::vector<std::string> rates, totals, rising;
  bool reported = false, has_rate = false, only_crc = true, lull = true;
  double crc_rate = 0, seconds = 0;
  for (const auto& [key, noun, crc] : error_counters) {
    const auto change = link.signals.change(key);
    reported = reported || link.signals[key].known();
    has_rate = has_rate || change || link.signals.untimed_rise(key);
    if (change && change->count > 0) {
      rates.push_back(fmt::format("{:.{}f} {}s", change->per_second(), change->per_second() < 0.1 ? 3 : 1, noun));
      seconds = change->seconds;
      lull = lull && link.signals.last_change(key).value_or(Change{}).count == 0;
      crc_rate += crc ? change->per_second() : 0;
      only_crc = only_crc && crc;
    } else if (const auto rise = untimed_rise(link.signals, key, noun)) {
      rising.push_back(*rise);
      only_crc = false;
    } else if (link.signals[key].positive()) {
      totals.push_back(counted(link.signals[key].value, noun));
    }
  }
  if (!rates.empty()) {
    rising.push_back(fmt::format("{} a second, over {:.1f} s", listed(rates, std::size(error_counters)), seconds));
  }
  constexpr Labelled<Scope::link> bit_error_rates[] = {{"effective_ber", "effective"}, {"symbol_ber", "symbol"}};
  for (const auto& [key, name] : bit_error_rates) {
    if (link.signals[key].value_or(0) <= context.policy[worst_ber]) continue;
    rising.push_back(
        fmt::format("{} BER {:.0e} (limit {:.0e})", name, link.signals[key].value, context.policy[worst_ber]));
    only_crc = lull = false;
  }
  if (!reported) return without_counters(context);
  if (rising.empty()) {
    return (has_rate || totals.empty() ? passed() : without_window(context)) +
           old_totals(gpu, link, totals, "NVLinks of $who have old errors");
  }
  // A trickle of CRC errors on every link alike is the board's background, not a bad link.
  const bool critical = crc_rate >= context.policy[critical_crc];
  const bool background = only_crc && crc_rate <= context.policy[background_crc] && crc_rising_everywhere(context.node);
  const std::string evidence = of_link(gpu, link, join(rising, "; "));
  if (background) {
    return found({Severity::info,
                  "NVLinks of $who have a trickle of CRC errors, as all the board's links do",
                  {subject_of(gpu)},
                  {evidence},
                  {.steps = {"See whether any link stands out over a longer window."},
                   .commands = {"gpuvet check --window 60"}}});
  }
  bad.push_back({&gpu, &link, critical ? Severity::critical : Severity::warning, evidence, lull});
  return passed();
}

// DCGM adds up a GPU's links.
Outcome totals_of_gpus(const Context& context, std::span<const Labelled<Scope::gpu>> counters,
                       std::string_view trouble) {
  Outcome outcome;
  std::vector<BadLink> bad;
  for (const Gpu& gpu : context.node.gpus) {
    for (const auto& [key, noun] : counters) {
      const Reading total = gpu.signals[key];
      if (!total.known()) continue;
      const auto rise =
          gpu.signals.rose(key) ? describe(*gpu.signals.change(key), noun) : untimed_rise(gpu.signals, key, noun);
      const bool failed = total.positive() && noun.starts_with("failed");
      if (rise || failed) {
        bad.push_back({&gpu, nullptr, failed ? Severity::critical : Severity::warning,
                       rise ? fmt::format("{}: {}", gpu, *rise) : fact(gpu, key, counted(total.value, noun))});
      } else if (total.positive()) {
        outcome += found({Severity::info,
                          "NVLinks of $who have old errors",
                          {subject_of(gpu)},
                          {fact(gpu, key, counted(total.value, noun))},
                          {.steps = {"Totals have no age. Add a later scrape to the input."}}});
      }
      outcome += passed();
    }
  }
  return outcome + by_shape(context, bad, trouble, false);
}

Outcome errors(const Context& context) {
  constexpr Labelled<Scope::gpu> totals[] = {{"nvlink_crc_errors", "CRC error"}, {"nvlink_replays", "replay"}};
  const Finding reported{.title = "An NVLink of $who had an uncorrectable error",
                         .fix = {.steps = {"Find the link by its counters or by the Xid in the kernel log, then drain "
                                           "the node and reset its GPU."},
                                 .commands = {"nvidia-smi nvlink --errorcounters", "sudo dmesg -T | grep -i xid"}},
                         .segment = Segment::gpu_to_gpu};
  return totals_of_gpus(context, totals, "taking errors") + from_notices(context, NoticeKind::nvlink_error, reported) +
         each_link(
             context, "taking errors",
             [&](const Gpu& gpu, const NvLink& link, auto& bad) { return link_errors(context, gpu, link, bad); }) +
         from_xids(context, "nvlink.errors",
                   [](const Event& event, const Code& code) {
                     const bool on_purpose = event.fatal == true && code.severity == Severity::info;
                     return fmt::format(
                         "{} (Xid {})",
                         on_purpose ? "Software took down an NVLink of $who" : "$who logged an NVLink error",
                         xid_of(event));
                   }) +
         from_log(context, [](const Event& event, const Subject&) -> std::optional<Finding> {
           if (event.kind != EventKind::nvlink_training) return std::nullopt;
           return Finding{.title = "The driver failed to detect NVLinks",
                          .fix = fix_for(Action::reboot, {}),
                          .segment = Segment::gpu_to_gpu};
         });
}

Outcome recovery(const Context& context) {
  constexpr Labelled<Scope::gpu> totals[] = {{"nvlink_recoveries", "recovery"},
                                             {"nvlink_recoveries_failed", "failed recovery"}};
  return totals_of_gpus(context, totals, "dropping and retraining") +
         each_link(
             context, "dropping and retraining", [&](const Gpu& gpu, const NvLink& link, std::vector<BadLink>& bad) {
               const auto& signals = link.signals;
               if (signals["recoveries_failed"].positive()) {
                 bad.push_back({&gpu, &link, Severity::critical,
                                of_link(gpu, link,
                                        counted(signals["recoveries_failed"].value, "failed recovery") +
                                            " since the last reset")});
                 return passed();
               }
               if (signals["state"].zero()) return Outcome{};
               const LinkKey key =
                   signals["recoveries_succeeded"].positive() ? LinkKey("recoveries_succeeded") : LinkKey("recoveries");
               if (!signals[key].known()) return without_counters(context);
               if (const auto rise = signals.rose(key) ? describe(*signals.change(key), "recovery")
                                                       : untimed_rise(signals, key, "recovery")) {
                 bad.push_back({&gpu, &link, Severity::warning, of_link(gpu, link, *rise)});
                 return passed();
               }
               if (signals[key].zero()) return passed();
               return (signals.change(key) || signals.untimed_rise(key) ? passed() : without_window(context)) +
                      old_totals(gpu, link, {counted(signals[key].value, "recovery")},
                                 "NVLinks of $who have retrained in the past");
             });
}

std::optional<double> traffic_of(const NvLink& link) {
  const auto sent = link.signals.change("tx"), received = link.signals.change("rx");
  return sent && received ? std::optional(sent->per_second() + received->per_second()) : std::nullopt;
}

// Traffic is spread evenly over the links to one peer, or to the switches.
std::optional<double> bond_traffic(const Gpu& gpu, const NvLink& link, std::span<const std::optional<double>> traffic) {
  std::vector<double> others;
  others.reserve(traffic.size());
  for (const NvLink& other : gpu.links) {
    const bool same_bond =
        other.remote == link.remote && (link.remote == Remote::nvswitch || other.remote_pci == link.remote_pci);
    const auto& carried = traffic[static_cast<size_t>(&other - gpu.links.data())];
    if (carried && &other != &link && other.up() && same_bond) others.push_back(*carried);
  }
  return others.size() < 2 ? std::nullopt : upper_median(std::move(others));
}

std::optional<double> expected_speed(const Context& context, const Gpu& gpu) {
  if (const auto listed = platform_of(gpu).link_bytes_per_second) return listed;
  std::vector<const Gpu*> alike = context.siblings(gpu);
  alike.push_back(&gpu);
  std::vector<double> speeds;
  for (const Gpu* each : alike) {
    for (const NvLink& link : each->links) {
      if (link.up() && link.signals["speed"].positive()) speeds.push_back(link.signals["speed"].value);
    }
  }
  return upper_median(std::move(speeds));
}

Outcome slow(const Context& context) {
  std::map<const Gpu*, double> expected;
  std::map<const Gpu*, std::vector<std::optional<double>>> carried;
  for (const Gpu& gpu : context.node.gpus) {
    expected[&gpu] = expected_speed(context, gpu).value_or(0);
    std::ranges::transform(gpu.links, std::back_inserter(carried[&gpu]), traffic_of);
  }
  return slow_measured_pairs(context) +
         each_link(context, "running slow", [&](const Gpu& gpu, const NvLink& link, std::vector<BadLink>& bad) {
           if (!link.signals["state"].known()) return links_not_in_input();
           if (!link.signals["state"].is(LinkState::active)) return Outcome{};
           const Reading speed = link.signals["speed"];
           const auto traffic = traffic_of(link),
                      usual = traffic ? bond_traffic(gpu, link, carried[&gpu]) : std::nullopt;
           if (speed.positive() && speed.value < context.policy[expected_share] * expected[&gpu]) {
             bad.push_back({&gpu, &link, Severity::warning,
                            cite(of_link(gpu, link,
                                         fmt::format("{:.1f} GB/s, and should be {:.1f}", speed.value / 1e9,
                                                     expected[&gpu] / 1e9)),
                                 link.signals.source("speed"))});
           } else if (usual >= context.policy[busy_link] && *traffic < context.policy[starved_link] * *usual) {
             bad.push_back({&gpu, &link, Severity::warning,
                            of_link(gpu, link,
                                    fmt::format("carries {:.1f} GB/s, and the rest of its bond {:.1f} each",
                                                *traffic / 1e9, *usual / 1e9))});
           }
           return speed.positive() ? passed() : unknown({"the driver reports no NVLink speed"});
         });
}

}  // namespace

Rules nvlink_rules() {
  using enum Layer;
  return {
      {{"nvlink.errors",
        hardware,
        "Rising CRC, replay, receive or symbol errors on a link, or its bit error rate over the limit; a non-fatal "
        "NVLink Xid.",
        "Totals of unknown age, and a trickle of CRC errors on every link alike (info); errors that FEC corrected.",
        {&critical_crc, &background_crc, &worst_ber}},
       errors},
      {{"nvlink.recovery", hardware, "Link recoveries rising (warning), or any that failed (critical).",
        "Old successful recoveries (info)."},
       recovery},
      {{"nvlink.slow",
        hardware,
        "A link's speed is under the platform's or its siblings'; one link carries far less than the rest of a busy "
        "bond; copies measure low at one GPU of a board.",
        "Low traffic on its own; sleeping links.",
        {&expected_share, &busy_link, &starved_link}},
       slow},
  };
}

}  // namespace gpuvet::diagnose
