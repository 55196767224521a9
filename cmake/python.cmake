# The Python package. In the build folder it is python/swell: the module, and links to the sources.

if(NOT SKBUILD AND NOT Python_EXECUTABLE AND EXISTS ${PROJECT_BINARY_DIR}/venv/bin/python)
  set(Python_EXECUTABLE ${PROJECT_BINARY_DIR}/venv/bin/python)
endif()
if(Python_EXECUTABLE)
  find_package(Python 3.10 COMPONENTS Interpreter Development.Module)
endif()
if(Python_FOUND)
  execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
    OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
endif()
if(nanobind_ROOT)
  # A copy, so that ccache sees the same paths whichever environment brought it.
  file(COPY ${nanobind_ROOT}/../ DESTINATION ${PROJECT_BINARY_DIR}/nanobind)
  set(nanobind_DIR ${PROJECT_BINARY_DIR}/nanobind/cmake)
  find_package(nanobind CONFIG QUIET)
endif()
if(NOT nanobind_FOUND)
  if(SKBUILD)
    message(FATAL_ERROR "The Python package needs Python's headers (Debian: python3-dev) and nanobind")
  endif()
  message(STATUS "No Python_EXECUTABLE with headers and nanobind was given, so the Python package is left out")
  return()
endif()

set(package ${PROJECT_BINARY_DIR}/python/swell)
file(GLOB sources CONFIGURE_DEPENDS python/bindings/*.cpp)
nanobind_add_module(swell_python NB_DOMAIN swell NB_SUPPRESS_WARNINGS NOMINSIZE ${sources})
set_target_properties(swell_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package})
target_include_directories(swell_python PRIVATE src)
target_link_libraries(swell_python PRIVATE swell_kernels)
# Only the module's entry point is visible, so nothing meets another library's copy of fmt or nanobind.
target_link_options(swell_python PRIVATE LINKER:--exclude-libs,ALL)
target_precompile_headers(swell_python PRIVATE ${SWELL_COMMON_HEADERS} <nanobind/nanobind.h>)
set_source_files_properties(python/bindings/module.cpp PROPERTIES COMPILE_DEFINITIONS
  SWELL_VERSION="${PROJECT_VERSION}")
add_dependencies(swell_programs swell_python)

file(GLOB sources CONFIGURE_DEPENDS python/swell/*.py python/swell/*.pyi python/swell/py.typed)
file(MAKE_DIRECTORY ${package})
if(TARGET swell_llvm)
  list(APPEND sources ${PROJECT_BINARY_DIR}/lib/libswell_llvm.so)
endif()
foreach(source IN LISTS sources)
  get_filename_component(name ${source} NAME)
  file(CREATE_LINK ${source} ${package}/${name} SYMBOLIC)
endforeach()

# What the program `swell` runs kernels in Python files with.
file(CONFIGURE OUTPUT ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/swell-python @ONLY CONTENT [[#!/bin/sh
PYTHONPATH="@PROJECT_BINARY_DIR@/python${PYTHONPATH:+:$PYTHONPATH}" exec "@Python_EXECUTABLE@" "$@"
]])
file(CHMOD ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/swell-python
  PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
