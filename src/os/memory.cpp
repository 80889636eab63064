#include "os/memory.hpp"

#include <link.h>
#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <span>

namespace gpuvet::os {

void shed_start_up() {
  ::malloc_trim(0);
  const auto of_this_program = [](dl_phdr_info* program, size_t, void*) {
    const auto page = static_cast<uintptr_t>(::sysconf(_SC_PAGESIZE));
    for (const auto& segment : std::span(program->dlpi_phdr, program->dlpi_phnum)) {
      if (segment.p_type != PT_LOAD || (segment.p_flags & PF_W) != 0) continue;
      const uintptr_t start = program->dlpi_addr + segment.p_vaddr, first = (start + page - 1) / page * page;
      const uintptr_t end = (start + segment.p_memsz) / page * page;
      if (first < end) {
        ::madvise(reinterpret_cast<void*>(first), end - first, MADV_DONTNEED);  // NOLINT(performance-no-int-to-ptr)
      }
    }
    return 1;  // the libraries come after it
  };
  ::dl_iterate_phdr(of_this_program, nullptr);
}

}  // namespace gpuvet::os
