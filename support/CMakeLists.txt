ipusim_library(support PUBLIC fmt::fmt Boost::headers PRIVATE spdlog::spdlog Threads::Threads)
