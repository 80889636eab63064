# Static archives and headers only, so that the program needs nothing but glibc.

function(static_library name archive)
  find_library(${name}_archive NAMES lib${archive}.a REQUIRED)
  add_library(${name} STATIC IMPORTED GLOBAL)
  set_target_properties(${name} PROPERTIES IMPORTED_LOCATION ${${name}_archive})
endfunction()

static_library(boost_json boost_json)
static_library(boost_container boost_container)
static_library(pcre2 pcre2-8)
static_library(pugixml pugixml)
static_library(vectorscan hs)
target_link_libraries(boost_json INTERFACE boost_container)

static_library(archive archive)
foreach(part z bz2 lzma zstd nettle)
  static_library(${part} ${part})
  target_link_libraries(archive INTERFACE ${part})
endforeach()

find_package(Threads REQUIRED)

static_library(sqlite sqlite3)
static_library(ssl ssl)
static_library(crypto crypto)
target_link_libraries(ssl INTERFACE crypto ${CMAKE_DL_LIBS})
