ipusim_library(scheduler
  SOURCES burst.cpp exchange_code.cpp link_timing.cpp pairing.cpp scheduler.cpp timetable.cpp
          topology.cpp
  PUBLIC ipusim_isa)

# Apart, so that the compiler does without SystemC.
ipusim_library(fabric
  SOURCES exchange_log.cpp fabric.cpp reception.cpp send_index.cpp word_copy.cpp
  PUBLIC ipusim_scheduler
  PRIVATE PkgConfig::SystemC)
