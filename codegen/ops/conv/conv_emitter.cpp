#include "codegen/ops/conv/conv_emitter.h"

#include <algorithm>

#include "codegen/layout/views.h"
#include "support/arithmetic.h"

namespace ipusim {

ConvEmitter::ConvEmitter(Lowering& lowering, const ConvProblem& problem, const ConvPlan& plan,
                         const ConvValues& values)
    : lowering_(lowering),
      program_(lowering.program()),
      problem_(problem),
      plan_(plan),
      result_(values.y),
      input_label_(program_.add_label("input")),
      weights_label_(program_.add_label("weights")),
      partials_label_(program_.add_label("partials")),
      result_label_(lowering.label(values.y)) {
  cut_into_parts();
  operands_ = prepare_operands(lowering, problem, plan, values, distinct_weight_blocks());
  const ConvDims& sizes = problem.sizes;
  output_ = {
      problem.result,
      {sizes[ConvProblem::kBatch], sizes[ConvProblem::kGroups], sizes[problem.out_channels()]}};
  for (size_t axis = 0; axis < problem.field_axes(); ++axis) {
    output_.shape.push_back(sizes[problem.field(axis)]);
  }
  partials_ = {problem.partials, output_.shape};
  partials_.shape.insert(partials_.shape.begin(), problem.summed(plan.splits));
}

void ConvEmitter::cut_into_parts() {
  for (int64_t index = 0; index < plan_.parts(); ++index) {
    Part part{plan_.tile_of(index), problem_.sizes, problem_.sizes};
    int64_t rest = index;
    for (size_t loop = problem_.sizes.size(); loop-- > 0;) {
      const int64_t split = plan_.splits[loop];
      const int64_t grain = plan_.grains[loop];
      const int64_t grains = ceil_div(problem_.sizes[loop], grain);
      part.origin[loop] = rest % split * grains / split * grain;
      part.extents[loop] = (rest % split + 1) * grains / split * grain - part.origin[loop];
      rest /= split;
    }
    parts_.push_back(std::move(part));
  }
}

Layout ConvEmitter::distinct_weight_blocks() const {
  Layout blocks;
  for (const Part& part : parts_) {
    const int64_t* pixel = part.origin.data() + ConvProblem::kBatch;
    if (std::all_of(pixel, pixel + 1 + problem_.field_axes(), [](int64_t at) { return at == 0; })) {
      blocks.push_back({part.tile, {geometry(part).weight_piece(part.origin)}});
    }
  }
  return blocks;
}

int64_t ConvEmitter::input_slack() const {
  return amp_input_slack(program_.target) * plan_.amp.input_block;
}

Address ConvEmitter::add_interleaved(int32_t tile, int64_t bytes, int32_t label) {
  const Address address = program_.add_variable(tile, bytes, label);
  program_.variables[address.variable].interleaved = true;
  return address;
}

void ConvEmitter::fetch(int64_t wave, Redistribution& operands) {
  wave_begin_ = std::min<size_t>(wave * plan_.tiles, parts_.size());
  wave_end_ = std::min<size_t>(wave_begin_ + plan_.tiles, parts_.size());
  const bool slides = plan_.method == ConvMethod::Sliding;
  Layout inputs;
  Layout weights;
  Layout biases;
  std::vector<Address> initials;
  for (size_t i = wave_begin_; i < wave_end_; ++i) {
    const Part& part = parts_[i];
    const PartGeometry shape = geometry(part);
    Block& input = inputs.emplace_back(part.tile, shape.input_pieces(part.origin));
    if (slides)
      input.slack = shape.groups() * shape.amp_input() + input_slack() - input.end_offset();
    weights.push_back({part.tile, {shape.weight_piece(part.origin)}});
    biases.push_back(
        {part.tile,
         {box({part.origin[ConvProblem::kGroups], part.origin[problem_.out_channels()]},
              {shape.groups(), shape.outputs()})}});
    const int64_t elements = shape.groups() * shape.outputs() * (1 + shape.pixels()) +
                             amp_partials_slack(program_.target) * plan_.amp.output_block;
    initials.push_back(
        add_interleaved(part.tile, elements * device_size_of(problem_.partials), partials_label_));
  }

  // Of the parts that sum to the same results, the first starts from the bias and the rest from 0.
  const DistributedTensor zeros =
      view::pad({problem_.partials, {0, 0}}, operands_.bias.shape, {0, 0}, {1, 1});
  for (const bool is_first : {true, false}) {
    Layout blocks;
    std::vector<Address> addresses;
    for (size_t i = 0; i < biases.size(); ++i) {
      if (((wave_begin_ + i) % partials_.shape[0] == 0) != is_first) continue;
      blocks.push_back(biases[i]);
      addresses.push_back(initials[i]);
    }
    operands.copy(is_first ? operands_.bias : zeros, blocks, addresses);
  }

  const std::vector<Address> input_addresses = operands.gather(operands_.x, inputs, input_label_);
  std::vector<Address> weight_addresses;
  if (slides && plan_.amp.wide_weight_loads) {
    weight_addresses = allocate(program_, problem_.operands, weights, weights_label_);
    for (const Address address : weight_addresses)
      program_.variables[address.variable].interleaved = true;
    operands.copy(operands_.w, weights, weight_addresses);
  } else {
    weight_addresses = operands.gather(operands_.w, weights, weights_label_);
  }
  for (size_t i = 0; i < initials.size(); ++i) {
    Part& part = parts_[wave_begin_ + i];
    part.input = input_addresses[i];
    part.weights = weight_addresses[i];
    part.initial = initials[i];
  }
}

void ConvEmitter::expand(Part& part, Redistribution& expansions) {
  const auto copy = [&](const PartGeometry::Expansion& expansion, int64_t slack, int32_t label) {
    const Layout layout{{part.tile, {expansion.blocked}, slack}};
    const std::vector<Address> addresses = allocate(program_, problem_.operands, layout, label);
    expansions.copy(expansion.matrix, layout, addresses);
    return addresses[0];
  };
  const PartGeometry shape = geometry(part);
  part.input = copy(shape.expand_input(part.input), input_slack(), input_label_);
  part.weights = copy(shape.expand_weights(part.weights), 0, weights_label_);
  program_.variables[part.weights.variable].interleaved = plan_.amp.wide_weight_loads;
}

int64_t ConvEmitter::multiply(Redistribution& expansions, ComputeSet& set) {
  int64_t flops = 0;
  for (size_t i = wave_begin_; i < wave_end_; ++i) {
    Part& part = parts_[i];
    if (plan_.method == ConvMethod::Expanded) expand(part, expansions);
    const PartGeometry shape = geometry(part);
    const Address partials =
        part.initial + shape.groups() * shape.outputs() * device_size_of(problem_.partials);
    program_.keep_apart(part.input.variable, partials.variable);
    set.vertices.push_back(
        amp_vertex(program_, plan_.amp,
                   {part.input, shape.amp_input(), shape.windows(), part.weights, part.initial,
                    partials, shape.groups(), shape.output_sets(), shape.pixels()}));
    record_partials(i, partials);

    int64_t multiply_adds = 1;
    for (size_t loop = 0; loop < part.extents.size(); ++loop) {
      multiply_adds *= std::min(part.extents[loop], problem_.sizes[loop] - part.origin[loop]);
    }
    flops += 2 * multiply_adds;
  }
  return flops;
}

void ConvEmitter::record_partials(size_t index, Address start) {
  const auto sharers = static_cast<size_t>(partials_.shape[0]);
  const Part& part = parts_[index];
  for (Piece piece : geometry(part).output_pieces(part.origin)) {
    if (index % sharers == sharers - 1) {
      PartialGroup& group = complete_.emplace_back(piece);
      for (size_t i = index + 1 - sharers; i <= index; ++i) group.tiles.push_back(parts_[i].tile);
    }
    piece.variable = start.variable;
    piece.offset += start.offset / device_size_of(problem_.partials);
    piece.origin.insert(piece.origin.begin(), static_cast<int64_t>(index % sharers));
    for (Axis& axis : piece.axes) ++axis.dim;
    partials_.pieces.push_back(std::move(piece));
  }
}

void ConvEmitter::finish() {
  if (complete_.empty()) return;
  const std::vector<Piece> pieces = combine_partials(
      program_, partials_, complete_, prim::ReduceOp::Sum, problem_.result, result_label_);
  output_.pieces.insert(output_.pieces.end(), pieces.begin(), pieces.end());
  const auto finished = std::ssize(complete_) * partials_.shape[0];
  partials_.pieces.erase(partials_.pieces.begin(), partials_.pieces.begin() + finished);
  complete_.clear();
  if (wave_end_ == parts_.size()) {
    lowering_.define(result_, view::reshape(output_, lowering_.graph().type(result_).shape));
  }
}

}  // namespace ipusim
