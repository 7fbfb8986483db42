#pragma once

#include <cstdint>

namespace ipusim {

/// The most that this process could hold: the computer's memory, or its own limit if that is less.
int64_t host_memory_bytes();

}  // namespace ipusim
