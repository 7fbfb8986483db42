#include "exchange/topology.h"

#include <algorithm>

#include "isa/floorplan.h"

namespace ipusim {
namespace {

/// Between tiles of row 0. Tiles count from their own release, which travels along each side of
/// the spine, so a word seems quicker in one direction than in the other.
int latency_between_columns(const Target& target, int from, int to) {
  const int columns = target.exchange_columns;
  const auto is_left = [&](int column) { return column < columns / 2; };
  const int skew = is_left(to) ? target.left_skew_cycles : target.right_skew_cycles;
  const int upwards = target.column_cycles - skew;
  const int downwards = target.column_cycles + skew;

  int cycles = target.exchange_latency;
  if (is_left(from) != is_left(to)) {
    // It crosses the spine to just above the column that it faces.
    from = columns - from;
    cycles += downwards;
  }
  cycles += to >= from ? upwards * (to - from) : downwards * (from - to) - target.turn_cycles;
  return std::max(cycles, 1);
}

}  // namespace

Topology::Topology(const Target& target)
    : columns_(target.exchange_columns),
      row_cycles_(target.row_cycles),
      lead_(target.multiplexer_lead) {
  const int rows = supertile_rows(target);
  places_.reserve(target.tiles);
  for (int tile = 0; tile < target.tiles; ++tile) {
    const auto [column, row] = place_of_tile(target, tile);
    places_.push_back({static_cast<uint16_t>(column), static_cast<uint16_t>(row)});
  }
  for (int from = 0; from < columns_; ++from) {
    for (int to = 0; to < columns_; ++to) {
      column_latency_.push_back(latency_between_columns(target, from, to));
    }
  }
  latency_bound_ = std::ranges::max(column_latency_) + row_cycles_ * (rows - 1);
}

}  // namespace ipusim
