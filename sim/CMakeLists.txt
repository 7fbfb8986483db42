ipusim_library(sim PUBLIC ipusim_isa ipusim_traces PRIVATE ipusim_fabric PkgConfig::SystemC)
