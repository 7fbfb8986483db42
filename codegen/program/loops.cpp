#include "codegen/program/loops.h"

#include <utility>

namespace ipusim {
namespace {

void order(Overlap& overlap, int64_t CopyLoop::* stride) {
  for (CopyLoop& loop : overlap.loops) {
    if (loop.*stride >= 0) continue;
    overlap.from += (loop.count - 1) * loop.from_stride;
    overlap.to += (loop.count - 1) * loop.to_stride;
    loop = {loop.count, -loop.from_stride, -loop.to_stride};
  }
  // An insertion sort: stable, quick on a few loops, and it allocates nothing.
  Loops& loops = overlap.loops;
  for (size_t i = 1; i < loops.size(); ++i) {
    for (size_t j = i; j > 0 && loops[j].*stride > loops[j - 1].*stride; --j) {
      std::swap(loops[j], loops[j - 1]);
    }
  }
}

}  // namespace

void merge_loops(Loops& loops) {
  size_t kept = 0;
  for (const CopyLoop loop : loops) {
    if (loop.count == 1) continue;
    if (kept > 0 && loops[kept - 1].from_stride == loop.from_stride * loop.count &&
        loops[kept - 1].to_stride == loop.to_stride * loop.count) {
      loops[kept - 1] = {loops[kept - 1].count * loop.count, loop.from_stride, loop.to_stride};
    } else {
      loops[kept++] = loop;
    }
  }
  loops.resize(kept);
}

void order_by_source(Overlap& overlap) { order(overlap, &CopyLoop::from_stride); }

void order_by_destination(Overlap& overlap) { order(overlap, &CopyLoop::to_stride); }

}  // namespace ipusim
