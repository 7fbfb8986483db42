#include "codegen/ops/conv/amp_part.h"

namespace ipusim {

int64_t AmpPart::input_slack(const Target& target) const {
  return amp_input_slack(target) * plan.amp.input_block;
}

Block AmpPart::input(const Target& target) const {
  Block block{tile, shape_.input_pieces(origin)};
  if (plan.method == ConvMethod::Sliding) {
    block.slack = shape_.groups() * shape_.amp_input() + input_slack(target) - block.end_offset();
  }
  return block;
}

int64_t AmpPart::partials_elements(const Target& target) const {
  return shape_.groups() * shape_.outputs() * shape_.pixels() +
         amp_partials_slack(target) * plan.amp.output_block;
}

void AmpPart::expand(PartBuffers& buffers, const PartSteps& steps) const {
  const auto copy = [&](const PartGeometry::Expansion& expansion, int64_t slack, int32_t label) {
    const Layout layout{{tile, {expansion.blocked}, slack}};
    const std::vector<Address> addresses = allocate(steps.program, problem.operands, layout, label);
    steps.copies.copy(expansion.matrix, layout, addresses);
    return addresses[0];
  };
  buffers.input = copy(shape_.expand_input(buffers.input), input_slack(steps.program.target),
                       steps.input_label);
  buffers.weights = copy(shape_.expand_weights(buffers.weights), 0, steps.weights_label);
}

void AmpPart::add_work(PartBuffers buffers, const PartSteps& steps) const {
  Program& program = steps.program;
  if (plan.method == ConvMethod::Expanded) expand(buffers, steps);
  if (plan.amp.wide_weight_loads) program.variables[buffers.weights.variable].interleaved = true;
  program.variables[buffers.partials.variable].interleaved = true;
  program.keep_apart(buffers.input.variable, buffers.partials.variable);
  steps.vertices.vertices.push_back(amp_vertex(
      program, plan.amp,
      {buffers.input, shape_.amp_input(), shape_.windows(), buffers.weights, buffers.initial,
       buffers.partials, shape_.groups(), shape_.output_sets(), shape_.pixels()}));
}

}  // namespace ipusim
