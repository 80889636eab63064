#include "collect/sources.hpp"
#include "model/text.hpp"

namespace gpuvet::collect {

State state_of(const os::Contents& contents) {
  if (contents) return State::measured;
  if (contents.denied()) return State::denied;
  return contents.absent() ? State::unsupported : State::failed;
}

Reading read_number(const os::Directory& directory, std::string_view path) {
  const os::Contents contents = directory.read_at(path, 0, 64);
  if (!contents) return state_of(contents);
  const auto number = leading_number(contents.text);  // or "Unknown", or "N/A (no PMA)"
  return number ? Reading(*number) : Reading(State::unsupported);
}

}  // namespace gpuvet::collect
