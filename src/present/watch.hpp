#pragma once

// Views of what an agent has recorded, and of how it is doing.

#include <functional>

#include "model/fleet.hpp"
#include "present/page.hpp"

namespace gpuvet::present {

// A time as the reader's clock shows it.
using TimeText = std::function<std::string(double)>;

std::string entries_text(const std::vector<Entry>& entries, const TimeText& time, const Style& style);
std::string entries_json(const std::vector<Entry>& entries);
std::string status_text(const AgentStatus& status, const TimeText& time, const Style& style);
std::string status_json(const AgentStatus& status);
std::string series_json(Scope scope, const Signal& signal, const std::vector<Series>& series);
std::string signals_json();
std::string texts_json(const std::vector<std::pair<std::string_view, std::string_view>>& texts);
std::string tokens_text(const std::vector<Grant>& grants, const TimeText& time, const Style& style);
std::string error_json(std::string_view message);

}  // namespace gpuvet::present
