find_package(GTest REQUIRED)
find_package(tomlplusplus REQUIRED)
include(GoogleTest)

add_executable(write_docs write_docs.cpp)
target_link_libraries(write_docs PRIVATE gpuvet_diagnose gpuvet_present gpuvet_model gpuvet_os)

file(GLOB sources CONFIGURE_DEPENDS support/*.cpp unit/*.cpp commands/*.cpp cases/*.cpp)
add_executable(gpuvet_tests ${sources})
target_include_directories(gpuvet_tests PRIVATE .)
target_compile_options(gpuvet_tests PRIVATE -O0)
target_compile_definitions(gpuvet_tests PRIVATE
  SOURCE_FOLDER="${PROJECT_SOURCE_DIR}" GPUVET_PROGRAM="$<TARGET_FILE:gpuvet>" SIM_PROGRAM="$<TARGET_FILE:gpuvet_sim>")
target_link_libraries(gpuvet_tests PRIVATE
  gpuvet_http gpuvet_notify gpuvet_store
  gpuvet_collect gpuvet_diagnose gpuvet_present gpuvet_read gpuvet_triggers gpuvet_track gpuvet_wire gpuvet_model gpuvet_os
  boost_json tomlplusplus::tomlplusplus GTest::gmock GTest::gtest_main)
add_dependencies(gpuvet_tests gpuvet gpuvet_sim)
gtest_discover_tests(gpuvet_tests DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES DISCOVERY_TIMEOUT 60)
file(GLOB case_files CONFIGURE_DEPENDS cases/*.toml)
set_property(TARGET gpuvet_tests APPEND PROPERTY LINK_DEPENDS ${case_files})

# Always compiled, so that it keeps up. Only Clang can link it.
add_library(fuzz_target OBJECT fuzz/explain_fuzzer.cpp)
target_include_directories(fuzz_target PRIVATE .)
target_link_libraries(fuzz_target PUBLIC gpuvet_diagnose gpuvet_present gpuvet_read gpuvet_model)
if(GPUVET_FUZZ)
  add_executable(explain_fuzzer)
  target_link_libraries(explain_fuzzer PRIVATE fuzz_target gpuvet_triggers -fsanitize=fuzzer)
endif()

if(GPUVET_NVML_HEADER)
  add_executable(nvml_header_test nvml_header/nvml_header_test.cpp)
  cmake_path(GET GPUVET_NVML_HEADER PARENT_PATH nvml_folder)
  target_include_directories(nvml_header_test SYSTEM PRIVATE ${nvml_folder})
  target_link_libraries(nvml_header_test PRIVATE gpuvet_triggers gpuvet_collect gpuvet_model GTest::gtest_main)
  gtest_discover_tests(nvml_header_test DISCOVERY_MODE PRE_TEST)
endif()
