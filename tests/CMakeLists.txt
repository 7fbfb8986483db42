add_library(ipusim_test_main STATIC catch_main.cpp)
target_link_libraries(ipusim_test_main PUBLIC Catch2::Catch2)
target_include_directories(ipusim_test_main PUBLIC ${PROJECT_SOURCE_DIR})
target_compile_options(ipusim_test_main PRIVATE -O0)

ipusim_suite(support ipusim_support PkgConfig::MPFR)
ipusim_suite(isa ipusim_isa PkgConfig::MPFR)
ipusim_suite(graph ipusim_graph)
ipusim_suite(traces ipusim_traces nlohmann_json::nlohmann_json)
ipusim_suite(exchange ipusim_scheduler ipusim_sim)
ipusim_suite(sim ipusim_sim PkgConfig::MPFR PkgConfig::SystemC)
ipusim_suite(codegen ipusim_codegen ipusim_sim)

ipusim_example(platform ${PROJECT_SOURCE_DIR}/examples/platform/platform.cpp)
ipusim_example(consumer install/consumer/consumer.cpp)
add_subdirectory(fuzz)

# SystemC 2.3.4 tells ASan of its coroutines' stacks wrongly: it loses the main one's bounds, and
# frees frames that are in use. It tells nothing if it cannot find these two functions.
if(CMAKE_CXX_FLAGS_SANITIZED MATCHES "sanitize=address")
  set(hidden ${CMAKE_CURRENT_BINARY_DIR}/hide_fiber_hooks.map)
  file(CONFIGURE OUTPUT ${hidden} CONTENT "{ local: __sanitizer_*_switch_fiber; };")
  target_link_options(ipusim_test_main INTERFACE LINKER:--version-script=${hidden})
endif()

# The tests that use several threads. Only scripts/sanitize builds them by themselves.
if(CMAKE_CXX_FLAGS_SANITIZED MATCHES "sanitize=thread")
  add_executable(thread_tests support/thread_pool_test.cpp sim/device_test.cpp sim/chip_test.cpp
                              sim/several_chips_test.cpp exchange/scheduler_test.cpp)
  target_link_libraries(thread_tests PRIVATE ipusim_test_main ipusim_scheduler ipusim_sim)
  target_compile_options(thread_tests PRIVATE -O0)
endif()
