ipusim_library(traces PUBLIC ipusim_isa PRIVATE nlohmann_json::nlohmann_json)
