# Runs at install time. Our headers include each other by names as common as "support/error.h",
# which a user's project may have too. So the installed copies say "ipusim/support/error.h".
cmake_policy(VERSION 3.25)

# Installs the headers of SOURCE that match the patterns which follow, and all that they include.
function(ipusim_install_headers source include_dir)
  cmake_path(ABSOLUTE_PATH include_dir BASE_DIRECTORY "${CMAKE_INSTALL_PREFIX}")
  list(TRANSFORM ARGN PREPEND "${source}/" OUTPUT_VARIABLE patterns)
  file(GLOB pending RELATIVE "${source}" ${patterns})
  set(done "")
  while(pending)
    list(POP_FRONT pending header)
    if(header IN_LIST done)
      continue()
    endif()
    list(APPEND done ${header})

    file(READ "${source}/${header}" text)
    string(REGEX MATCHALL "#include \"[^\"]+" included "${text}")
    list(TRANSFORM included REPLACE "#include \"" "")
    list(APPEND pending ${included})

    cmake_path(GET header PARENT_PATH folder)
    file(INSTALL "${source}/${header}" DESTINATION "${include_dir}/ipusim/${folder}" MESSAGE_NEVER)
    string(REPLACE "#include \"" "#include \"ipusim/" text "${text}")
    file(WRITE "$ENV{DESTDIR}${include_dir}/ipusim/${header}" "${text}")
  endwhile()
  message(STATUS "Installing: $ENV{DESTDIR}${include_dir}/ipusim")
  set(CMAKE_INSTALL_MANIFEST_FILES "${CMAKE_INSTALL_MANIFEST_FILES}" PARENT_SCOPE)
endfunction()
