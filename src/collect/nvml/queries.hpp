#pragma once

#include "collect/nvml/library.hpp"
#include "model/node.hpp"

namespace gpuvet::nvml {

Gpu identify(Handle& gpu);
Sample<Scope::gpu> sample_gpu(Handle& gpu);
// What seldom changes.
void sample_settings(Handle& gpu, Sample<Scope::gpu>& sample);

// Brings each link's one sample up to date. True if a link came or went.
bool sample_links(Handle& gpu, Reading present, std::vector<NvLink>& links);
// The error counters that take a call for each link.
void sample_link_counters(Handle& gpu, std::vector<NvLink>& links);
// The version and the far end of each link that is up.
void describe_links(Handle& gpu, Reading switch_links, std::vector<NvLink>& links);

// Adds the cluster's name to `into`.
void sample_fabric(Handle& gpu, Sample<Scope::gpu>& sample, Gpu& into);
State list_processes(Handle& gpu, std::vector<Process>& processes);
Pair query_pair(Library& library, const Handle& a, const Handle& b, bool switched);

}  // namespace gpuvet::nvml
