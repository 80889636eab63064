#pragma once

// Prometheus's text format. Anyone on the node may read it, so it names no process.

#include "model/watch.hpp"

namespace gpuvet::present {

// Of the report's one node. A reading that is not measured has no series.
std::string metrics_text(const Report& report, const AgentStatus& status);
// The same under dcgm-exporter's names. `host_label` is "Hostname" or "hostname".
std::string dcgm_metrics_text(const Report& report, const AgentStatus& status, std::string_view host_label);

// "gpuvet_link_tx_bytes_total"
std::string metric_name(Scope scope, const Signal& signal);

}  // namespace gpuvet::present
