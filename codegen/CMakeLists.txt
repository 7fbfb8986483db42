ipusim_library(codegen PUBLIC ipusim_graph ipusim_isa PRIVATE ipusim_scheduler)

# GCC 12 sees overflows in boost::container::small_vector that cannot happen.
target_compile_options(ipusim_codegen PUBLIC
  $<$<CXX_COMPILER_ID:GNU>:-Wno-stringop-overflow -Wno-stringop-overread>)
