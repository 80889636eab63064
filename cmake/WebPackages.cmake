# cmake -P cmake/WebPackages.cmake: installs web/node_modules, unless it already matches the lock file.
# All build folders share it, so the record of what it holds is kept inside it.
cmake_path(GET CMAKE_CURRENT_LIST_DIR PARENT_PATH top)
set(record ${top}/web/node_modules/.installed)
file(SHA256 ${top}/web/package-lock.json wanted)
if(EXISTS ${record})
  file(READ ${record} installed)
endif()
if(NOT "${installed}" STREQUAL "${wanted}")
  execute_process(COMMAND npm ci --include=dev --ignore-scripts --loglevel=error
    WORKING_DIRECTORY ${top}/web COMMAND_ERROR_IS_FATAL ANY)
  file(WRITE ${record} ${wanted})
endif()
