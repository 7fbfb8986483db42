#include "codegen/layout/overlap.h"

#include <algorithm>
#include <cstdlib>
#include <span>

#include "support/arithmetic.h"

namespace ipusim {
namespace {

/// Part of a line: its inner axes, from some trip of the outer ones.
struct Run {
  int64_t origin = 0;
  int64_t offset = 0;
  std::span<const Axis> axes;

  int64_t last() const {
    int64_t result = origin;
    for (const Axis& axis : axes) result += (axis.count - 1) * axis.step;
    return result;
  }
  Run trip(int64_t index) const {
    return {origin + index * axes[0].step, offset + index * axes[0].stride, axes.subspan(1)};
  }
  /// The trips of the outer axis that have coordinates from `low` to `high`: first and last.
  std::pair<int64_t, int64_t> trips_touching(int64_t low, int64_t high) const {
    const int64_t reach = trip(0).last() - origin;
    return {std::max<int64_t>(0, ceil_div(low - origin - reach, axes[0].step)),
            std::min(axes[0].count - 1, floor_div(high - origin, axes[0].step))};
  }
};

/// Whether `ruler` is evenly spaced, with a step that every step of `run` is a multiple of.
bool measures(const Run& ruler, const Run& run) {
  if (ruler.axes.empty()) return true;
  return ruler.axes.size() == 1 && std::all_of(run.axes.begin(), run.axes.end(), [&](auto& axis) {
           return axis.step % ruler.axes[0].step == 0;
         });
}

/// Cuts `run` to the extent of a `ruler` that measures it. `run` is the source of the overlaps.
void clip(const Run& run, const Run& ruler, Overlaps& result) {
  const Axis unit = ruler.axes.empty() ? Axis{} : ruler.axes[0];
  if ((run.origin - ruler.origin) % unit.step != 0) return;
  const int64_t low = ruler.origin;
  const int64_t high = ruler.last();
  const auto add_whole = [&](const Run& start, int64_t outer_count) {
    Overlap& overlap = result.emplace_back();
    overlap.from = start.offset;
    overlap.to = ruler.offset + (start.origin - low) / unit.step * unit.stride;
    for (const Axis& axis : run.axes) {
      const int64_t count = &axis == run.axes.data() ? outer_count : axis.count;
      if (count > 1) {
        overlap.loops.push_back({count, axis.stride, axis.step / unit.step * unit.stride});
      }
    }
  };
  if (run.axes.empty()) {
    if (run.origin >= low && run.origin <= high) add_whole(run, 1);
    return;
  }
  auto [first, last] = run.trips_touching(low, high);
  if (first > last) return;
  if (run.trip(first).origin < low) clip(run.trip(first++), ruler, result);
  const bool ragged_end = first <= last && run.trip(last).last() > high;
  const int64_t whole = last - first + (ragged_end ? 0 : 1);
  if (whole > 0) add_whole(run.trip(first), whole);
  if (ragged_end) clip(run.trip(last), ruler, result);
}

void reverse_direction(Overlap& overlap) {
  std::swap(overlap.from, overlap.to);
  for (CopyLoop& loop : overlap.loops) std::swap(loop.from_stride, loop.to_stride);
}

/// Returns whether it had to go through an axis trip by trip.
bool match(const Run& from, const Run& to, Overlaps& result) {
  if (measures(to, from)) {
    clip(from, to, result);
    return false;
  }
  if (measures(from, to)) {
    const size_t start = result.size();
    clip(to, from, result);
    for (size_t i = start; i < result.size(); ++i) reverse_direction(result[i]);
    return false;
  }
  const bool walk_source = from.axes[0].step >= to.axes[0].step;
  const Run& walked = walk_source ? from : to;
  const Run& other = walk_source ? to : from;
  const auto [first, last] = walked.trips_touching(other.origin, other.last());
  for (int64_t i = first; i <= last; ++i) {
    match(walk_source ? from.trip(i) : from, walk_source ? to : to.trip(i), result);
  }
  return true;
}

/// Turns evenly spaced overlaps of one shape back into a loop.
Overlaps coalesce(const Overlaps& overlaps) {
  struct Series {
    Overlap first;
    CopyLoop loop;
  };
  // Patterns repeat with a short period, so only the latest series can go on.
  constexpr size_t kLookBack = 8;
  std::vector<Series> series;
  const auto extend = [&](const Overlap& overlap) {
    for (size_t back = 1; back <= std::min(kLookBack, series.size()); ++back) {
      auto& [first, loop] = series[series.size() - back];
      if (first.loops != overlap.loops) continue;
      if (loop.count == 1) loop = {1, overlap.from - first.from, overlap.to - first.to};
      if (overlap.from != first.from + loop.count * loop.from_stride) continue;
      if (overlap.to != first.to + loop.count * loop.to_stride) continue;
      ++loop.count;
      return true;
    }
    return false;
  };
  for (const Overlap& overlap : overlaps) {
    if (!extend(overlap)) series.push_back({overlap, {}});
  }
  Overlaps result;
  for (auto& [first, loop] : series) {
    if (loop.count > 1) first.loops.insert(first.loops.begin(), loop);
    result.push_back(std::move(first));
  }
  return result;
}

}  // namespace

Line Line::of(const Piece& piece, int32_t dim) {
  Line line{piece.origin[dim]};
  for (const Axis& axis : piece.axes) {
    if (axis.dim == dim && axis.count > 1) line.axes.push_back(axis);
  }
  if (line.axes.size() < 2) return line;
  std::sort(line.axes.begin(), line.axes.end(),
            [](const Axis& a, const Axis& b) { return a.step > b.step; });
  for (size_t i = line.axes.size() - 1; i > 0; --i) {
    Axis& outer = line.axes[i - 1];
    const Axis& inner = line.axes[i];
    if (outer.step == inner.step * inner.count && outer.stride == inner.stride * inner.count) {
      outer = {dim, outer.count * inner.count, inner.step, inner.stride};
      line.axes.erase(line.axes.begin() + static_cast<std::ptrdiff_t>(i));
    }
  }
  return line;
}

Overlaps intersect(const Line& from, const Line& to) {
  Overlaps result;
  const bool walked = match({from.origin, 0, {from.axes.data(), from.axes.size()}},
                            {to.origin, 0, {to.axes.data(), to.axes.size()}}, result);
  if (walked && result.size() > 2) result = coalesce(result);
  return result;
}

void add_dimension(const Overlaps& parts, std::vector<Overlap>& overlaps, size_t start) {
  if (parts.empty()) return overlaps.resize(start);
  const auto append = [](Overlap& overlap, const Overlap& part) {
    overlap.from += part.from;
    overlap.to += part.to;
    for (const CopyLoop& loop : part.loops) overlap.loops.push_back(loop);
  };
  const size_t end = overlaps.size();
  for (size_t part = 1; part < parts.size(); ++part) {
    for (size_t i = start; i < end; ++i) {
      overlaps.push_back(overlaps[i]);
      append(overlaps.back(), parts[part]);
    }
  }
  for (size_t i = start; i < end; ++i) append(overlaps[i], parts[0]);
}

void intersect(const Piece& from, const Piece& to, std::vector<Overlap>& overlaps) {
  const size_t start = overlaps.size();
  overlaps.push_back({from.offset, to.offset});
  for (int32_t dim = 0; dim < std::ssize(from.origin) && overlaps.size() > start; ++dim) {
    add_dimension(intersect(Line::of(from, dim), Line::of(to, dim)), overlaps, start);
  }
}

}  // namespace ipusim
