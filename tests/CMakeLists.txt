# Each folder becomes the program test_FOLDER; common/ is a library that all of them link.

find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
include(GoogleTest)

add_compile_options(${SWELL_OPTIMIZE_NOT})

file(GLOB sources CONFIGURE_DEPENDS common/*.cpp)
swell_add_library(swell_test_common SOURCES ${sources} INCLUDES .
  LINKS swell_commands swell_examples GTest::gmock GTest::gtest rapidcheck)
target_precompile_headers(swell_test_common
  PRIVATE ${SWELL_COMMON_HEADERS} <filesystem> <random> <gmock/gmock.h> <gtest/gtest.h>)

# The references loop over whole tensors.
set_source_files_properties(common/numbers.cpp kernels/gemm_reference.cpp
  PROPERTIES SKIP_PRECOMPILE_HEADERS ON COMPILE_OPTIONS -O2)

# The only file that holds absolute paths, so that ccache can share the others between checkouts.
set_source_files_properties(common/paths.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON COMPILE_DEFINITIONS
  "SWELL_PROGRAM=\"${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/swell\";SWELL_SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\"")

file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*.cpp)
list(TRANSFORM sources REPLACE "/.*" "" OUTPUT_VARIABLE folders)
list(REMOVE_DUPLICATES folders)
list(REMOVE_ITEM folders common)

foreach(folder IN LISTS folders)
  set(folder_sources ${sources})
  list(FILTER folder_sources INCLUDE REGEX "^${folder}/")
  add_executable(test_${folder} ${folder_sources})
  target_link_libraries(test_${folder} PRIVATE swell_test_common GTest::gtest_main)
  target_precompile_headers(test_${folder} REUSE_FROM swell_test_common)
  # RapidCheck draws from a fixed seed, so that a run can be repeated.
  gtest_discover_tests(test_${folder} TEST_PREFIX ${folder}. DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
    PROPERTIES ENVIRONMENT RC_PARAMS=seed=1 TIMEOUT 600
    ENVIRONMENT_MODIFICATION SWELL_CACHE_DIR=set:${PROJECT_BINARY_DIR}/test-cache)
endforeach()

# test_work has its own copies of the analysis of reads, which call it at each branch that they take.
file(GLOB counted CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/index/*.cpp)
foreach(pass widen_accesses carry_words linearize_addresses)
  list(APPEND counted ${PROJECT_SOURCE_DIR}/src/passes/${pass}.cpp)
endforeach()
target_sources(test_work PRIVATE ${counted})
set_source_files_properties(${counted}
  PROPERTIES COMPILE_OPTIONS -fsanitize-coverage=trace-pc SKIP_PRECOMPILE_HEADERS ON)

include(${PROJECT_SOURCE_DIR}/cmake/manual_examples.cmake)
target_include_directories(test_examples SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/manual)
set_source_files_properties(examples/manual_test.cpp
  PROPERTIES COMPILE_DEFINITIONS SWELL_MANUAL_EXAMPLES=${SWELL_MANUAL_EXAMPLES} SKIP_PRECOMPILE_HEADERS ON)

add_dependencies(test_emulator swell_program)
if(TARGET test_cli)
  add_dependencies(test_cli swell_program)
endif()

# What the tests of `hip` load in place of ROCm's library.
add_library(hip_double MODULE runtime/hip_double/hip_double.cpp)
set_target_properties(hip_double PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
add_dependencies(test_runtime hip_double)
if(SWELL_SANITIZE MATCHES undefined)
  # As ROCm's library does, it declares its functions with types of its own.
  target_compile_options(hip_double PRIVATE -fno-sanitize=function)
endif()

# Triton's kernels, as foreign code for the AMD emulator. They are compiled again only when their script changes.
file(GLOB triton CONFIGURE_DEPENDS ${PROJECT_BINARY_DIR}/venv/lib/python*/site-packages/triton/__init__.py)
if(triton AND TARGET swell_llvm)
  set(script ${CMAKE_CURRENT_SOURCE_DIR}/emulator/triton_kernels.py)
  foreach(chip gfx950 gfx942)
    set(stamp ${PROJECT_BINARY_DIR}/triton/${chip}.done)
    add_custom_command(OUTPUT ${stamp} DEPENDS ${script} COMMENT "Compiling Triton's kernels for ${chip}"
      COMMAND ${PROJECT_BINARY_DIR}/venv/bin/python -B ${script} ${PROJECT_BINARY_DIR}/triton ${chip}
      COMMAND ${CMAKE_COMMAND} -E touch ${stamp})
    add_custom_target(triton_${chip} DEPENDS ${stamp})
    add_dependencies(test_emulator triton_${chip})
  endforeach()
endif()
