// What a tile's exchange instructions ask of the fabric.
#pragma once

#include <cstdint>
#include <vector>

namespace ipusim {

/// `words` lie within tile memory, and the first leaves in `cycle`.
struct SendEvent {
  int64_t cycle = 0;
  uint32_t address = 0;
  uint32_t words = 0;
  uint32_t pc = 0;
  bool is_wide = false;  ///< the words have 64 bits, and take the partner's bus too
};

/// From `cycle` on, the tile listens to `source`: a tile of the chip, or kNoSourceTile.
struct MuxEvent {
  int64_t cycle = 0;
  uint32_t source = 0;
  uint32_t pc = 0;
  bool is_wide = false;
};

/// The first word that arrives in or after `cycle` goes to `address`. That is writable, but
/// the words after it may run past the end of memory.
struct PointerEvent {
  int64_t cycle = 0;
  uint32_t address = 0;
  uint32_t pc = 0;
};

/// Each list is in order of time. isa/exchange_limits.h gives the timing of the instructions.
struct ExchangeEvents {
  std::vector<SendEvent> sends;
  std::vector<MuxEvent> muxes;
  std::vector<PointerEvent> pointers;

  bool empty() const { return sends.empty() && muxes.empty() && pointers.empty(); }

  void clear() {
    sends.clear();
    muxes.clear();
    pointers.clear();
  }
};

}  // namespace ipusim
