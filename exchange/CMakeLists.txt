ipusim_library(scheduler PUBLIC ipusim_isa)
