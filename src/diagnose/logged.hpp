#pragma once

// Findings from the kernel log.

#include <functional>

#include "diagnose/rule.hpp"
#include "diagnose/xid.hpp"

namespace gpuvet::diagnose {

std::vector<Subject> subjects_of_events(const Node& node);

// What a rule makes of one event, were it still current. Nothing if it is not that rule's.
using EventJudge = std::function<std::optional<Finding>(const Event&, const Subject&)>;

// One finding for each device, led by its worst event. A log alone does not count as a check of the part.
Outcome from_log(const Context& context, const EventJudge& judge);
// For the Xids that belong to a rule. `title` may say $who.
Outcome from_xids(const Context& context, std::string_view rule,
                  const std::function<std::string(const Event&, const Code&)>& title);
Outcome from_xids(const Context& context, std::string_view rule, const std::string& title);

}  // namespace gpuvet::diagnose
