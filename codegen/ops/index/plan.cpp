#include "codegen/ops/index/plan.h"

#include <fmt/core.h>

#include <array>
#include <cmath>
#include <set>

#include "codegen/ops/index/codelet.h"

namespace ipusim::indexing {
namespace {

/// For the launches and messages around a barrier.
constexpr double kStageLaunchCycles = 250;
/// Packing and sending one short run.
constexpr double kRunCycles = 4;
/// Keeps small problems on few tiles.
constexpr double kTileCycles = 0.25;
/// When more owners would only repeat one long scan, fewer tiles do.
constexpr double kWholeChipPenalty = 0.02;
/// Data that is placed here is spread all the same, for the other ops that use it.
constexpr double kPlacedWordCycles = 0.25;
/// A table stays for good, so each word of a large share counts for more than its moving would.
constexpr double kCrowdingCycles = 8;
constexpr int64_t kUncrowdedWords = 1024;
/// For each word of temporaries beyond the allowance.
constexpr double kOverdraftCycles = 1000;

enum class DataIs : uint8_t { Free, InPlace, Elsewhere };

/// Pairs of words move twice as fast.
int64_t word_grain(const Problem& problem) { return problem.row_words() % 2 == 0 ? 2 : 1; }

Cell cell_at(const Problem& problem, const Parts& parts, const Parts& which) {
  return {
      .outer = Range{0, problem.outer}.share(which.outer, parts.outer),
      .owned = Range{0, problem.length}.share(which.owners, parts.owners),
      .indices = Range{0, problem.count}.share(which.indices, parts.indices),
      .words = Range{0, problem.row_words()}.share(which.words, parts.words, word_grain(problem))};
}

int64_t cell_count(const Parts& parts) {
  return parts.outer * parts.words * parts.indices * parts.owners;
}

int64_t data_words(const Cell& cell) {
  return cell.outer.size() * cell.owned.size() * cell.words.size();
}

/// The cycles that the busiest tile needs, plus penalties for what it holds.
double cost_of(const Lowering& lowering, const Problem& problem, const Parts& parts,
               const Cell& largest, DataIs data_is) {
  const auto data = static_cast<double>(data_words(largest));
  const auto indices = static_cast<double>(largest.outer.size() * largest.indices.size());
  const auto width = static_cast<double>(largest.words.size());
  const double rows = indices * width;
  const double per_word_moved = 1 + (parts.words > 1 ? kRunCycles / width : 0);
  const bool moves = data_is == DataIs::Elsewhere || parts.indices > 1;
  const auto tiles = static_cast<double>(cell_count(parts));
  const auto work =
      static_cast<double>(estimate_cycles(problem, largest, lowering.target().workers));

  double cost = work * (1 + kWholeChipPenalty * tiles / lowering.target().tiles) + indices +
                kTileCycles * tiles;
  if (moves) cost += data * per_word_moved;
  if (data_is == DataIs::Free) cost += data * kPlacedWordCycles;
  if (data_is == DataIs::Free && problem.outer == 1) {
    cost += kCrowdingCycles * std::max(0.0, data - kUncrowdedWords);
  }
  double temporaries = data;
  if (problem.scatter) {
    cost += data + rows * per_word_moved;
  } else {
    const double stage = lowering.target().sync_cycles + kStageLaunchCycles;
    temporaries = (moves ? data : 0) + indices + rows * (parts.owners > 1 ? 2 : 1);
    if (parts.owners > 1) cost += stage + 3 * rows;
    if (cuts_rows_finely(problem, parts)) {
      cost += stage + rows * per_word_moved / static_cast<double>(parts.owners);
    }
  }
  const auto allowed = static_cast<double>(lowering.temporary_bytes()) / kWordBytes;
  return cost + kOverdraftCycles * std::max(0.0, temporaries - allowed);
}

/// The numbers of parts, up to `most`, that each make the largest part smaller.
std::vector<int64_t> useful_parts(int64_t size, int64_t most) {
  std::vector<int64_t> counts{1};
  for (int64_t largest = size; largest > 1 && ceil_div(size, largest - 1) <= most;) {
    counts.push_back(ceil_div(size, largest - 1));
    largest = ceil_div(size, counts.back());
  }
  return counts;
}

std::pair<Parts, double> cheapest_parts(const Lowering& lowering, const Problem& problem,
                                        DataIs data_is) {
  std::pair<Parts, double> best{{}, INFINITY};
  const int64_t tiles = lowering.target().tiles;
  const int64_t grains = problem.row_words() / word_grain(problem);
  const int64_t shared_indices = problem.scatter ? 1 : problem.count;
  for (const int64_t outer : useful_parts(problem.outer, tiles)) {
    for (const int64_t words : useful_parts(grains, tiles / outer)) {
      for (const int64_t indices : useful_parts(shared_indices, tiles / outer / words)) {
        for (const int64_t owners : useful_parts(problem.length, tiles / outer / words / indices)) {
          const Parts parts{outer, words, indices, owners};
          const Cell last =
              cell_at(problem, parts, {outer - 1, words - 1, indices - 1, owners - 1});
          const double cost = cost_of(lowering, problem, parts, last, data_is);
          if (cost < best.second) best = {parts, cost};
        }
      }
    }
  }
  return best;
}

Plan plan_of(const Lowering& lowering, const Problem& problem, const Parts& parts) {
  Plan plan{parts};
  for (const int32_t tile : lowering.emptiest_tiles(cell_count(parts))) {
    const int64_t i = std::ssize(plan.cells);
    const int64_t group = i / parts.owners / parts.indices;
    plan.cells.push_back(cell_at(problem, parts,
                                 {group / parts.words, group % parts.words,
                                  i / parts.owners % parts.indices, i % parts.owners}));
    plan.cells.back().tile = tile;
  }
  return plan;
}

/// The plan that leaves the data where it is, if its pieces are a grid with one box on each tile.
std::optional<Plan> plan_in_place(const Program& program, const Problem& problem,
                                  const DistributedTensor& data) {
  if (!is_stored(data)) return {};
  const int per_word = problem.elements_per_word();
  Plan plan;
  std::set<int32_t> tiles;
  std::array<std::set<int64_t>, 3> cuts;
  for (const Piece& piece : data.pieces) {
    const Index& first = piece.origin;
    const Index last = piece.last();
    const Index extents{last[0] + 1 - first[0], last[1] + 1 - first[1], last[2] + 1 - first[2]};
    const int32_t tile = program.variables[piece.variable].tile;
    if (piece.elements() != extents[0] * extents[1] * extents[2]) return {};
    if (first[2] % per_word != 0 || !tiles.insert(tile).second) return {};
    for (size_t dim = 0; dim < cuts.size(); ++dim) cuts.at(dim).insert(first[dim]);
    plan.cells.push_back({tile,
                          {first[0], last[0] + 1},
                          {first[1], last[1] + 1},
                          {0, problem.count},
                          {first[2] / per_word, last[2] / per_word + 1}});
  }
  plan.parts = {std::ssize(cuts[0]), std::ssize(cuts[2]), 1, std::ssize(cuts[1])};
  if (cell_count(plan.parts) != std::ssize(plan.cells)) return {};
  std::ranges::sort(plan.cells, {}, [](const Cell& cell) {
    return std::tuple(cell.outer.begin, cell.words.begin, cell.owned.begin);
  });
  return plan;
}

}  // namespace

Plan choose_plan(const Lowering& lowering, const Problem& problem, const DistributedTensor* data) {
  const auto [parts, cost] =
      cheapest_parts(lowering, problem, data == nullptr ? DataIs::Free : DataIs::Elsewhere);
  if (data != nullptr) {
    if (std::optional<Plan> kept = plan_in_place(lowering.program(), problem, *data)) {
      const Cell largest = std::ranges::max(kept->cells, {}, data_words);
      if (cost_of(lowering, problem, kept->parts, largest, DataIs::InPlace) <= cost) return *kept;
    }
  }
  return plan_of(lowering, problem, parts);
}

bool cuts_rows_finely(const Problem& problem, const Parts& parts) {
  constexpr int64_t kWideWords = 32;
  return parts.words > 1 && problem.row_words() < parts.words * kWideWords;
}

std::string to_string(const Parts& parts) {
  return fmt::format("{} tiles: {} outer x {} across rows x {} of the indices x {} owners",
                     cell_count(parts), parts.outer, parts.words, parts.indices, parts.owners);
}

}  // namespace ipusim::indexing
