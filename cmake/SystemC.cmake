# PkgConfig::SystemC, for our own build and for users of the installed package.
pkg_check_modules(SystemC QUIET IMPORTED_TARGET systemc)
if(SystemC_FOUND)
  # Distributions build SystemC as C++17, and it refuses to link unless we claim the same.
  target_compile_definitions(PkgConfig::SystemC INTERFACE SC_CPLUSPLUS=201703L)
endif()
