#include "codegen/ops/conv/amp_part.h"

namespace ipusim {

Block AmpPart::operand(Side side, const Target& target) const {
  Block block{tile, shape_.operand_pieces(side, origin)};
  if (side == plan.streamed_side()) {
    block.slack = shape_.groups() * shape_.elements(side) - block.end_offset() +
                  amp_input_slack(target) * plan.amp.input_block;
  }
  return block;
}

int64_t AmpPart::partials_elements(const Target& target) const {
  return initial_elements() * shape_.streamed_rows() +
         amp_partials_slack(target) * plan.amp.output_block;
}

void AmpPart::add_work(PartBuffers buffers, const PartSteps& steps) const {
  Program& program = steps.program;
  const Address streamed = plan.swapped ? buffers.weights : buffers.input;
  const Address loaded = plan.swapped ? buffers.input : buffers.weights;
  if (plan.amp.wide_weight_loads) program.variables[loaded.variable].interleaved = true;
  program.variables[buffers.partials.variable].interleaved = true;
  program.keep_apart(streamed.variable, buffers.partials.variable);
  const AmpStart start = !has_bias()    ? AmpStart::Zeros
                         : plan.swapped ? AmpStart::Partials
                                        : AmpStart::Initial;
  steps.vertices.vertices.push_back(amp_vertex(
      program, plan.amp,
      {streamed, shape_.elements(plan.streamed_side()), shape_.windows(), loaded, buffers.initial,
       buffers.partials, shape_.groups(), shape_.sets(), shape_.streamed_rows(), start}));
}

}  // namespace ipusim
