// The codelet that multiplies on the AMP unit. Weights stay put and pixels stream through.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "codegen/program/program.h"
#include "support/dtype.h"

namespace ipusim {

/// An AMP instruction. One round of `phases` issues takes one pixel from `inputs` channels to
/// `outputs` channels.
struct AmpInstruction {
  std::string_view mnemonic;
  DType operands = DType::F16;
  DType partials = DType::F32;
  int inputs = 0;
  int outputs = 0;
  int phases = 0;
};

/// The widest form that the target has for these types.
const AmpInstruction& amp_form(const Target& target, DType operands, DType partials);

/// What a codelet is specialised for. Pixels lie `input_block` and `output_block` elements apart.
struct AmpVariant {
  const AmpInstruction* form = nullptr;
  int input_block = 0;
  int output_block = 0;            ///< the form's outputs, or twice as many
  bool wide_weight_loads = false;  ///< 128 bits at a time, from the interleaved region
};

/// What the first window's products are added to.
enum class AmpStart : uint8_t { Initial, Zeros, Partials };

/// For each group, each set of outputs and each window: loads the next block of weights, and adds
/// its product with `pixels` pixels of input, starting at the window, to the partials.
struct AmpWork {
  Address input;
  int64_t group_stride = 0;      ///< of the input, in elements
  std::vector<int64_t> windows;  ///< in elements, from the start of a group
  Address weights;               ///< [groups][output sets][windows][outputs][inputs]
  /// [groups][output sets][outputs], which the partials start from. They share a variable, in
  /// the interleaved region and apart from the input, and both start on 16-byte boundaries.
  Address initial;
  Address partials;  ///< [groups][output blocks][pixels][output_block]
  int64_t groups = 1;
  int64_t output_sets = 1;
  int64_t pixels = 1;
  AmpStart start = AmpStart::Initial;
};

/// The pipeline reads this many pixels past the last, and drops them.
int64_t amp_input_slack(const Target& target);
int64_t amp_partials_slack(const Target& target);

int64_t amp_max_pixels(const Target& target);
/// The windows of a group lie within this many bytes.
inline constexpr int64_t kAmpMaxGroupBytes = int64_t{8} << 16;

Vertex amp_vertex(Program& program, const AmpVariant& variant, const AmpWork& work);

/// For planners: about how long a vertex takes.
class AmpTiming {
 public:
  AmpTiming(const Target& target, const AmpVariant& variant);
  int64_t cycles(int64_t weight_blocks, int64_t pixels) const;

 private:
  int64_t workers_;
  int64_t phases_;
  int64_t block_cycles_;
};

}  // namespace ipusim
