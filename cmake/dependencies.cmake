find_package(Threads REQUIRED)
find_package(Iconv REQUIRED)
find_package(nlohmann_json 3.10 REQUIRED)
find_package(CLI11 2.1 REQUIRED)
find_path(TOML_INCLUDE_DIR toml++/toml.h REQUIRED)

# Only Highway's headers are used: each instruction set is compiled with its own flags.
find_path(HIGHWAY_INCLUDE_DIR hwy/highway.h REQUIRED)
add_library(rooftree_highway INTERFACE)
target_include_directories(rooftree_highway SYSTEM INTERFACE ${HIGHWAY_INCLUDE_DIR})

add_library(rooftree_fmt INTERFACE)
if(CMAKE_CROSSCOMPILING)
  find_path(FMT_INCLUDE_DIR fmt/format.h REQUIRED)
  target_include_directories(rooftree_fmt SYSTEM INTERFACE ${FMT_INCLUDE_DIR})
  target_compile_definitions(rooftree_fmt INTERFACE FMT_HEADER_ONLY)
else()
  find_package(fmt 8 REQUIRED)
  target_link_libraries(rooftree_fmt INTERFACE fmt::fmt)
endif()

if(ROOFTREE_HWLOC)
  find_package(PkgConfig REQUIRED)
  pkg_check_modules(HWLOC REQUIRED IMPORTED_TARGET hwloc>=2.4)
endif()

if(ROOFTREE_DOWNLOADS)
  find_package(CURL 7.62 REQUIRED)
endif()

if(ROOFTREE_OPENSSL)
  find_package(OpenSSL REQUIRED COMPONENTS Crypto)
endif()

if(ROOFTREE_TRACES)
  find_package(ZLIB REQUIRED)
  find_package(simdjson REQUIRED)
  find_package(SQLite3 3.36 REQUIRED)
endif()
