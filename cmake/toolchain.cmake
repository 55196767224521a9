# Flags and tools for every target. With no CMAKE_BUILD_TYPE they favour a short build.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

add_compile_options(-Wall -Wextra -Wno-missing-field-initializers)

# Contraction would make host arithmetic differ from the devices', which round every operation.
add_compile_options(-ffp-contract=off)

if(NOT CMAKE_BUILD_TYPE)
  add_compile_options(-O1)
  set(SWELL_OPTIMIZE_FULLY -O3)
  set(SWELL_OPTIMIZE_NOT -O0)
endif()

if(SWELL_SANITIZE)
  add_compile_options(-fsanitize=${SWELL_SANITIZE} -g1 -D_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=${SWELL_SANITIZE})
  # Python must preload the sanitizer's library, and the programs that it starts inherit that.
  if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
    execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-runtime-dir
      OUTPUT_VARIABLE sanitizer_folder OUTPUT_STRIP_TRAILING_WHITESPACE)
    add_link_options(-shared-libsan LINKER:-rpath,${sanitizer_folder})
  endif()
endif()

# Messages name source files from the project's root. ccache hands the compiler relative paths.
file(RELATIVE_PATH relative_root ${PROJECT_BINARY_DIR} ${PROJECT_SOURCE_DIR})
string(REGEX REPLACE "/$" "" relative_root "${relative_root}")
add_compile_options(-fmacro-prefix-map=${PROJECT_SOURCE_DIR}/= -fmacro-prefix-map=${relative_root}/=)

# Precompiled, since parsing them is half the time of a typical file.
set(SWELL_COMMON_HEADERS
  <algorithm> <array> <cmath> <functional> <map> <memory> <numeric> <optional> <set> <span> <string>
  <unordered_map> <unordered_set> <variant> <vector> <fmt/format.h>)

find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # base_dir lets checkouts share results; the sloppiness is what ccache asks for precompiled headers.
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR}
    CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime ${CCACHE})
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    add_compile_options(-fpch-preprocess)
  else()
    add_compile_options("SHELL:-Xclang -fno-pch-timestamp")
  endif()
endif()

include(CheckLinkerFlag)
check_linker_flag(CXX -fuse-ld=mold SWELL_HAS_MOLD)
if(SWELL_HAS_MOLD)
  add_link_options(-fuse-ld=mold)
endif()
