#include "codegen/lowering.h"

#include <algorithm>
#include <numeric>

#include "codegen/layout/chunks.h"
#include "codegen/layout/contents.h"
#include "codegen/layout/views.h"
#include "codegen/view_chain.h"
#include "graph/shapes.h"
#include "support/arithmetic.h"
#include "support/error.h"

namespace ipusim {
namespace {

bool is_source(const Node& node) {
  return node.is<prim::Input, prim::Constant, prim::State, prim::LoopBegin>();
}

/// Whole rows if they are short, and enough of them to be worth a message.
int64_t default_grain(const Shape& shape, int64_t tiles) {
  constexpr int64_t kSmallest = 128;
  const int64_t row = shape.empty() ? 1 : shape.back();
  const bool rows_are_short = row <= std::max(kSmallest, element_count(shape) / tiles / 4);
  return rows_are_short && row > 0 ? round_up(kSmallest, row) : kSmallest;
}

}  // namespace

Lowering::Lowering(const Graph& graph, Program& program, double thrift)
    : graph_(graph),
      program_(program),
      thrift_(thrift),
      tensors_(graph.values.size()),
      persistent_bytes_(program.target.tiles) {
  for (size_t value = 0; value < tensors_.size(); ++value) {
    const TensorType& type = graph.values[value].type;
    if (element_count(type.shape) == 0) tensors_[value] = {type.dtype, type.shape};
  }
}

int64_t Lowering::temporary_bytes(double proportion) const {
  return static_cast<int64_t>(proportion * thrift_ * target().tile_bytes);
}

bool Lowering::is_free(ValueId value) const {
  while (!tensors_[value] && graph_.producer(value).is<prim::Reshape, prim::Transpose>()) {
    value = graph_.producer(value).inputs[0];
  }
  return !tensors_[value] && is_source(graph_.producer(value));
}

void Lowering::place(ValueId value, const DistributedTensor& tensor) {
  ensure(is_free(value), "a value was placed twice");
  DistributedTensor source = tensor;
  while (!is_source(graph_.producer(value))) {
    const Node& node = graph_.producer(value);
    value = node.inputs[0];
    if (const auto* transpose = std::get_if<prim::Transpose>(&node.primitive)) {
      source = view::transpose(std::move(source), inverse_permutation(transpose->permutation));
    } else {
      source = view::reshape(source, graph_.type(value).shape);
    }
  }
  if (const auto* constant = std::get_if<prim::Constant>(&graph_.producer(value).primitive)) {
    make_persistent(constant->value.get(), source);
  } else if (const auto* state = std::get_if<prim::State>(&graph_.producer(value).primitive)) {
    make_persistent(state->initial.get(), source);
  }
  tensors_[value] = std::move(source);
}

void Lowering::place(ValueId value, const Layout& layout) {
  const TensorType& type = graph_.type(value);
  place(value, assemble(type, layout, allocate(program_, type.dtype, layout, label(value))));
}

void Lowering::make_persistent(const HostTensor* contents, const DistributedTensor& tensor) {
  for (const Piece& piece : tensor.pieces) {
    Variable& variable = program_.variables[piece.variable];
    if (!variable.persistent) persistent_bytes_[variable.tile] += variable.bytes;
    variable.persistent = true;
  }
  if (contents != nullptr) set_contents(program_, tensor, *contents);
}

DistributedTensor Lowering::apply_view(const Node& node) const {
  if (const auto* concat = std::get_if<prim::Concat>(&node.primitive)) {
    std::vector<const DistributedTensor*> parts;
    size_t pieces = 0;
    for (const ValueId part : view_operands(graph_, tensors_, node, target())) {
      parts.push_back(&*tensors_[part]);
      pieces += parts.back()->pieces.size();
    }
    check_piece_count(pieces, graph_, node, target());
    return view::concat(parts, concat->axis);
  }
  const DistributedTensor& operand = *tensors_[node.inputs[0]];
  const Shape& shape = graph_.type(node.outputs[0]).shape;
  const Primitive& primitive = node.primitive;
  if (node.is<prim::Reshape, prim::Pin>()) return view::reshape(operand, shape);
  if (node.is<prim::Broadcast>()) return view::broadcast(operand, shape);
  if (const auto* transpose = std::get_if<prim::Transpose>(&primitive)) {
    return view::transpose(operand, transpose->permutation);
  }
  if (const auto* slice = std::get_if<prim::Slice>(&primitive)) {
    return view::slice(operand, shape, slice->starts, slice->steps);
  }
  const auto* pad = std::get_if<prim::Pad>(&primitive);
  ensure(pad != nullptr, "a value is used before it is computed");
  return view::pad(operand, shape, pad->lower, pad->steps);
}

// Views are worked out only when asked for, which leaves their sources free for longer.
const DistributedTensor& Lowering::tensor(ValueId value) {
  std::vector<ValueId> wanted{value};
  ViewChain chain(graph_, tensors_, target());
  while (!wanted.empty()) {
    const ValueId next = wanted.back();
    const Node& node = graph_.producer(next);
    if (tensors_[next]) {
      wanted.pop_back();
    } else if (is_source(node)) {
      place(next, default_layout(graph_.type(next).shape));
    } else {
      const size_t waiting = wanted.size();
      for (const ValueId input : view_operands(graph_, tensors_, node, target())) {
        if (!tensors_[input]) wanted.push_back(input);
      }
      if (wanted.size() > waiting) continue;
      tensors_[next] = apply_view(node);
      chain.note_made(next);
    }
  }
  return *tensors_[value];
}

Layout Lowering::default_layout(const Shape& shape) const {
  Layout layout = even_layout(shape, default_grain(shape, target().tiles), target().tiles);
  const std::vector<int32_t> tiles = emptiest_tiles(std::ssize(layout));
  for (size_t i = 0; i < layout.size(); ++i) layout[i].tile = tiles[i];
  return layout;
}

Layout Lowering::dense_layout(const DistributedTensor& tensor) const {
  if (is_stored(tensor)) return layout_like(program_, tensor);
  // Keeping a blocked dimension innermost saves transposing.
  const Shape& shape = tensor.shape;
  const auto stored = std::ranges::find_if(
      tensor.pieces, [](const Piece& piece) { return piece.variable != kNoVariable; });
  if (stored == tensor.pieces.end()) return default_layout(shape);
  const auto inner = std::ranges::find_if(stored->axes, [&](const Axis& axis) {
    return axis.stride == 1 && axis.count % 4 == 0 && shape[axis.dim] % axis.count == 0;
  });
  if (inner == stored->axes.end() || inner->dim + 1 == std::ssize(shape))
    return default_layout(shape);
  const int64_t bytes = element_count(shape) * device_size_of(tensor.dtype);
  return spread(
      split(blocked_box(shape, inner->dim, inner->count), chunk_count(bytes, target().tiles)));
}

void Lowering::define(ValueId value, DistributedTensor tensor) {
  tensors_[value] = std::move(tensor);
}

int32_t Lowering::label(ValueId value) {
  ValueId named = value;
  if (is_free(value)) {
    while (!is_source(graph_.producer(named))) named = graph_.producer(named).inputs[0];
  }
  const std::string& name = graph_.values[named].name;
  const std::string type = to_string(graph_.type(named));
  return name.empty() ? program_.add_label(type) : program_.add_tensor_label(name + " " + type);
}

std::vector<int32_t> Lowering::emptiest_tiles(int64_t count) const {
  std::vector<int32_t> order(target().tiles);
  std::iota(order.begin(), order.end(), 0);
  if (count < target().tiles) {
    std::nth_element(order.begin(), order.begin() + count, order.end(), [&](int32_t a, int32_t b) {
      return std::pair(persistent_bytes_[a], a) < std::pair(persistent_bytes_[b], b);
    });
    order.resize(count);
    std::sort(order.begin(), order.end());
  }
  for (int64_t i = target().tiles; i < count; ++i) order.push_back(order[i - target().tiles]);
  return order;
}

Layout Lowering::spread(const std::vector<Piece>& chunks) const {
  const std::vector<int32_t> tiles = emptiest_tiles(std::ssize(chunks));
  Layout layout;
  for (size_t i = 0; i < chunks.size(); ++i) layout.push_back({tiles[i], {densified(chunks[i])}});
  return layout;
}

}  // namespace ipusim
