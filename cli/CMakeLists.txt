# A library, so that the Python package can offer the same commands.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
ipusim_library(cli SOURCES ${sources} PRIVATE ipusim_codegen ipusim_sim CLI11::CLI11 PkgConfig::Zip)
set_source_files_properties(command_line.cpp PROPERTIES
                            COMPILE_DEFINITIONS IPUSIM_VERSION="${PROJECT_VERSION}"
                            COMPILE_OPTIONS -O1)

add_executable(ipusim main.cpp)
target_link_libraries(ipusim PRIVATE ipusim_cli)
set_target_properties(ipusim PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
