#pragma once

#include <cstddef>
#include <functional>

namespace ipusim {

/// The number of cores that this process may use.
int default_thread_count();

/// Calls `body(i)` for each i below `count`, on up to `threads` threads with the caller's among
/// them (0: the default). Rethrows the exception of the lowest i that threw. Safe to call from
/// several threads at once, from inside a body, and after a fork.
void parallel_for(size_t count, const std::function<void(size_t)>& body, int threads = 0);

}  // namespace ipusim
