#include "codegen/ops/elementwise/evaluate.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "codegen/layout/chunks.h"
#include "codegen/ops/balance.h"
#include "codegen/ops/elementwise/kernel.h"
#include "codegen/ops/elementwise/operands.h"

namespace ipusim::elementwise {
namespace {

/// A tensor that is spread evenly gives a tile whole multiples of this many elements.
constexpr int64_t kGrain = 32;

/// Elements that a broadcast repeats count once.
int64_t stored_elements(const DistributedTensor& tensor) {
  int64_t total = 0;
  for (const Piece& piece : tensor.pieces) {
    int64_t elements = piece.variable == kNoVariable ? 0 : 1;
    for (const Axis& axis : piece.axes) elements *= axis.stride == 0 ? 1 : axis.count;
    total += elements;
  }
  return total;
}

/// The input that would cost most to move, among those that can stay where they are.
const DistributedTensor* leading_input(Lowering& lowering, const std::vector<ValueId>& inputs) {
  const DistributedTensor* lead = nullptr;
  int64_t most_bytes = 0;
  for (const ValueId input : inputs) {
    if (lowering.is_free(input)) continue;
    const DistributedTensor& tensor = lowering.tensor(input);
    const int64_t elements = stored_elements(tensor);
    const int64_t bytes = elements * device_size_of(tensor.dtype);
    if (elements == element_count(tensor.shape) && bytes > most_bytes &&
        is_balanced(lowering.program(), tensor)) {
      lead = &tensor;
      most_bytes = bytes;
    }
  }
  return lead;
}

}  // namespace

ChosenLayout choose_layout(Lowering& lowering, const std::vector<ValueId>& inputs,
                           const Shape& shape) {
  const DistributedTensor* lead = leading_input(lowering, inputs);
  if (lead == nullptr)
    return {even_layout(shape, kGrain, lowering.target().tiles), "in even shares"};
  return {layout_like(lowering.program(), *lead), "where an operand lies"};
}

void evaluate(Lowering& lowering, const BoundExpression& expression, ValueId result,
              int64_t flops) {
  Program& program = lowering.program();
  const TensorType& type = lowering.graph().type(result);
  const auto [layout, where] = choose_layout(lowering, expression.inputs, type.shape);
  const size_t steps = program.steps.size();
  const auto inputs = bring_operands(lowering, expression.inputs, layout);
  const bool has_moved = program.steps.size() > steps;
  const auto outputs = allocate(program, type.dtype, layout, lowering.label(result));

  const Kernel kernel(program, expression.terms, expression.scalars);
  ComputeSet set;
  std::vector<Address> arrays(inputs.size());
  for (size_t block = 0; block < layout.size(); ++block) {
    for (size_t i = 0; i < inputs.size(); ++i) arrays[i] = inputs[i][block];
    kernel.add_vertices(set, outputs[block], arrays, layout[block].end_offset());
  }
  program.add("elementwise", std::move(set), flops);
  lowering.define(result, assemble(type, layout, outputs));

  std::string plan = fmt::format("elementwise on {} tiles, {}", layout.size(), where);
  // The kernel knows only its own time.
  if (!has_moved) {
    const int64_t most = std::ranges::max_element(layout, {}, &Block::end_offset)->end_offset();
    plan += fmt::format(", estimated {} cycles", kernel.estimate_cycles(most));
  }
  program.note_plan(plan);
}

}  // namespace ipusim::elementwise
