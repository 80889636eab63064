#include <cstdlib>

#include "cli/arguments.hpp"
#include "collect/collect.hpp"

int main(int argc, char** argv) {
  using namespace gpuvet;
  int status = cli::cannot_tell;
  try {
    std::optional<int> as_child = collect::run_as_child({argv + 1, argv + argc});
    if (!as_child) as_child = cli::explain_as_child({argv + 1, argv + argc});
    status = as_child ? *as_child : cli::run(argc, argv);
  } catch (const std::exception& error) {
    cli::complain(error.what());
  }
  // Abandoned threads may still be running, and must not see static objects destroyed.
  std::_Exit(status);
}
