// The one place that knows the differences between SystemC 2.3 and 3.
#pragma once

#include <systemc>

#if SC_VERSION_MAJOR < 3
#define IPUSIM_HAS_PROCESS(module) SC_HAS_PROCESS(module)
#else
#define IPUSIM_HAS_PROCESS(module) static_assert(true)
#endif
