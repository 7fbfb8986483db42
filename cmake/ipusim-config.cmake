# find_package(ipusim) reads this. The libraries are static, so it finds all that they link to.
include(CMakeFindDependencyMacro)
find_dependency(Threads)
find_dependency(PkgConfig)
find_dependency(Boost 1.74 CONFIG)
find_dependency(fmt)
find_dependency(spdlog)
find_dependency(nlohmann_json)

include("${CMAKE_CURRENT_LIST_DIR}/SystemC.cmake")
if(NOT SystemC_FOUND)
  set(ipusim_FOUND FALSE)
  set(ipusim_NOT_FOUND_MESSAGE
      "pkg-config cannot find SystemC. Install libsystemc-dev, or set PKG_CONFIG_PATH.")
  return()
endif()

include("${CMAKE_CURRENT_LIST_DIR}/ipusim-targets.cmake")
