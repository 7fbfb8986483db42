# The library ipusim_NAME: the SOURCES given, or else every .cpp below the current folder.
function(ipusim_library name)
  cmake_parse_arguments(ARG "" "" "SOURCES;PUBLIC;PRIVATE" ${ARGN})
  if(NOT ARG_SOURCES)
    file(GLOB_RECURSE ARG_SOURCES CONFIGURE_DEPENDS *.cpp)
  endif()
  add_library(ipusim_${name} STATIC ${ARG_SOURCES})
  target_include_directories(ipusim_${name} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
  target_link_libraries(ipusim_${name} PUBLIC ${ARG_PUBLIC} PRIVATE ${ARG_PRIVATE})
endfunction()

# The Catch2 suite NAME_tests, from every .cpp below tests/NAME.
function(ipusim_suite name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/${name}/*.cpp)
  add_executable(${name}_tests ${sources})
  target_link_libraries(${name}_tests PRIVATE ipusim_test_main ${ARGN})
  # Catch2's macros take long to optimise, and the time goes into the libraries anyway.
  target_compile_options(${name}_tests PRIVATE -O0)
  add_test(NAME ${name} COMMAND ${name}_tests WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endfunction()

# Lets TARGET include "embedded/NAME.inc": the text of the files, end to end, as a string literal.
function(ipusim_embed target name)
  set(literal "")
  foreach(file ${ARGN})
    file(READ ${file} text)
    string(APPEND literal "R\"embedded(${text})embedded\"\n")
  endforeach()
  file(CONFIGURE OUTPUT embedded/${name}.inc CONTENT "@literal@" @ONLY)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ARGN})
  target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
endfunction()

# Compiles an example's sources, which include <ipusim/...> as users of the installed package do,
# so that the linter reaches them. It is the example's test that links and runs them.
function(ipusim_example name)
  set(view ${PROJECT_BINARY_DIR}/include)
  file(MAKE_DIRECTORY ${view}/ipusim)
  foreach(folder support isa graph traces exchange codegen sim)
    file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${folder} ${view}/ipusim/${folder} SYMBOLIC)
  endforeach()
  add_library(${name}_example OBJECT ${ARGN})
  target_include_directories(${name}_example PRIVATE ${view})
  target_link_libraries(${name}_example PRIVATE ipusim_package)
  target_compile_options(${name}_example PRIVATE -O0)
endfunction()
