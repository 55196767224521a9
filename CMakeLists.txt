cmake_minimum_required(VERSION 3.25)
project(swell VERSION 0.1.0 LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)

find_program(CCACHE ccache)
if(CCACHE)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE})
endif()

find_package(Threads REQUIRED)
find_package(fmt REQUIRED)

# Contraction would make host arithmetic differ from the devices', which round every operation.
add_compile_options(-O1 -ffp-contract=off -Wall -Wextra -Wno-missing-field-initializers)

file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS src/*.cpp)
add_library(swell STATIC ${library_sources})
target_include_directories(swell PUBLIC include PRIVATE src)
target_link_libraries(swell PRIVATE fmt::fmt-header-only Threads::Threads ${CMAKE_DL_LIBS})
