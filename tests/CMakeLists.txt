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
