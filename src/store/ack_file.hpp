#pragma once

#include <functional>

#include "model/report.hpp"

namespace gpuvet::store {

// Those of a state folder. Both throw Error for a damaged file, and leave it as it is.
std::vector<Ack> read_acks(const std::string& folder);
// Under a lock.
void edit_acks(const std::string& folder, const std::function<void(std::vector<Ack>&)>& edit);

}  // namespace gpuvet::store
