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
gtest_discover_tests(gpuvet_tests DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES DISCOVERY_TIMEOUT 60 PROPERTIES PROCESSORS 3)
file(GLOB case_files CONFIGURE_DEPENDS cases/*.toml)
set_property(TARGET gpuvet_tests APPEND PROPERTY LINK_DEPENDS ${case_files})

add_executable(gpuvet-load ${PROJECT_SOURCE_DIR}/bench/load.cpp)
target_link_libraries(gpuvet-load PRIVATE
  gpuvet_serve gpuvet_store gpuvet_notify gpuvet_http gpuvet_diagnose gpuvet_wire gpuvet_model gpuvet_os)

# Always compiled, so that it keeps up. Only Clang can link it.
add_library(fuzz_target OBJECT fuzz/explain_fuzzer.cpp)
target_include_directories(fuzz_target PRIVATE .)
target_link_libraries(fuzz_target PUBLIC gpuvet_diagnose gpuvet_present gpuvet_read gpuvet_model)
if(GPUVET_FUZZ)
  add_executable(explain_fuzzer)
  target_link_libraries(explain_fuzzer PRIVATE fuzz_target gpuvet_triggers -fsanitize=fuzzer)
endif()

if(GPUVET_CONDA_TOOLS)
  file(GLOB nvml_header ${GPUVET_CONDA_TOOLS}/targets/*/include/nvml.h)
  add_executable(nvml_header_test nvml_header/nvml_header_test.cpp)
  cmake_path(GET nvml_header PARENT_PATH nvml_folder)
  target_include_directories(nvml_header_test SYSTEM PRIVATE ${nvml_folder})
  target_link_libraries(nvml_header_test PRIVATE gpuvet_triggers gpuvet_collect gpuvet_model GTest::gtest_main)
  gtest_discover_tests(nvml_header_test DISCOVERY_MODE PRE_TEST)
endif()

# Each function test_NAME of a shell file in the folder is a test, which tests/agent/run runs.
function(shell_tests folder prefix shares)
  file(GLOB files CONFIGURE_DEPENDS ${folder}/*.sh)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${files})
  foreach(file ${files})
    cmake_path(GET file STEM group)
    file(STRINGS ${file} functions REGEX "^test_[a-z0-9_]+\\(\\)")
    foreach(line ${functions})
      string(REGEX REPLACE "^test_([a-z0-9_]+).*" "\\1" name "${line}")
      add_test(NAME ${prefix}/${group}.${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/agent/run ${file} test_${name})
      set_tests_properties(${prefix}/${group}.${name} PROPERTIES PROCESSORS ${shares} SKIP_RETURN_CODE 77 ENVIRONMENT_MODIFICATION
        "PATH=path_list_prepend:${PROJECT_BINARY_DIR};PATH=path_list_prepend:${PROJECT_BINARY_DIR}/sim;CONDA_TOOLS=set:${GPUVET_CONDA_TOOLS}")
    endforeach()
  endforeach()
endfunction()

shell_tests(agent Agent 1)
if(GPUVET_CONDA_TOOLS)
  shell_tests(services Services 2)
endif()
