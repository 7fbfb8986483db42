#include "codegen/ops/conv/conv_emitter.h"

#include <algorithm>

#include "codegen/layout/views.h"
#include "codegen/ops/conv/amp_part.h"
#include "codegen/ops/conv/depthwise_part.h"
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
  operands_ = prepare_operands(lowering, values, parts_);
  const ConvDims& sizes = problem.sizes;
  output_ = {
      problem.result,
      {sizes[ConvProblem::kBatch], sizes[ConvProblem::kGroups], sizes[problem.out_channels()]}};
  for (size_t axis = 0; axis < problem.field_axes(); ++axis) {
    output_.shape.push_back(sizes[problem.field(axis)]);
  }
  partials_ = {plan.stored_sums(problem), output_.shape};
  partials_.shape.insert(partials_.shape.begin(), problem.summed(plan.splits));
}

void ConvEmitter::cut_into_parts() {
  ConvDims origin = problem_.sizes;
  ConvDims extents = problem_.sizes;
  for (int64_t index = 0; index < plan_.parts(); ++index) {
    int64_t rest = index;
    for (size_t loop = problem_.sizes.size(); loop-- > 0;) {
      const int64_t split = plan_.splits[loop];
      const int64_t grain = plan_.grains[loop];
      const int64_t grains = ceil_div(problem_.sizes[loop], grain);
      origin[loop] = rest % split * grains / split * grain;
      extents[loop] = (rest % split + 1) * grains / split * grain - origin[loop];
      rest /= split;
    }
    const int32_t tile = plan_.tile_of(problem_, index);
    if (plan_.method == ConvMethod::Depthwise) {
      parts_.push_back(std::make_unique<DepthwisePart>(problem_, plan_, tile, origin, extents));
    } else {
      parts_.push_back(std::make_unique<AmpPart>(problem_, plan_, tile, origin, extents));
    }
  }
}

void ConvEmitter::stage(int64_t wave, Redistribution& moves) {
  wave_begin_ = std::min<size_t>(wave * plan_.tiles, parts_.size());
  wave_.resize(std::min<size_t>(plan_.tiles, parts_.size() - wave_begin_));
  feeders_.clear();
  if (wave_.empty()) return;
  for (const Side side : kSides) {
    feeders_
        .emplace_back(program_, operands_.sides[side], side,
                      ConvParts(parts_).subspan(wave_begin_, wave_.size()),
                      side == kInputSide ? input_label_ : weights_label_)
        .stage(moves);
  }
}

void ConvEmitter::expand(Redistribution& copies) {
  for (Feeder& feeder : feeders_) feeder.expand(copies);
}

void ConvEmitter::fetch(Redistribution& moves) {
  if (wave_.empty()) return;
  fetch_initial_sums(moves);
  const std::vector<Address> inputs = feeders_[kInputSide].fetch(moves);
  const std::vector<Address> weights = feeders_[kWeightSide].fetch(moves);
  for (size_t i = 0; i < wave_.size(); ++i) {
    wave_[i].input = inputs[i];
    wave_[i].weights = weights[i];
  }
}

void ConvEmitter::fetch_initial_sums(Redistribution& moves) {
  const int64_t size = device_size_of(problem_.partials);
  const size_t outputs = problem_.out_channels();
  Layout blocks;
  std::vector<Address> addresses;
  for (size_t i = 0; i < wave_.size(); ++i) {
    const ConvPart& part = *parts_[wave_begin_ + i];
    const int64_t bytes = part.initial_elements() * size +
                          part.partials_elements(program_.target) * device_size_of(partials_.dtype);
    wave_[i].initial = program_.add_variable(part.tile, bytes, partials_label_);
    wave_[i].partials = wave_[i].initial + part.initial_elements() * size;
    if (!part.has_bias()) continue;
    const Piece channels = box({part.origin[ConvProblem::kGroups], part.origin[outputs]},
                               {part.extents[ConvProblem::kGroups], part.extents[outputs]});
    blocks.push_back({part.tile, plan_.swapped ? part.results() : std::vector{channels}});
    addresses.push_back(plan_.swapped ? wave_[i].partials : wave_[i].initial);
  }
  if (!plan_.swapped) return moves.copy(operands_.bias, blocks, addresses);
  // The bias then differs from one streamed row to the next, so it fills the partials.
  Shape shape(output_.shape.size(), 1);
  std::ranges::copy(operands_.bias.shape, shape.begin() + kGroupDim);
  moves.copy(view::broadcast(view::reshape(operands_.bias, shape), output_.shape), blocks,
             addresses);
}

int64_t ConvEmitter::multiply(ComputeSet& set) {
  int64_t flops = 0;
  for (size_t i = 0; i < wave_.size(); ++i) {
    const ConvPart& part = *parts_[wave_begin_ + i];
    part.add_work(wave_[i], {program_, set, input_label_, weights_label_});
    record_partials(wave_begin_ + i, wave_[i].partials);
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
  for (Piece piece : parts_[index]->results()) {
    if (index % sharers == sharers - 1) {
      PartialGroup& group = complete_.emplace_back(piece);
      for (size_t i = index + 1 - sharers; i <= index; ++i) group.tiles.push_back(parts_[i]->tile);
    }
    piece.variable = start.variable;
    piece.offset += start.offset / device_size_of(partials_.dtype);
    piece.origin.insert(piece.origin.begin(), static_cast<int64_t>(index % sharers));
    for (Axis& axis : piece.axes) ++axis.dim;
    partials_.pieces.push_back(std::move(piece));
  }
}

void ConvEmitter::finish() {
  if (complete_.empty()) return;
  const std::vector<Piece> pieces =
      combine_partials(program_, partials_, complete_, prim::ReduceOp::Sum, problem_.result,
                       result_label_)
          .pieces;
  output_.pieces.insert(output_.pieces.end(), pieces.begin(), pieces.end());
  const auto finished = std::ssize(complete_) * partials_.shape[0];
  partials_.pieces.erase(partials_.pieces.begin(), partials_.pieces.begin() + finished);
  complete_.clear();
  if (wave_begin_ + wave_.size() == parts_.size()) {
    lowering_.define(result_, view::reshape(output_, lowering_.graph().type(result_).shape));
  }
}

}  // namespace ipusim
