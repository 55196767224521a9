# find_package(swell) gives the target swell::swell: the compiler, the runtime and the kernel library.

include(CMakeFindDependencyMacro)
find_dependency(Threads)

if(NOT TARGET swell::swell)
  get_filename_component(swell_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
  add_library(swell::swell INTERFACE IMPORTED)
  target_compile_features(swell::swell INTERFACE cxx_std_20)
  target_include_directories(swell::swell INTERFACE "${swell_prefix}/include")
  target_link_libraries(swell::swell INTERFACE
    "${swell_prefix}/lib/libswell_kernels.a" "${swell_prefix}/lib/libswell.a" Threads::Threads ${CMAKE_DL_LIBS})
  # The component for AMD's chips is loaded on demand.
  if(EXISTS "${swell_prefix}/lib/libswell_llvm.so")
    target_link_options(swell::swell INTERFACE "LINKER:-rpath,${swell_prefix}/lib")
  endif()
endif()
