#pragma once

#include <memory>
#include <span>
#include <vector>

#include "codegen/ops/conv/expansion.h"
#include "codegen/ops/conv/part.h"

namespace ipusim {

using ConvParts = std::span<const std::unique_ptr<ConvPart>>;

/// The parts that want the same block of an operand, by index, for each such block.
std::vector<std::vector<size_t>> find_sharers(ConvParts parts, Side side);

/// Brings one operand to the parts of a wave. Each method adds to a step that the caller emits.
///
/// A staged operand is first put into its blocks' final form, each chunk once, so that transposing
/// and expanding are not repeated by every tile that shares a block. What is left is multicasts of
/// long runs.
class Feeder {
 public:
  Feeder(Program& program, const DistributedTensor& operand, Side side, ConvParts parts,
         int32_t label);

  void stage(Redistribution& moves);
  void expand(Redistribution& copies);
  /// Returns each part's block.
  std::vector<Address> fetch(Redistribution& moves);

 private:
  void cut_blocks();

  Program& program_;
  const DistributedTensor& operand_;
  Side side_;
  ConvParts parts_;
  const ConvPlan& plan_;
  int32_t label_;
  Layout blocks_;  ///< one for each part
  /// What the first two steps make: chunks if the operand is staged, and else whole blocks.
  Layout made_;
  std::vector<Address> addresses_;  ///< of those, or of what they are expanded from
  std::vector<Expansion> expansions_;
  /// The chunks as a tensor [block, offset in it].
  DistributedTensor staged_;
};

}  // namespace ipusim
