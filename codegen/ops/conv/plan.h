#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "codegen/codelets/amp.h"
#include "codegen/ops/conv/problem.h"

namespace ipusim {

/// The AMP unit wants each window as one run of pixels, and the first two are ways to give it that.
enum class ConvMethod : uint8_t {
  /// In place. Rows keep their halo, and strides are split into phases, so each tap of the kernel
  /// is the same run at another offset. The results between rows are computed and dropped.
  Sliding,
  /// The tile first copies out each pixel's whole window. Few input channels fill the unit so.
  Expanded,
  /// On the vector unit, with the groups of one grain side by side.
  Depthwise,
};

/// Estimates for the largest part. They choose a plan and are never reported as results.
struct ConvCost {
  int64_t exchange = 0;
  int64_t transform = 0;
  int64_t compute = 0;
  int64_t reduction = 0;
  int64_t bytes = 0;       ///< of temporaries
  int64_t afterwards = 0;  ///< a charge for the results' layout and for exchange code

  int64_t cycles() const { return exchange + transform + compute + reduction; }
  int64_t weight() const { return cycles() + afterwards; }
};

/// The loops are cut into parts, one for a tile. More parts than tiles run in waves.
struct ConvPlan {
  ConvMethod method = ConvMethod::Sliding;
  AmpVariant amp;   ///< has no form if the method is Depthwise
  ConvDims grains;  ///< parts are whole multiples, padded with zeros
  ConvDims splits;
  bool swapped = false;          ///< the weights stream, and the input is loaded into the unit
  bool batch_inside = false;     ///< a part's pixels are [field...][batch], not [batch][field...]
  std::array<bool, 2> staged{};  ///< by Side: see feeder.h
  std::optional<Side> paired;    ///< both tiles of a pair want the same block of this operand
  ConvCost cost;

  int64_t first_tile = 0;  ///< the range of tiles that it may use
  int64_t tiles = 0;
  int64_t start_tile = 0;  ///< within the range, where part 0 goes
  bool ascending = true;

  int64_t parts() const { return ConvProblem::product(splits); }
  /// The type in which parts leave their sums. The depthwise codelet rounds those that are whole.
  DType stored_sums(const ConvProblem& problem) const {
    const bool rounds = method == ConvMethod::Depthwise && problem.summed(splits) == 1 &&
                        problem.result == DType::F16;
    return rounds ? problem.result : problem.partials;
  }
  int64_t waves() const { return (parts() + tiles - 1) / tiles; }
  int64_t tiles_used() const { return std::min(parts(), tiles); }
  int32_t tile_of(const ConvProblem& problem, int64_t part) const;

  Side streamed_side() const { return swapped ? kWeightSide : kInputSide; }
  /// How many parts want each block of an operand.
  int64_t sharers(const ConvProblem& problem, Side side) const;
  /// Whether a free operand can be placed in chunks of the parts' blocks, each element once.
  bool can_place_as_wanted(const ConvProblem& problem, Side side) const;
};

}  // namespace ipusim
