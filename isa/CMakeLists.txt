ipusim_library(isa PUBLIC ipusim_support PRIVATE nlohmann_json::nlohmann_json)
