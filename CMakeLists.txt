cmake_minimum_required(VERSION 3.25)
project(ipusim VERSION 0.1.0 LANGUAGES CXX)

option(IPUSIM_BUILD_TESTS "Build the Catch2 suites" ON)
option(IPUSIM_BUILD_FUZZERS "Link the fuzz targets with libFuzzer; see the asan preset" OFF)

include(cmake/Settings.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Targets.cmake)

foreach(folder support isa graph traces exchange codegen sim cli python)
  add_subdirectory(${folder})
endforeach()

# A wheel holds only the Python extension.
if(NOT SKBUILD)
  include(cmake/Install.cmake)
endif()

if(IPUSIM_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
