#include "codegen/lowering.h"

#include <algorithm>
#include <numeric>

#include "codegen/layout/host_mapping.h"
#include "codegen/layout/redistribution.h"
#include "codegen/layout/views.h"
#include "support/arithmetic.h"
#include "support/error.h"

namespace ipusim {
namespace {

template <typename... Kinds>
bool is_one_of(const Node& node) {
  return (std::holds_alternative<Kinds>(node.primitive) || ...);
}

bool is_source(const Node& node) { return is_one_of<prim::Input, prim::Constant>(node); }

/// Whole rows if they are short, and enough of them to be worth a message.
int64_t default_grain(const Shape& shape, int64_t tiles) {
  constexpr int64_t kSmallest = 128;
  const int64_t row = shape.empty() ? 1 : shape.back();
  const bool rows_are_short = row <= std::max(kSmallest, element_count(shape) / tiles / 4);
  return rows_are_short ? round_up(kSmallest, row) : kSmallest;
}

/// Whether every element has a place of its own in memory.
bool is_stored(const DistributedTensor& tensor) {
  return std::all_of(tensor.pieces.begin(), tensor.pieces.end(), [](const Piece& piece) {
    return piece.variable != kNoVariable &&
           std::none_of(piece.axes.begin(), piece.axes.end(),
                        [](const Axis& axis) { return axis.stride == 0 && axis.count > 1; });
  });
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
  while (!tensors_[value] && is_one_of<prim::Reshape, prim::Transpose>(producer(value))) {
    value = producer(value).inputs[0];
  }
  return !tensors_[value] && is_source(producer(value));
}

void Lowering::place(ValueId value, const DistributedTensor& tensor) {
  ensure(is_free(value), "a value was placed twice");
  DistributedTensor source = tensor;
  while (!is_source(producer(value))) {
    const Node& node = producer(value);
    value = node.inputs[0];
    if (const auto* transpose = std::get_if<prim::Transpose>(&node.primitive)) {
      source = view::transpose(std::move(source), view::inverse(transpose->permutation));
    } else {
      source = view::reshape(source, graph_.type(value).shape);
    }
  }
  if (const auto* constant = std::get_if<prim::Constant>(&producer(value).primitive)) {
    fill(*constant->value, source);
  }
  tensors_[value] = std::move(source);
}

void Lowering::place(ValueId value, const Layout& layout) {
  const TensorType& type = graph_.type(value);
  place(value, assemble(type, layout, allocate(program_, type.dtype, layout, label(value))));
}

void Lowering::fill(const HostTensor& constant, const DistributedTensor& tensor) {
  const bool is_widened = size_of(constant.type.dtype) != device_size_of(tensor.dtype);
  const HostTensor widened = is_widened ? to_device_storage(constant, "a constant") : HostTensor{};
  const std::byte* data = (is_widened ? widened : constant).bytes.data();
  const int size = device_size_of(tensor.dtype);
  const UnlinkedMapping place = map_to_host(program_, tensor);
  for (size_t i = 0; i < place.variables.size(); ++i) {
    Variable& variable = program_.variables[place.variables[i]];
    if (!variable.persistent) persistent_bytes_[variable.tile] += variable.bytes;
    variable.persistent = true;
    variable.contents.resize(variable.bytes);
    const HostBlock& block = place.mapping.blocks[i];
    strided_copy(data + block.first_element * size, variable.contents.data() + block.address,
                 block.loops, size);
  }
}

DistributedTensor Lowering::apply_view(const Node& node) const {
  const DistributedTensor& operand = *tensors_[node.inputs[0]];
  const Shape& shape = graph_.type(node.outputs[0]).shape;
  const Primitive& primitive = node.primitive;
  if (std::holds_alternative<prim::Reshape>(primitive)) return view::reshape(operand, shape);
  if (std::holds_alternative<prim::Broadcast>(primitive)) return view::broadcast(operand, shape);
  if (const auto* transpose = std::get_if<prim::Transpose>(&primitive)) {
    return view::transpose(operand, transpose->permutation);
  }
  if (const auto* slice = std::get_if<prim::Slice>(&primitive)) {
    return view::slice(operand, shape, slice->starts, slice->steps);
  }
  if (const auto* pad = std::get_if<prim::Pad>(&primitive)) {
    return view::pad(operand, shape, pad->lower, pad->steps);
  }
  const auto* concat = std::get_if<prim::Concat>(&primitive);
  ensure(concat != nullptr, "a value is used before it is computed");
  std::vector<const DistributedTensor*> parts;
  for (const ValueId input : node.inputs) parts.push_back(&*tensors_[input]);
  return view::concat(parts, concat->axis);
}

// Views are worked out only when asked for, which leaves their sources free for longer.
const DistributedTensor& Lowering::tensor(ValueId value) {
  std::vector<ValueId> wanted{value};
  while (!wanted.empty()) {
    const ValueId next = wanted.back();
    const Node& node = producer(next);
    if (tensors_[next]) {
      wanted.pop_back();
    } else if (is_source(node)) {
      spread(next);
    } else {
      const size_t waiting = wanted.size();
      for (const ValueId input : node.inputs) {
        if (!tensors_[input]) wanted.push_back(input);
      }
      if (wanted.size() == waiting) tensors_[next] = apply_view(node);
    }
  }
  return *tensors_[value];
}

void Lowering::spread(ValueId value) {
  const Shape& shape = graph_.type(value).shape;
  Layout layout = even_layout(shape, default_grain(shape, target().tiles));
  const std::vector<int32_t> tiles = emptiest_tiles(std::ssize(layout));
  for (size_t i = 0; i < layout.size(); ++i) layout[i].tile = tiles[i];
  place(value, layout);
}

void Lowering::define(ValueId value, DistributedTensor tensor) {
  tensors_[value] = std::move(tensor);
}

int32_t Lowering::label(ValueId value) {
  ValueId named = value;
  while (is_free(named) && !is_source(producer(named))) named = producer(named).inputs[0];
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

Layout Lowering::even_layout(const Shape& shape, int64_t grain) const {
  const int64_t elements = element_count(shape);
  const int64_t grains = ceil_div(elements, grain);
  const int64_t tiles = std::min<int64_t>(grains, target().tiles);
  Layout layout;
  for (int32_t tile = 0; tile < tiles; ++tile) {
    const int64_t end = std::min(elements, (tile + 1) * grains / tiles * grain);
    layout.push_back({tile, flat_range(shape, tile * grains / tiles * grain, end)});
  }
  return layout;
}

uint32_t Lowering::add_stream(const Port& port, const DistributedTensor& tensor, bool is_input) {
  UnlinkedMapping place = map_to_host(program_, tensor);
  place.mapping.name = port.name;
  place.mapping.type.dtype = port.host_dtype;
  program_.streams.push_back({std::move(place), is_input});
  return static_cast<uint32_t>(program_.streams.size() - 1);
}

std::vector<uint32_t> Lowering::add_input_streams() {
  std::vector<uint32_t> streams;
  for (const Port& port : graph_.inputs) {
    const TensorType& type = graph_.type(port.value);
    const DistributedTensor unused{type.dtype, type.shape};
    streams.push_back(add_stream(port, tensors_[port.value].value_or(unused), true));
  }
  return streams;
}

std::vector<uint32_t> Lowering::add_output_streams() {
  std::vector<uint32_t> streams;
  Redistribution moves(program_);
  for (const Port& port : graph_.outputs) {
    const DistributedTensor& result = tensor(port.value);
    if (is_stored(result)) {
      streams.push_back(add_stream(port, result, false));
      continue;
    }
    // Broadcasts and padding are the tiles' work, not the host's.
    const TensorType& type = graph_.type(port.value);
    const Layout layout = even_layout(type.shape, default_grain(type.shape, target().tiles));
    const auto addresses = moves.gather(result, layout, label(port.value));
    streams.push_back(add_stream(port, assemble(type, layout, addresses), false));
  }
  moves.emit("expand outputs");
  return streams;
}

}  // namespace ipusim
