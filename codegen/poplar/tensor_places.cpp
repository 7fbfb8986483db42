#include "codegen/poplar/tensor_places.h"

#include <algorithm>

#include "codegen/layout/contents.h"
#include "codegen/layout/host_mapping.h"
#include "codegen/layout/views.h"
#include "support/error.h"
#include "support/text.h"

namespace ipusim::poplar {
namespace {

/// For each tile, the ascending numbers of the elements at which its memory is divided.
using Cuts = std::vector<std::vector<int64_t>>;

/// From a tensor's first element to its last, if it is part of one variable and all on the tile.
std::optional<ElementRange> local_span(const GraphState& graph, const View& view, int32_t tile) {
  const Elements elements = elements_of(view.numbers);
  if (elements.empty()) return std::nullopt;
  const ElementRange span{elements.front().begin, elements.back().end};
  const auto is_local = [&](ElementRange range) {
    const auto run = graph.tiles.first_in(range);
    return run && run->value == tile && run->range.begin == range.begin &&
           run->range.end == range.end;
  };
  if (span.end > graph.variable_of(span.begin).elements.end) return std::nullopt;
  return std::ranges::all_of(elements, is_local) ? std::optional(span) : std::nullopt;
}

/// At the ends of vertices' tensors, but never inside one.
Cuts find_cuts(const GraphState& graph) {
  std::vector<std::vector<ElementRange>> spans(graph.target.tiles);
  for (const UserComputeSet& set : graph.compute_sets) {
    for (const UserVertex& vertex : set.vertices) {
      const std::vector<Field>& fields = graph.codelets[vertex.codelet].fields;
      for (size_t i = 0; i < fields.size(); ++i) {
        if (fields[i].role == Field::Role::Scalar) continue;
        if (const auto span = local_span(graph, graph.views[vertex.arguments[i]], vertex.tile)) {
          spans[vertex.tile].push_back(*span);
        }
      }
    }
  }
  Cuts cuts(spans.size());
  for (size_t tile = 0; tile < spans.size(); ++tile) {
    std::ranges::sort(spans[tile], {}, &ElementRange::begin);
    std::vector<int64_t>& ends = cuts[tile];
    for (const auto [begin, end] : spans[tile]) {
      if (ends.empty() || ends.back() <= begin) ends.insert(ends.end(), {begin, end});
      ends.back() = std::max(ends.back(), end);
    }
  }
  return cuts;
}

/// Runs of one length at even distances, such as the rows of a block, become one piece.
void append_run(Block& block, int64_t begin, int64_t length) {
  if (!block.pieces.empty()) {
    Piece& piece = block.pieces.back();
    Axis& runs = piece.axes[0];
    const int64_t distance = begin - piece.origin[0];
    if (piece.axes[1].count == length && (runs.count == 1 || distance == runs.count * runs.step)) {
      runs.step = distance / runs.count++;
      return;
    }
  }
  const int64_t offset = block.pieces.empty() ? 0 : block.pieces.back().end_offset();
  block.pieces.push_back(
      {.offset = offset, .origin = {begin}, .axes = {{0, 1, length, length}, {0, length, 1, 1}}});
}

/// Of the flattened variable.
Layout layout_of(const GraphState& graph, const UserVariable& variable, const Cuts& cuts) {
  const auto [first, last] = variable.elements;
  std::map<std::pair<int32_t, int64_t>, Block> blocks;  // by tile, and by the cut that follows
  for (int64_t next = first; next < last;) {
    const auto run = graph.tiles.first_in(ElementRange{next, last});
    if (!run || run->range.begin > next) {
      fail("{} has no tile; give every element of '{}' one, with set_tile_mapping or map_linearly",
           graph.element_name(next), printable(variable.name));
    }
    const int32_t tile = run->value;
    const auto cut = std::ranges::upper_bound(cuts[tile], next);
    const int64_t limit = cut == cuts[tile].end() ? last : *cut;
    const int64_t end = std::min(run->range.end, limit);
    append_run(blocks.try_emplace({tile, limit}, Block{tile}).first->second, next - first,
               end - next);
    next = end;
  }
  Layout layout;
  for (auto& [key, block] : blocks) {
    for (Piece& piece : block.pieces) {
      const auto single = std::ranges::remove(piece.axes, 1, &Axis::count);
      piece.axes.erase(single.begin(), single.end());
    }
    layout.push_back(std::move(block));
  }
  return layout;
}

}  // namespace

TensorPlaces::TensorPlaces(const GraphState& graph, Program& program)
    : graph_(graph), tensors_(graph.views.size()) {
  const Cuts cuts = find_cuts(graph);
  for (const UserVariable& variable : graph.variables) {
    tensors_[variable.view] = place(variable, layout_of(graph, variable, cuts), program);
  }
}

DistributedTensor TensorPlaces::place(const UserVariable& variable, const Layout& layout,
                                      Program& program) {
  const auto& [dtype, shape] = variable.type;
  const int32_t label = program.add_tensor_label(variable.name + " " + to_string(variable.type));
  const std::vector<Address> addresses = allocate(program, dtype, layout, label);
  for (size_t i = 0; i < layout.size(); ++i) {
    Variable& memory = program.variables[addresses[i].variable];
    memory.persistent = true;
    memory.is_blank = !variable.initial;
    bytes_used_[addresses[i].variable] = layout[i].end_offset() * device_size_of(dtype);
  }
  DistributedTensor tensor =
      view::reshape(assemble({dtype, {element_count(shape)}}, layout, addresses), shape);
  if (variable.initial) set_contents(program, tensor, *variable.initial);
  if (!variable.is_constant) {
    program.states.emplace_back(map_to_host(program, tensor)).mapping.name = variable.name;
  }
  return tensor;
}

const DistributedTensor& TensorPlaces::of(int32_t view) {
  for (std::vector<int32_t> wanted{view}; !wanted.empty();) {
    const int32_t next = wanted.back();
    if (tensors_[next]) {
      wanted.pop_back();
      continue;
    }
    View::Operands operands;
    for (const int32_t operand : graph_.views[next].operands) {
      if (const auto& known = tensors_[operand]) {
        operands.push_back(&*known);
      } else {
        wanted.push_back(operand);
      }
    }
    if (wanted.back() == next) tensors_[next] = graph_.views[next].rule(operands);
  }
  return tensors_[view].value();
}

}  // namespace ipusim::poplar
