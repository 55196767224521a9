# lib/libswell_llvm.so: LLVM and lld, linked statically and hidden, so that they cannot meet Triton's or
# ROCm's in one process. Only AMD's chips need it, and it is loaded on demand.

function(swell_is_llvm_22 result program)
  execute_process(COMMAND ${program} --version OUTPUT_VARIABLE version)
  if(NOT version MATCHES "^22\\.")
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()

function(swell_ask_llvm result)
  execute_process(COMMAND ${SWELL_LLVM_CONFIG} ${ARGN} OUTPUT_VARIABLE answer OUTPUT_STRIP_TRAILING_WHITESPACE)
  separate_arguments(answer UNIX_COMMAND "${answer}")
  set(${result} ${answer} PARENT_SCOPE)
endfunction()

if(NOT SWELL_WITH_LLVM)
  return()
endif()

find_program(SWELL_LLVM_CONFIG NAMES llvm-config-22 llvm-config VALIDATOR swell_is_llvm_22)
if(SWELL_LLVM_CONFIG)
  swell_ask_llvm(llvm_libraries --libdir)
  find_library(SWELL_LLD_ELF liblldELF.a PATHS ${llvm_libraries} NO_DEFAULT_PATH)
endif()
if(NOT SWELL_LLD_ELF)
  message(STATUS "LLVM 22 with lld's libraries was not found, so AMD's chips are left out")
  return()
endif()

swell_ask_llvm(llvm_headers --includedir)
swell_ask_llvm(llvm_archives --link-static --libfiles all-targets debuginfodwarf dtlto lto option passes)
swell_ask_llvm(llvm_has_rtti --has-rtti)
foreach(archive IN LISTS llvm_archives)
  if(NOT EXISTS ${archive})
    message(STATUS "${archive} is missing (Debian: libpolly-22-dev), so AMD's chips are left out")
    return()
  endif()
endforeach()

set(component ${PROJECT_SOURCE_DIR}/src/backend/llvm/component)
add_library(swell_llvm MODULE ${component}/generate.cpp ${component}/objects.cpp)
set_target_properties(swell_llvm PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib CXX_VISIBILITY_PRESET hidden)
target_include_directories(swell_llvm SYSTEM PRIVATE ${llvm_headers})
target_compile_options(swell_llvm PRIVATE ${SWELL_OPTIMIZE_NOT} $<$<NOT:$<BOOL:${llvm_has_rtti}>>:-fno-rtti>)
if(SWELL_SANITIZE)
  # LLVM's own libraries are not instrumented.
  target_compile_options(swell_llvm PRIVATE -fno-sanitize=all)
  target_link_options(swell_llvm PRIVATE -fno-sanitize=all)
endif()
target_link_libraries(swell_llvm
  PRIVATE ${SWELL_LLD_ELF} ${llvm_libraries}/liblldCommon.a ${llvm_archives} z zstd Threads::Threads)
target_link_options(swell_llvm PRIVATE
  LINKER:--version-script=${component}/exports.map LINKER:--gc-sections LINKER:--no-undefined LINKER:--strip-all)

# Whatever links the compiler may load the component. The compiler's own files need not wait for it.
add_library(swell_needs_llvm INTERFACE)
add_dependencies(swell_needs_llvm swell_llvm)
target_link_libraries(swell INTERFACE swell_needs_llvm)
