ipusim_library(graph PUBLIC ipusim_support)
target_include_directories(ipusim_graph SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
