#pragma once

#include "cli/settings.hpp"

namespace gpuvet::cli {

Evidence collect_here(const Settings& settings);
// From the agent if it can be, and otherwise collected.
Evidence this_node(const Settings& settings);
// Standard input, with no other file touched.
Evidence read_upload();
// Files, folders, or "-" for standard input. Throws UsageError for one that cannot be read.
Evidence read_paths(const std::vector<std::string>& paths);

// Adds the baseline that the settings name, if any. Throws UsageError.
Evidence with_baseline(Evidence evidence, const Settings& settings);

}  // namespace gpuvet::cli
