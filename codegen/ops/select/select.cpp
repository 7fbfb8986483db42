// Top-k, sort and median: plans the work, finds the operand's patches, and runs a method on them.
#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <set>
#include <tuple>

#include "codegen/layout/views.h"
#include "codegen/ops/ops.h"
#include "codegen/ops/select/methods.h"
#include "support/arithmetic.h"
#include "support/error.h"
#include "support/log.h"

namespace ipusim {
namespace selection {
namespace {

/// The piece as a patch, if it is a rectangle whose rows are contiguous.
std::optional<Patch> patch_of(const Program& program, const DistributedTensor& matrix,
                              const Piece& piece) {
  if (piece.variable == kNoVariable) return std::nullopt;
  const Address address = matrix.address_of(piece);
  Patch patch{program.tile_of(address), piece.origin[0], 1, piece.origin[1], 1, address};
  for (const Axis& axis : piece.axes) {
    if (axis.count == 1) continue;
    int64_t& extent = axis.dim == 0 ? patch.rows : patch.columns;
    if (extent != 1 || axis.step != 1 || (axis.dim == 1 && axis.stride != 1)) return std::nullopt;
    extent = axis.count;
    if (axis.dim == 0) patch.stride = axis.stride;
  }
  return patch;
}

/// The bands that the matrix lies in, with one patch to a tile. None if it does not lie so.
std::vector<Band> bands_of(const Program& program, const DistributedTensor& matrix) {
  std::vector<Patch> patches;
  std::set<int32_t> tiles;
  for (const Piece& piece : matrix.pieces) {
    const std::optional<Patch> patch = patch_of(program, matrix, piece);
    if (!patch || !tiles.insert(patch->tile).second) return {};
    patches.push_back(*patch);
  }
  std::ranges::sort(patches, {}, [](const Patch& patch) {
    return std::tuple(patch.first_row, patch.first_column);
  });
  std::vector<Band> bands;
  for (const Patch& patch : patches) {
    if (patch.first_column == 0) bands.emplace_back();
    Band& band = bands.back();
    band.push_back(patch);
    if (patch.first_row != band.front().first_row || patch.rows != band.front().rows) return {};
  }
  const auto is_like_first = [&](const Band& band) { return band.size() == bands.front().size(); };
  return std::ranges::all_of(bands, is_like_first) ? bands : std::vector<Band>{};
}

Split split_of(const std::vector<Band>& bands) {
  Split split{std::ssize(bands), std::ssize(bands.front())};
  for (const Band& band : bands) {
    split.rows = std::max(split.rows, band.front().rows);
    for (const Patch& patch : band) split.columns = std::max(split.columns, patch.columns);
  }
  return split;
}

std::vector<Band> cut(const Lowering& lowering, const Problem& problem, const Split& split) {
  std::vector<int32_t> tiles = lowering.emptiest_tiles(split.bands * split.patches);
  std::ranges::sort(tiles);
  auto tile = tiles.begin();
  std::vector<Band> bands;
  for (int64_t row = 0; row < problem.rows; row += split.rows) {
    Band& band = bands.emplace_back();
    for (int64_t column = 0; column < problem.columns; column += split.columns) {
      band.push_back({*tile++, row, std::min(split.rows, problem.rows - row), column,
                      std::min(split.columns, problem.columns - column)});
    }
  }
  return bands;
}

void place(Lowering& lowering, ValueId value, const Problem& problem, std::vector<Band>& bands) {
  const int32_t label = lowering.label(value);
  DistributedTensor matrix{problem.dtype, {problem.rows, problem.columns}, {}};
  for (Band& band : bands) {
    for (Patch& patch : band) {
      allocate(lowering.program(), patch, problem.dtype, label);
      matrix.pieces.push_back(piece_of(patch));
    }
  }
  lowering.place(value, view::reshape(matrix, lowering.graph().type(value).shape));
}

/// Up to `count` rows of each band, from its row `first` on.
std::vector<Band> batch_of(const std::vector<Band>& bands, int64_t first, int64_t count,
                           DType dtype) {
  std::vector<Band> batch;
  for (const Band& band : bands) {
    if (band.front().rows <= first) continue;
    for (Patch& patch : batch.emplace_back(band)) {
      patch.first_row += first;
      patch.rows = std::min(count, patch.rows - first);
      patch.address = patch.address + first * patch.stride * device_size_of(dtype);
    }
  }
  return batch;
}

Problem problem_of(const TensorType& type, const prim::Select& select) {
  const int64_t columns = type.shape.back();
  const int64_t longest = std::numeric_limits<int32_t>::max() / device_size_of(type.dtype);
  if (columns > longest) {
    fail("cannot select from rows of {} {} elements: the limit is {}; select from parts of them",
         columns, to_string(type.dtype), longest);
  }
  return {type.dtype, element_count(type.shape) / columns, columns, select};
}

void report(Program& program, const Problem& problem, const Plan& plan) {
  const std::string text = to_string(plan);
  program.note_plan(text);
  log(LogModule::Popops, LogLevel::Debug,
      fmt::format("{} of {}: {}",
                  problem.is_median() ? "median" : fmt::format("top-{}", problem.select.k),
                  to_string(TensorType{problem.dtype, {problem.rows, problem.columns}}), text));
}

}  // namespace

}  // namespace selection

void lower(Lowering& lowering, const Node& node, const prim::Select& select) {
  using namespace selection;
  Program& program = lowering.program();
  const ValueId input = node.inputs[0];
  const Problem problem = problem_of(lowering.graph().type(input), select);

  Situation situation{lowering.is_free(input), std::nullopt, lowering.temporary_bytes(),
                      lowering.temporary_bytes(1.0)};
  DistributedTensor matrix;
  std::vector<Band> bands;
  if (!situation.is_free) {
    matrix = view::reshape(lowering.tensor(input), {problem.rows, problem.columns});
    bands = bands_of(program, matrix);
    if (!bands.empty()) situation.lies_as = split_of(bands);
  }
  const Plan plan = choose_plan(problem, program.target, situation);
  report(program, problem, plan);
  if (situation.is_free || plan.gathers) bands = cut(lowering, problem, plan.split);
  if (situation.is_free) place(lowering, input, problem, bands);

  Job job(program, problem, plan, std::move(matrix), lowering.label(node.outputs[0]),
          lowering.label(node.outputs[1]));
  const auto method = plan.method == Method::Counting ? select_by_counting : select_by_merging;
  for (int64_t first = 0; first < plan.split.rows; first += plan.batch_rows) {
    method(job, batch_of(bands, first, plan.batch_rows, problem.dtype));
  }
  const Shape& shape = lowering.graph().type(node.outputs[0]).shape;
  lowering.define(node.outputs[0], view::reshape(job.values, shape));
  lowering.define(node.outputs[1], view::reshape(job.indices, shape));
}

}  // namespace ipusim
