#pragma once

// The web UI: one page that loads nothing from elsewhere.

#include "model/report.hpp"

namespace gpuvet::present {

// As a server sends it. It holds no data, and asks the API.
const std::string& web_page();
// Its Content-Security-Policy.
const std::string& web_policy();
// With a report inside, as a file that needs no server.
std::string report_html(const Report& report);

}  // namespace gpuvet::present
