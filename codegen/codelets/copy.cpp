// Breaks copies into tasks of the widest unit that fits, and shares those among the workers.
#include "codegen/codelets/copy.h"

#include <algorithm>
#include <map>
#include <span>

#include "codegen/codelets/copy_kernel.h"
#include "support/arithmetic.h"
#include "support/thread_pool.h"

namespace ipusim {
namespace {

/// Trips `begin` to `end` of one loop.
CopyTask trips(CopyTask task, size_t index, int64_t begin, int64_t end) {
  CopyLoop& loop = task.loops[index];
  task.from = task.from + begin * loop.from_stride;
  task.to = task.to + begin * loop.to_stride;
  loop.count = end - begin;
  return task;
}

class TaskSorter {
 public:
  explicit TaskSorter(int64_t max_repeat) : max_repeat_(max_repeat) {}

  void add(const LocalCopy& copy) {
    size_ = copy.element_bytes;
    zeros_ = copy.from.variable == kNoVariable;
    Overlap overlap{0, 0, copy.loops};
    for (CopyLoop& loop : overlap.loops) {
      // Zeros come from nowhere, so their source may as well look like the destination.
      loop = {loop.count, (zeros_ ? loop.to_stride : loop.from_stride) * size_,
              loop.to_stride * size_};
    }
    order_by_destination(overlap);
    classify({zeros_ ? Address{} : copy.from + overlap.from, copy.to + overlap.to,
              std::move(overlap.loops)});
  }

  std::map<CopyKind, std::vector<CopyTask>>& tasks() { return tasks_; }

 private:
  void classify(CopyTask task) {
    merge_loops(task.loops);
    if (widen(task, 8, CopyUnit::DoubleWord)) return;
    if (size_ == 4) {
      emit(CopyUnit::Word, std::move(task));
    } else if (!widen(task, 4, CopyUnit::Word)) {
      classify_halves(std::move(task));
    }
  }

  bool has_run(const CopyTask& task) const {
    return !task.loops.empty() && task.loops.back().to_stride == size_;
  }

  /// Copies runs in units of `bytes`, if both sides are aligned for it.
  bool widen(const CopyTask& task, int64_t bytes, CopyUnit unit) {
    if (!has_run(task) || task.loops.back().from_stride != size_) return false;
    int64_t offsets = task.to.offset | (zeros_ ? 0 : task.from.offset);
    int64_t runs = 1;
    for (size_t i = 0; i + 1 < task.loops.size(); ++i) {
      offsets |= task.loops[i].from_stride | task.loops[i].to_stride;
      runs *= task.loops[i].count;
    }
    const int64_t run_bytes = task.loops.back().count * size_;
    if (offsets % bytes != 0 || run_bytes < bytes) return false;
    // A ragged end needs a vertex of its own, which a short copy does not earn back.
    constexpr int64_t kWorthAnotherVertex = 1024;
    if (run_bytes % 8 >= 4 && bytes == 8 && runs * run_bytes < kWorthAnotherVertex) return false;
    emit_grouped(unit, task, bytes / size_);
    return true;
  }

  void classify_halves(CopyTask task) {
    const size_t outer_loops = task.loops.size() - (has_run(task) ? 1 : 0);
    for (size_t i = 0; i < outer_loops; ++i) {
      const CopyLoop loop = task.loops[i];
      if (loop.to_stride % 4 == 0) continue;
      // Even and odd trips meet different halves of a word.
      for (const int64_t first : {0, 1}) {
        CopyTask part = trips(task, i, first, first + (loop.count + 1 - first) / 2);
        part.loops[i].from_stride *= 2;
        part.loops[i].to_stride *= 2;
        classify(std::move(part));
      }
      return;
    }
    const bool starts_high = task.to.offset % 4 != 0;
    if (!has_run(task)) {
      task.to.offset -= starts_high ? 2 : 0;
      emit(starts_high ? CopyUnit::HighHalf : CopyUnit::LowHalf, std::move(task));
    } else if (starts_high) {
      classify(trips(task, outer_loops, 0, 1));
      classify(trips(task, outer_loops, 1, task.loops.back().count));
    } else {
      task.second_half = task.loops.back().from_stride;
      emit_grouped(CopyUnit::TwoHalves, task, 2);
    }
  }

  /// Takes the last loop `group` elements at a time, and classifies what is left over.
  void emit_grouped(CopyUnit unit, const CopyTask& task, int64_t group) {
    const CopyLoop run = task.loops.back();
    CopyTask grouped = task;
    grouped.loops.back() = {run.count / group, run.from_stride * group, run.to_stride * group};
    emit(unit, std::move(grouped));
    if (run.count % group != 0) {
      classify(trips(task, task.loops.size() - 1, round_down(run.count, group), run.count));
    }
  }

