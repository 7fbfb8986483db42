#include <algorithm>
#include <functional>

#include "codegen/layout/redistribution.h"
#include "codegen/ops/index/codelet.h"
#include "codegen/ops/index/plan.h"
#include "codegen/ops/ops.h"
#include "codegen/ops/partials.h"

namespace ipusim {
namespace {

using namespace indexing;

Problem problem_of(const Graph& graph, const Node& node, prim::NegativeIndices negative,
                   std::optional<prim::ScatterOp> scatter) {
  const auto& [dtype, shape] = graph.type(node.inputs[0]);
  const int64_t count = graph.type(node.inputs[1]).shape[1];
  return {dtype, shape[0], shape[1], count, shape[2], negative, scatter};
}

/// Each cell's part of the data (`owned`) or of the rows (`indices`), in rows of whole words.
Layout row_layout(const Problem& problem, const std::vector<Cell>& cells, Range Cell::* middle) {
  const int per_word = problem.elements_per_word();
  Layout layout;
  for (const Cell& cell : cells) {
    const Range rows = cell.*middle;
    const int64_t first = cell.words.begin * per_word;
    const int64_t pitch = cell.words.size() * per_word;
    const int64_t width = std::min(pitch, problem.inner - first);
    Piece piece =
        box({cell.outer.begin, rows.begin, first}, {cell.outer.size(), rows.size(), pitch});
    if (width < pitch) piece.axes.back().count = width;
    if (width < pitch && width == 1) piece.axes.pop_back();
    layout.push_back({cell.tile, {std::move(piece)}, pitch - width});
  }
  return layout;
}

Layout index_layout(const std::vector<Cell>& cells) {
  Layout layout;
  for (const Cell& cell : cells) {
    layout.push_back(
        {cell.tile,
         {box({cell.outer.begin, cell.indices.begin}, {cell.outer.size(), cell.indices.size()})}});
  }
  return layout;
}

/// Puts free data where its cells want it. Cells that want the same share the keeping of it.
void place_data(Lowering& lowering, ValueId data, const Problem& problem, const Plan& plan) {
  const Layout wanted = row_layout(problem, plan.cells, &Cell::owned);
  const Parts& parts = plan.parts;
  if (parts.indices == 1 && problem.inner > 1) return lowering.place(data, wanted);
  Layout kept;
  for (int64_t i = 0; i < std::ssize(wanted); ++i) {
    if (i / parts.owners % parts.indices != 0) continue;
    int64_t keeper = i;
    for (const Piece& share : split(wanted[i].pieces.front(), parts.indices)) {
      kept.push_back({wanted[keeper].tile, {densified(share)}});
      keeper += parts.owners;
    }
  }
  lowering.place(data, kept);
}

/// `like` is the tensor whose layout the plan should keep if it can.
Plan plan_and_place(Lowering& lowering, ValueId data, ValueId like, const Problem& problem) {
  const bool is_free = lowering.is_free(data);
  Plan plan = choose_plan(lowering, problem, is_free ? nullptr : &lowering.tensor(like));
  if (is_free) place_data(lowering, data, problem, plan);
  lowering.program().note_plan(to_string(plan.parts));
  return plan;
}

void run_cells(Program& program, const Problem& problem, const std::vector<Cell>& cells,
               const std::vector<Address>& data, const std::vector<Address>& indices,
               const std::vector<Address>& rows) {
  ComputeSet set;
  for (size_t i = 0; i < cells.size(); ++i) {
    add_vertices(program, problem, cells[i], {data[i], indices[i], rows[i]}, set);
  }
  program.add(problem.scatter ? "scatter" : "gather", std::move(set));
}

/// Dense boxes of words, as the elements that they hold.
DistributedTensor from_words(const Problem& problem, std::vector<Piece> pieces) {
  constexpr int32_t kInner = 2;
  const int per_word = problem.elements_per_word();
  for (Piece& piece : pieces) {
    const int64_t first = piece.origin[kInner] * per_word;
    const int64_t end = std::min(problem.inner, (piece.last()[kInner] + 1) * per_word);
    Axes axes;
    for (const Axis& axis : piece.axes) {
      if (axis.dim != kInner) axes.push_back({axis.dim, axis.count, 1, axis.stride * per_word});
    }
    if (end - first > 1) axes.push_back({kInner, end - first});
    piece.axes = std::move(axes);
    piece.origin[kInner] = first;
    piece.offset *= per_word;
  }
  return {problem.dtype, {problem.outer, problem.count, problem.inner}, std::move(pieces)};
}

/// All owners but one give zeros, so the integer sum of their words has that one's bits.
DistributedTensor merge_owners(Program& program, const Problem& problem, const Plan& plan,
                               const std::vector<Address>& rows, int32_t label) {
  DistributedTensor partials{
      DType::I32, {plan.parts.owners, problem.outer, problem.count, problem.row_words()}};
  std::vector<PartialGroup> groups;
  for (int64_t i = 0; i < std::ssize(plan.cells); ++i) {
    const Cell& cell = plan.cells[i];
    const Piece region = box({cell.outer.begin, cell.indices.begin, cell.words.begin},
                             {cell.outer.size(), cell.indices.size(), cell.words.size()});
    if (i % plan.parts.owners == 0) groups.push_back({region});
    groups.back().tiles.push_back(cell.tile);
    partials.pieces.push_back(in_partial(region, i % plan.parts.owners));
    partials.pieces.back().variable = rows[i].variable;
  }
  return from_words(
      problem,
      combine_partials(program, partials, groups, prim::ReduceOp::Sum, DType::I32, label).pieces);
}

DistributedTensor rearranged(Program& program, const DistributedTensor& tensor,
                             const Layout& layout, int32_t label) {
  Redistribution moves(program);
  const std::vector<Address> addresses = moves.gather(tensor, layout, label);
  moves.emit("result");
  return assemble({tensor.dtype, tensor.shape}, layout, addresses);
}

/// Closes the gaps after odd rows of f16.
DistributedTensor compacted(Program& program, const Problem& problem, DistributedTensor tensor,
                            int32_t label) {
  if (problem.inner % problem.elements_per_word() == 0) return tensor;
  return rearranged(program, tensor, layout_like(program, tensor), label);
}

/// The gradient of a gather is best laid out like the data that it will update.
ValueId layout_model(Lowering& lowering, const Node& scatter) {
  const Graph& graph = lowering.graph();
  const ValueId data = scatter.inputs[0];
  if (!graph.producer(data).is<prim::Broadcast>()) return data;
  for (const Node* node = graph.nodes.data(); node != &scatter; ++node) {
    if (node->is<prim::Gather>() && node->inputs[1] == scatter.inputs[1] &&
        graph.type(node->inputs[0]) == graph.type(data)) {
      return node->inputs[0];
    }
  }
  return data;
}

/// Whether a scatter is the only reader of a value that its own loop carries. It may then write
/// into it, so that a trip costs its own rows and not all the data.
bool may_overwrite_data(const Graph& graph, const Node& scatter) {
  const auto has_one_reader = [&](ValueId value) {
    auto readers = std::ranges::count(graph.outputs, value, &Port::value);
    for (const Node& node : graph.nodes) readers += std::ranges::count(node.inputs, value);
    return readers == 1;
  };
  ValueId data = scatter.inputs[0];
  while (graph.producer(data).is<prim::Reshape>() && has_one_reader(data)) {
    data = graph.producer(data).inputs[0];
  }
  const Node* begin = &graph.producer(data);
  if (!begin->is<prim::LoopBegin>() || !has_one_reader(data)) return false;
  return std::count_if(begin + 1, &scatter, std::mem_fn(&Node::opens_scope)) ==
         std::count_if(begin + 1, &scatter, std::mem_fn(&Node::closes_scope));
}

/// In how many turns a scatter's tiles must take the indices and updates for them to fit.
int64_t count_turns(const Lowering& lowering, const Problem& problem, const Plan& plan) {
  // Half, because what arrives in short runs is buffered once more.
  const int64_t allowed = std::max<int64_t>(lowering.temporary_bytes() / 2 / kWordBytes, 1);
  int64_t words_per_index = 0;
  for (const Cell& cell : plan.cells) {
    words_per_index = std::max(words_per_index, cell.outer.size() * (cell.words.size() + 1));
  }
  return ceil_div(problem.count, std::max<int64_t>(allowed / words_per_index, 1));
}

}  // namespace

void lower(Lowering& lowering, const Node& node, const prim::Gather& gather) {
  Program& program = lowering.program();
  const Problem problem = problem_of(lowering.graph(), node, gather.negative, {});
  const int32_t label = lowering.label(node.outputs[0]);
  const Plan plan = plan_and_place(lowering, node.inputs[0], node.inputs[0], problem);

  Redistribution moves(program);
  const auto data =
      moves.gather(lowering.tensor(node.inputs[0]), row_layout(problem, plan.cells, &Cell::owned),
                   program.add_label("data"));
  const auto indices = moves.gather(lowering.tensor(node.inputs[1]), index_layout(plan.cells),
                                    program.add_label("indices"));
  moves.emit("operands");

  const bool merges = plan.parts.owners > 1;
  const Layout layout = row_layout(problem, plan.cells, &Cell::indices);
  const auto rows =
      allocate(program, problem.dtype, layout, merges ? program.add_label("partials") : label);
  run_cells(program, problem, plan.cells, data, indices, rows);

  DistributedTensor result = merges
                                 ? merge_owners(program, problem, plan, rows, label)
                                 : assemble(lowering.graph().type(node.outputs[0]), layout, rows);
  lowering.define(node.outputs[0],
                  cuts_rows_finely(problem, plan.parts)
                      ? rearranged(program, result, lowering.default_layout(result.shape), label)
                      : compacted(program, problem, std::move(result), label));
}

void lower(Lowering& lowering, const Node& node, const prim::Scatter& scatter) {
  Program& program = lowering.program();
  const Problem problem = problem_of(lowering.graph(), node, scatter.negative, scatter.op);
  const int32_t label = lowering.label(node.outputs[0]);
  Plan plan = plan_and_place(lowering, node.inputs[0], layout_model(lowering, node), problem);

  const Layout layout = row_layout(problem, plan.cells, &Cell::owned);
  const DistributedTensor& before = lowering.tensor(node.inputs[0]);
  const bool in_place = may_overwrite_data(lowering.graph(), node);
  Redistribution moves(program);
  const auto data = in_place ? moves.gather(before, layout, label)
                             : allocate(program, problem.dtype, layout, label);
  if (!in_place) moves.copy(before, layout, data);

  const int32_t indices_label = program.add_label("indices");
  const int32_t updates_label = program.add_label("updates");
  const int64_t turns = count_turns(lowering, problem, plan);
  for (int64_t turn = 0; turn < turns; ++turn) {
    for (Cell& cell : plan.cells) cell.indices = Range{0, problem.count}.share(turn, turns);
    const auto indices =
        moves.gather(lowering.tensor(node.inputs[1]), index_layout(plan.cells), indices_label);
    const auto rows = moves.gather(lowering.tensor(node.inputs[2]),
                                   row_layout(problem, plan.cells, &Cell::indices), updates_label);
    moves.emit("operands");
    run_cells(program, problem, plan.cells, data, indices, rows);
  }
  DistributedTensor result = assemble(lowering.graph().type(node.outputs[0]), layout, data);
  if (!in_place) result = compacted(program, problem, std::move(result), label);
  lowering.define(node.outputs[0], std::move(result));
}

}  // namespace ipusim
