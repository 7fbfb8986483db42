ipusim_library(sim PUBLIC ipusim_isa ipusim_traces PRIVATE PkgConfig::SystemC)
