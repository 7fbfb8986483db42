# What `cmake --install` gives: the command, and the libraries for find_package(ipusim).
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(libraries support isa graph traces scheduler fabric codegen sim)
list(TRANSFORM libraries PREPEND ipusim_)

# These, and all that they include. docs/embedding.md lists them too.
set(public_headers
    codegen/compile.h codegen/poplar/graph.h graph/onnx/import.h isa/assembler.h isa/disassembler.h
    sim/check/checker.h sim/core/tile_observer.h sim/debug/instruction_profile.h
    sim/device.h sim/host_tensors.h sim/system.h
    support/error.h support/files.h support/float_formats.h support/npy.h traces/profile.h
    traces/report.h traces/summary.h traces/trace.h)

# ipusim::ipusim, the one target that users link to.
add_library(ipusim_package INTERFACE)
set_target_properties(ipusim_package PROPERTIES EXPORT_NAME ipusim)
target_link_libraries(ipusim_package INTERFACE ${libraries} PkgConfig::SystemC)
target_compile_features(ipusim_package INTERFACE cxx_std_20)
# Headers hold some of the arithmetic, so those who include them must round as we do.
target_compile_options(ipusim_package INTERFACE -ffp-contract=off)

install(TARGETS ipusim)
install(TARGETS ipusim_package ${libraries} EXPORT ipusim
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(CODE "include([[${CMAKE_CURRENT_LIST_DIR}/InstallHeaders.cmake]])
  ipusim_install_headers([[${PROJECT_SOURCE_DIR}]] [[${CMAKE_INSTALL_INCLUDEDIR}]] ${public_headers})")
install(FILES LICENSE TYPE DOC)

set(package ${CMAKE_INSTALL_LIBDIR}/cmake/ipusim)
set(version_file ${PROJECT_BINARY_DIR}/ipusim-config-version.cmake)
write_basic_package_version_file(${version_file} COMPATIBILITY AnyNewerVersion)
install(EXPORT ipusim NAMESPACE ipusim:: FILE ipusim-targets.cmake DESTINATION ${package})
install(FILES cmake/ipusim-config.cmake cmake/SystemC.cmake ${version_file} DESTINATION ${package})
