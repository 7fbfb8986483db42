ipusim_library(scheduler
  SOURCES burst.cpp exchange_code.cpp link_timing.cpp pairing.cpp scheduler.cpp timetable.cpp
          topology.cpp
  PUBLIC ipusim_isa)

# Apart, so that the compiler does without SystemC.
ipusim_library(fabric
  SOURCES fabric.cpp reception.cpp
  PUBLIC ipusim_scheduler
  PRIVATE PkgConfig::SystemC)
