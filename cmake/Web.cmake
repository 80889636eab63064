# Builds web/ into one page, and makes it available to TARGET as string literals: "page.html.inc" and "policy.txt.inc".
function(embed_web target)
  find_program(NODE_PROGRAM node REQUIRED)
  set(web ${PROJECT_SOURCE_DIR}/web)
  set(folder ${PROJECT_BINARY_DIR}/web)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${web}/src/*)
  add_custom_command(
    OUTPUT ${folder}/page.html.inc ${folder}/policy.txt.inc
    COMMAND ${CMAKE_COMMAND} -P ${PROJECT_SOURCE_DIR}/cmake/WebPackages.cmake
    COMMAND ${NODE_PROGRAM} ${web}/build.mjs ${folder}
    DEPENDS ${sources} ${web}/build.mjs ${web}/package-lock.json ${web}/tsconfig.json
    COMMENT "Building the web page"
    VERBATIM)
  add_custom_target(web_page DEPENDS ${folder}/page.html.inc ${folder}/policy.txt.inc)
  add_dependencies(${target} web_page)
  target_include_directories(${target} PRIVATE ${folder})
endfunction()
