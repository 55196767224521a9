cmake_minimum_required(VERSION 3.25)
project(swell VERSION 0.1.0 LANGUAGES CXX)

option(SWELL_BUILD_TESTS "Build the tests" ON)
option(SWELL_WITH_LLVM "Build the LLVM component, which AMD's chips need, if LLVM 22 is found" ON)
set(SWELL_SANITIZE "" CACHE STRING "The sanitizers to build with, as -fsanitize names them")

include(cmake/toolchain.cmake)
include(cmake/dependencies.cmake)

# A static library of the given sources, or just its usage requirements when there are none.
function(swell_add_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;INCLUDES;LINKS")
  if(arg_SOURCES)
    add_library(${name} STATIC ${arg_SOURCES})
    set(scope PUBLIC)
  else()
    add_library(${name} INTERFACE)
    set(scope INTERFACE)
  endif()
  target_include_directories(${name} ${scope} ${arg_INCLUDES})
  target_link_libraries(${name} ${scope} ${arg_LINKS})
endfunction()

# Every program but the tests.
add_custom_target(swell_programs)

# A program NAME for each FOLDER/NAME_main.cpp.
function(swell_add_programs folder)
  file(GLOB mains CONFIGURE_DEPENDS ${folder}/*_main.cpp)
  foreach(main IN LISTS mains)
    string(REGEX REPLACE ".*/(.*)_main\\.cpp$" "\\1" name ${main})
    add_executable(${folder}_${name} ${main})
    set_target_properties(${folder}_${name} PROPERTIES OUTPUT_NAME ${name})
    target_link_libraries(${folder}_${name} PRIVATE ${ARGN})
    add_dependencies(swell_programs ${folder}_${name})
  endforeach()
endfunction()

# The compiler. Only include/ is public.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
list(FILTER sources EXCLUDE REGEX "/src/backend/llvm/component/")
file(GLOB_RECURSE headers CONFIGURE_DEPENDS src/*.h include/*.h src/backend/llvm/component/*.cpp)
add_custom_command(OUTPUT build_id.cpp DEPENDS ${sources} ${headers} cmake/build_id.cmake VERBATIM
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DOUTPUT=build_id.cpp
    -DTOOLS=${CMAKE_CXX_COMPILER_ID}-${CMAKE_CXX_COMPILER_VERSION}-${CMAKE_SYSTEM_PROCESSOR}
    -P ${PROJECT_SOURCE_DIR}/cmake/build_id.cmake)
# A library of its own, so that the compiler's files need not wait for it.
add_library(swell_build_id OBJECT ${PROJECT_BINARY_DIR}/build_id.cpp)
set_target_properties(swell_build_id PROPERTIES POSITION_INDEPENDENT_CODE ON)
swell_add_library(swell SOURCES ${sources} $<TARGET_OBJECTS:swell_build_id> INCLUDES include)
target_include_directories(swell PRIVATE src)
target_link_libraries(swell
  PRIVATE swell_fmt swell_json swell_eigen swell_xxhash Threads::Threads ${CMAKE_DL_LIBS})
target_precompile_headers(swell PRIVATE ${SWELL_COMMON_HEADERS})

include(cmake/llvm_component.cmake)

# Only these folders loop over whole tensors, and so repay the time that optimizing them takes.
# GCC 12 crashes on a header that was precompiled at another level.
list(FILTER sources INCLUDE REGEX "/src/(sim|formats)/[^.]*\\.cpp$")
set_source_files_properties(${sources}
  PROPERTIES COMPILE_OPTIONS "${SWELL_OPTIMIZE_FULLY}" SKIP_PRECOMPILE_HEADERS ON)

# The kernel library and the examples see what a user sees.
file(GLOB sources CONFIGURE_DEPENDS kernels/*.cpp)
swell_add_library(swell_kernels SOURCES ${sources} INCLUDES kernels LINKS swell swell_fmt)
# A first call waits for this one's loops.
set_source_files_properties(kernels/gemm_time_sm_90a.cpp PROPERTIES COMPILE_OPTIONS "${SWELL_OPTIMIZE_FULLY}")

# These two also go into the Python module, and into users' shared libraries.
foreach(library swell swell_kernels)
  set_target_properties(${library} PROPERTIES POSITION_INDEPENDENT_CODE ON)
  target_compile_options(${library} PRIVATE -fno-semantic-interposition)
endforeach()

file(GLOB sources CONFIGURE_DEPENDS examples/*.cpp)
list(FILTER sources EXCLUDE REGEX "_main\\.cpp$")
swell_add_library(swell_examples SOURCES ${sources} INCLUDES examples LINKS swell_kernels)
swell_add_programs(examples swell_examples)

# The command line. All but main.cpp is a library, which tests and benchmarks link too.
file(GLOB sources CONFIGURE_DEPENDS tools/swell/*.cpp)
list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
swell_add_library(swell_commands SOURCES ${sources} INCLUDES src tools/swell
  LINKS swell_kernels swell_json swell_eigen)

add_executable(swell_program tools/swell/main.cpp)
set_target_properties(swell_program PROPERTIES OUTPUT_NAME swell)
target_compile_definitions(swell_program PRIVATE SWELL_VERSION="${PROJECT_VERSION}")
target_compile_options(swell_program PRIVATE ${SWELL_OPTIMIZE_NOT})
target_link_libraries(swell_program PRIVATE swell_commands swell_cli11)
add_dependencies(swell_programs swell_program)

file(GLOB sources CONFIGURE_DEPENDS benchmarks/*.cpp)
list(FILTER sources EXCLUDE REGEX "_main\\.cpp$")
swell_add_library(swell_benchmarks SOURCES ${sources} INCLUDES benchmarks LINKS swell_commands swell_examples)
swell_add_programs(benchmarks swell_benchmarks)

include(cmake/python.cmake)
include(cmake/install.cmake)

if(SWELL_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
