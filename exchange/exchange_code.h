#pragma once

#include <cstdint>
#include <vector>

#include "exchange/timetable.h"

namespace ipusim {

/// The instructions that carry out a tile's part of a finished timetable, up to `sync receive`.
std::vector<uint32_t> exchange_code(const Timetable& timetable, uint32_t tile);

}  // namespace ipusim
