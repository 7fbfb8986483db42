#include "codegen/poplar/elements.h"

#include <algorithm>
#include <span>

#include "codegen/layout/overlap.h"

namespace ipusim::poplar {
namespace {

void add_runs(int64_t first, std::span<const CopyLoop> loops, Elements& runs) {
  if (loops.empty() || (loops.size() == 1 && loops[0].from_stride == 1)) {
    runs.push_back({first, first + (loops.empty() ? 1 : loops[0].count)});
    return;
  }
  for (int64_t trip = 0; trip < loops[0].count; ++trip) {
    add_runs(first + trip * loops[0].from_stride, loops.subspan(1), runs);
  }
}

}  // namespace

Elements elements_of(const DistributedTensor& numbers) {
  Elements runs;
  for (const Piece& piece : numbers.pieces) {
    Overlap walk{piece.offset, piece.offset};
    for (const Axis& axis : piece.axes) {
      if (axis.stride != 0) walk.loops.push_back({axis.count, axis.stride, axis.stride});
    }
    order_by_source(walk);
    merge_loops(walk.loops);
    add_runs(walk.from, {walk.loops.data(), walk.loops.size()}, runs);
  }
  std::ranges::sort(runs, {}, &ElementRange::begin);
  Elements joined;
  for (const ElementRange& run : runs) {
    if (joined.empty() || joined.back().end < run.begin) joined.push_back(run);
    joined.back().end = std::max(joined.back().end, run.end);
  }
  return joined;
}

void ElementMap::assign(const Elements& elements, int32_t value) {
  for (const ElementRange& range : elements) assign(range, value);
}

void ElementMap::assign(ElementRange range, int32_t value) {
  // Runs that touch the range join it if they have its value, and keep their other parts if not.
  std::vector<Run> kept;
  Run added{range, value};
  auto next = runs_.lower_bound(range.begin);
  for (; next != runs_.end() && next->second.range.begin <= range.end; next = runs_.erase(next)) {
    const auto [old, old_value] = next->second;
    if (old_value == value) {
      added.range = {std::min(added.range.begin, old.begin), std::max(added.range.end, old.end)};
      continue;
    }
    if (old.begin < range.begin) kept.push_back({{old.begin, range.begin}, old_value});
    if (old.end > range.end) kept.push_back({{range.end, old.end}, old_value});
  }
  runs_.emplace_hint(next, added.range.end, added);
  for (const Run& run : kept) runs_.emplace(run.range.end, run);
}

std::optional<ElementMap::Run> ElementMap::first_in(ElementRange range) const {
  const auto next = runs_.upper_bound(range.begin);
  if (next == runs_.end() || next->second.range.begin >= range.end) return std::nullopt;
  const auto [found, value] = next->second;
  return Run{{std::max(found.begin, range.begin), std::min(found.end, range.end)}, value};
}

std::optional<ElementMap::Run> ElementMap::first_in(const Elements& elements) const {
  for (const ElementRange& range : elements) {
    if (const auto run = first_in(range)) return run;
  }
  return std::nullopt;
}

std::optional<ElementMap::Run> Simultaneous::conflict(const Access& access) const {
  if (const auto run = writes_.first_in(access.writes)) return run;
  if (const auto run = reads_.first_in(access.writes)) return run;
  return writes_.first_in(access.reads);
}

void Simultaneous::add(const Access& access, int32_t part) {
  reads_.assign(access.reads, part);
  writes_.assign(access.writes, part);
}

}  // namespace ipusim::poplar
