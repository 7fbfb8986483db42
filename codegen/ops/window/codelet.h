// The window codelet. Workers share "items": one 64-bit vector of channels at one position,
// combined over a list of taps.
#pragma once

#include <cstdint>
#include <vector>

#include "codegen/layout/overlap.h"
#include "codegen/program/program.h"
#include "graph/primitives.h"

namespace ipusim::window {

inline constexpr int kVectorBytes = 8;

/// What the code is specialised for. Only a sum may widen, or be masked.
struct Kernel {
  prim::WindowOp op = prim::WindowOp::Sum;
  DType input = DType::F32;
  DType output = DType::F32;
  bool is_masked = false;  ///< an element counts only where its mask holds the tap's number

  int lanes() const { return kVectorBytes / device_size_of(input); }
  auto operator<=>(const Kernel&) const = default;
};

struct Tap {
  int64_t offset = 0;  ///< from the item's place in the input, in elements
  int64_t number = 0;  ///< rises along the list
};

/// The work of one vertex.
struct Pass {
  Address input;
  int64_t mask_distance = 0;  ///< in bytes from the input, whose variable and layout it shares
  Address output;
  Loops items;  ///< at most five, outermost first, with strides in elements
  std::vector<Tap> taps;
};

Vertex vertex_for(Program& program, const Kernel& kernel, const Pass& pass);

/// How long a vertex over these items takes, by its code.
int64_t estimate_cycles(const Target& target, const Kernel& kernel, const Loops& items,
                        int64_t taps);

}  // namespace ipusim::window
