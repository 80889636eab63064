find_package(fmt REQUIRED)
find_package(tomlplusplus REQUIRED)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/sim)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/sim)

add_library(sim_state INTERFACE)
target_include_directories(sim_state INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(sim_state INTERFACE ${CMAKE_DL_LIBS})
target_compile_features(sim_state INTERFACE cxx_std_20)
target_compile_options(sim_state INTERFACE -Wall -Wextra -Werror -Wno-missing-field-initializers)

# These libraries are loaded into programs that were built some other way, so they need libc and no sanitizer runtime.
function(sim_library target name)
  add_library(${target} SHARED ${ARGN})
  target_link_libraries(${target} PRIVATE sim_state)
  target_compile_options(${target} PRIVATE -O2 -fno-exceptions -fno-sanitize=all -fvisibility=hidden)
  target_link_options(${target} PRIVATE -fno-sanitize=all -Wl,--as-needed -Wl,--no-undefined)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name})
endfunction()

sim_library(sim_nvml nvidia-ml
  nvml/call.cpp nvml/events.cpp nvml/fields.cpp nvml/identity.cpp nvml/links.cpp nvml/memory.cpp nvml/sensors.cpp
  nvml/system.cpp nvml/throughput.cpp)
set_target_properties(sim_nvml PROPERTIES SUFFIX .so.1)
sim_library(sim_ethtool sim-ethtool ethtool/shim.cpp)
sim_library(sim_clock sim-clock clock/shim.cpp)

add_executable(gpuvet_sim
  host/announcer.cpp host/disk_file.cpp host/kernel_log.cpp host/pci.cpp host/processes.cpp host/rdma.cpp
  host/render.cpp host/system.cpp host/tree.cpp
  launcher/main.cpp launcher/run.cpp launcher/run_folder.cpp
  scenario/derive.cpp scenario/layout.cpp scenario/load.cpp scenario/noise.cpp scenario/reset.cpp scenario/select.cpp
  scenario/text.cpp scenario/timeline.cpp scenario/wiring.cpp)
target_link_libraries(gpuvet_sim PRIVATE sim_state fmt::fmt tomlplusplus::tomlplusplus)
target_compile_definitions(gpuvet_sim PRIVATE SIM_SCENARIO_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}/scenarios")
set_target_properties(gpuvet_sim PROPERTIES OUTPUT_NAME gpuvet-sim)
add_dependencies(gpuvet_sim sim_nvml sim_ethtool sim_clock)