  /// Memory has no cache, so loops may nest in any order, and the longest is the cheapest inside.
  void emit(CopyUnit unit, CopyTask task) {
    merge_loops(task.loops);
    if (task.loops.empty()) task.loops.emplace_back();
    Loops& loops = task.loops;
    for (size_t i = 0; i + 1 < loops.size(); ++i) {
      if (loops[i].count > loops.back().count) std::swap(loops[i], loops.back());
    }
    const CopyLoop inner = loops.back();
    if (inner.count > max_repeat_) {
      const int64_t whole = round_down(inner.count, max_repeat_);
      if (whole < inner.count) emit(unit, trips(task, loops.size() - 1, whole, inner.count));
      loops.back().count = max_repeat_;
      loops.insert(loops.end() - 1, {whole / max_repeat_, inner.from_stride * max_repeat_,
                                     inner.to_stride * max_repeat_});
    }
    unroll(unit, std::move(task));
  }

  void unroll(CopyUnit unit, CopyTask task) {
    if (task.loops.size() <= kMaxCopyLoops) {
      tasks_[{unit, zeros_}].push_back(std::move(task));
      return;
    }
    const auto by_count = [](const CopyLoop& a, const CopyLoop& b) { return a.count < b.count; };
    const auto index =
        std::min_element(task.loops.begin(), task.loops.end() - 1, by_count) - task.loops.begin();
    for (int64_t trip = 0; trip < task.loops[index].count; ++trip) {
      CopyTask part = trips(task, index, trip, trip + 1);
      part.loops.erase(part.loops.begin() + index);
      unroll(unit, std::move(part));
    }
  }

  int64_t max_repeat_;
  int64_t size_ = 0;
  bool zeros_ = false;
  std::map<CopyKind, std::vector<CopyTask>> tasks_;
};

/// Fills each worker up to an even share, cutting the task that crosses into the next one's.
std::vector<std::vector<CopyTask>> share(CopyKind kind, std::span<CopyTask> tasks, int workers) {
  constexpr int64_t kSmallestCutSlots = 12;
  int64_t slots_left = 0;
  for (const CopyTask& task : tasks) slots_left += copy_slots(kind, task);
  std::vector<std::vector<CopyTask>> lists(workers);
  size_t next = 0;
  for (int worker = 0; worker < workers; ++worker) {
    const bool is_last = worker == workers - 1;
    int64_t room = std::max(ceil_div(slots_left, workers - worker), kSmallestCutSlots);
    for (; next < tasks.size() && (room > 0 || is_last); ++next) {
      CopyTask& task = tasks[next];
      const int64_t slots = copy_slots(kind, task);
      size_t loop = 0;
      while (loop + 1 < task.loops.size() && task.loops[loop].count < 2 * workers) ++loop;
      const int64_t count = task.loops[loop].count;
      const int64_t fitting = ceil_div(count * room, slots);
      if (!is_last && slots - room >= kSmallestCutSlots && fitting < count) {
        if (room < kSmallestCutSlots) break;
        lists[worker].push_back(trips(task, loop, 0, fitting));
        task = trips(task, loop, fitting, count);
        slots_left -= slots - copy_slots(kind, task);
        break;
      }
      lists[worker].push_back(task);
      room -= slots;
      slots_left -= slots;
    }
  }
  return lists;
}

}  // namespace

ComputeSet copy_vertices(Program& program, const std::vector<LocalCopy>& copies) {
  constexpr size_t kFewCopies = 256;
  constexpr size_t kMaxTasks = 1024;  // their state must stay within reach of 16-bit offsets
  if (copies.empty()) return {};
  const Target& target = program.target;
  std::vector<std::vector<const LocalCopy*>> by_tile(target.tiles);
  for (const LocalCopy& copy : copies) by_tile[program.tile_of(copy.to)].push_back(&copy);

  std::vector<std::vector<Vertex>> vertices(target.tiles);
  const auto make_vertices = [&](size_t tile) {
    TaskSorter sorter(target.max_repeat);
    for (const LocalCopy* copy : by_tile[tile]) sorter.add(*copy);
    for (auto& [kind, tasks] : sorter.tasks()) {
      for (size_t first = 0; first < tasks.size(); first += kMaxTasks) {
        const auto some =
            std::span(tasks).subspan(first, std::min(kMaxTasks, tasks.size() - first));
        vertices[tile].push_back(copy_vertex(program, kind, static_cast<int32_t>(tile),
                                             share(kind, some, target.workers)));
      }
    }
  };
  parallel_for(by_tile.size(), make_vertices, copies.size() < kFewCopies ? 1 : 0);

  ComputeSet set;
  for (auto& list : vertices) std::move(list.begin(), list.end(), std::back_inserter(set.vertices));
  return set;
}

}  // namespace ipusim
