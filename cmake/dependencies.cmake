# The libraries that Swell uses, all of them only as headers. pip cannot install a system's packages, so under
# pip those that are missing are cloned.

include(FetchContent)

# Defines the interface library NAME, from PACKAGE's TARGET or else from the repository's INCLUDE folder.
function(swell_use_headers name package version target repository tag include)
  if(NOT SKBUILD)
    set(required REQUIRED)
  endif()
  add_library(${name} INTERFACE)
  if(target MATCHES "\\.h$")
    find_path(SWELL_${package}_HEADERS ${target} ${required})
    set(folder ${SWELL_${package}_HEADERS})
  else()
    find_package(${package} ${version} CONFIG QUIET ${required})
    if(${package}_FOUND)
      set(folder $<TARGET_PROPERTY:${target},INTERFACE_INCLUDE_DIRECTORIES>)
      target_compile_definitions(${name} INTERFACE
        $<FILTER:$<TARGET_PROPERTY:${target},INTERFACE_COMPILE_DEFINITIONS>,EXCLUDE,^FMT_>)
      set(${package}_VERSION_MAJOR ${${package}_VERSION_MAJOR} PARENT_SCOPE)
    endif()
  endif()
  if(NOT folder)
    # A folder that is not there keeps their own build out of ours.
    FetchContent_Declare(${package} GIT_REPOSITORY ${repository} GIT_TAG ${tag} GIT_SHALLOW ON SOURCE_SUBDIR none)
    FetchContent_MakeAvailable(${package})
    FetchContent_GetProperties(${package} SOURCE_DIR source)
    set(folder ${source}/${include})
  endif()
  target_include_directories(${name} SYSTEM INTERFACE ${folder})
endfunction()

find_package(Threads REQUIRED)
swell_use_headers(swell_fmt fmt 9 fmt::fmt-header-only https://github.com/fmtlib/fmt 9.1.0 include)
swell_use_headers(swell_json nlohmann_json 3 nlohmann_json::nlohmann_json
  https://github.com/nlohmann/json v3.11.2 single_include)
swell_use_headers(swell_eigen Eigen3 3.4 Eigen3::Eigen https://gitlab.com/libeigen/eigen 3.4.0 .)
swell_use_headers(swell_cli11 CLI11 2 CLI11::CLI11 https://github.com/CLIUtils/CLI11 v2.1.2 include)
swell_use_headers(swell_xxhash xxhash "" xxhash.h https://github.com/Cyan4973/xxHash v0.8.1 .)

# src/support/fmt_library.cpp compiles version 9 of fmt once; other versions are compiled in every file.
if(fmt_VERSION_MAJOR GREATER 9)
  target_compile_definitions(swell_fmt INTERFACE FMT_HEADER_ONLY=1)
endif()
