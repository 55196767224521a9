# What a wheel holds, or else what `cmake --install` puts under its prefix.

if(SKBUILD)
  install(TARGETS swell_python LIBRARY DESTINATION swell)
  install(TARGETS swell_program RUNTIME DESTINATION swell/bin)
  if(TARGET swell_llvm)
    install(TARGETS swell_llvm LIBRARY DESTINATION swell)
  endif()
  return()
endif()

# Always lib/, where the program looks for the LLVM component.
install(TARGETS swell swell_kernels swell_program ARCHIVE DESTINATION lib RUNTIME DESTINATION bin)
if(TARGET swell_llvm)
  install(TARGETS swell_llvm LIBRARY DESTINATION lib)
endif()
install(DIRECTORY include/swell DESTINATION include)

include(CMakePackageConfigHelpers)
write_basic_package_version_file(swell-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/swell-config.cmake ${PROJECT_BINARY_DIR}/swell-config-version.cmake
  DESTINATION lib/cmake/swell)
