# fuzz_NAME is a libFuzzer program in the asan preset. In other builds it only replays files.
if(NOT IPUSIM_BUILD_FUZZERS)
  add_library(ipusim_replay OBJECT replay.cpp)
  target_link_libraries(ipusim_replay PRIVATE ipusim_support)
endif()

if(IPUSIM_BUILD_FUZZERS)
  # The mutators' own coverage would only slow the search.
  set_source_files_properties(protobuf_mutator.cpp instruction_mutator.cpp
                              PROPERTIES COMPILE_OPTIONS -fno-sanitize=all)
endif()

function(ipusim_fuzzer name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LIBRARIES" ${ARGN})
  add_executable(fuzz_${name} ${name}.cpp ${ARG_SOURCES})
  target_link_libraries(fuzz_${name} PRIVATE ${ARG_LIBRARIES})
  if(IPUSIM_BUILD_FUZZERS)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  else()
    target_link_libraries(fuzz_${name} PRIVATE ipusim_replay)
    target_compile_options(fuzz_${name} PRIVATE -O0)
  endif()
  file(GLOB inputs CONFIGURE_DEPENDS inputs/${name}/*)
  add_test(NAME fuzz_${name} COMMAND fuzz_${name} ${inputs})
endfunction()

ipusim_fuzzer(onnx SOURCES protobuf_mutator.cpp LIBRARIES ipusim_graph)
target_include_directories(fuzz_onnx SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
ipusim_fuzzer(numpy SOURCES ${PROJECT_SOURCE_DIR}/cli/npz.cpp LIBRARIES ipusim_support PkgConfig::Zip)
ipusim_fuzzer(target LIBRARIES ipusim_scheduler)
ipusim_fuzzer(assembly LIBRARIES ipusim_isa)
ipusim_fuzzer(executable LIBRARIES ipusim_sim)
ipusim_fuzzer(instructions
  SOURCES instruction_mutator.cpp ../sim/core/random_programs.cpp ../sim/core/test_tile.cpp
  LIBRARIES ipusim_sim)
