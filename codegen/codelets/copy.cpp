// Breaks copies into tasks of the widest unit that fits, and shares those among the workers.
#include "codegen/codelets/copy.h"

#include <algorithm>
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

int64_t elements_of(const CopyTask& task) { return trip_count(task.loops); }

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

  std::vector<CopyTask>& tasks() { return tasks_; }

 private:
  void classify(CopyTask task) {
    merge_loops(task.loops);
    if (widen(task, 8, CopyUnit::DoubleWord) || transpose(task)) return;
    if (size_ == 4) {
      emit(CopyUnit::Word, 4, std::move(task));
    } else if (!widen(task, 4, CopyUnit::Word)) {
      classify_halves(std::move(task));
    }
  }

  bool has_run(const CopyTask& task) const {
    return !task.loops.empty() && task.loops.back().to_stride == size_;
  }

  /// Whether the start and the strides of one side, but for one loop's, are multiples of `bytes`.
  static bool is_aligned(const CopyTask& task, Address start, int64_t CopyLoop::* stride,
                         size_t except, int64_t bytes) {
    int64_t offsets = start.offset;
    for (size_t i = 0; i < task.loops.size(); ++i)
      offsets |= i == except ? 0 : task.loops[i].*stride;
    return offsets % bytes == 0;
  }

  /// Stores runs in units of `bytes`, if they are aligned for it, and come from aligned runs or
  /// from one element.
  bool widen(const CopyTask& task, int64_t bytes, CopyUnit unit) {
    if (!has_run(task)) return false;
    const size_t last = task.loops.size() - 1;
    const CopyLoop run = task.loops[last];
    const int64_t group = bytes / size_;
    if (run.count < group || !is_aligned(task, task.to, &CopyLoop::to_stride, last, bytes)) {
      return false;
    }
    const bool repeats = run.from_stride == 0;
    const bool reads_runs = run.from_stride == size_ &&
                            is_aligned(task, task.from, &CopyLoop::from_stride, last, bytes);
    if (!zeros_ && !repeats && !reads_runs) return false;
    // A ragged end needs a task of its own, which a short copy does not earn back.
    constexpr int64_t kWorthAnotherTask = 64;
    const bool is_ragged = run.count * size_ % bytes >= 4;
    if (is_ragged && elements_of(task) * size_ < kWorthAnotherTask) return false;
    emit(unit, repeats ? size_ : bytes, in_groups(task, last, group));
    return true;
  }

  /// Turns small blocks round in registers, if one loop runs along the source and another along
  /// the destination.
  bool transpose(const CopyTask& task) {
    constexpr int64_t kFewestElements = 32;
    if (zeros_ || !has_run(task) || elements_of(task) < kFewestElements) return false;
    const size_t last = task.loops.size() - 1;
    const size_t across =
        std::ranges::find(task.loops, size_, &CopyLoop::from_stride) - task.loops.begin();
    const int64_t rows = 8 / size_;
    if (across >= last || task.loops[last].count < rows ||
        !is_aligned(task, task.from, &CopyLoop::from_stride, across, 2 * size_) ||
        !is_aligned(task, task.to, &CopyLoop::to_stride, last, 8)) {
      return false;
    }
    CopyTask blocks = task;
    const int64_t columns = round_down(task.loops[across].count, 2);
    if (columns < task.loops[across].count) {
      classify(trips(task, across, columns, columns + 1));
      blocks.loops[across].count = columns;
    }
    blocks = in_groups(in_groups(blocks, last, rows), across, 2);
    blocks.from_gap = task.loops[last].from_stride;
    blocks.to_gap = task.loops[across].to_stride;
    emit(size_ == 2 ? CopyUnit::TransposedHalves : CopyUnit::TransposedWords, 2 * size_,
         std::move(blocks));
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
      emit(starts_high ? CopyUnit::HighHalf : CopyUnit::LowHalf, 2, std::move(task));
    } else if (starts_high) {
      classify(trips(task, outer_loops, 0, 1));
      classify(trips(task, outer_loops, 1, task.loops.back().count));
    } else {
      CopyTask pairs = in_groups(task, outer_loops, 2);
      pairs.from_gap = task.loops.back().from_stride;
      emit(CopyUnit::TwoHalves, 2, std::move(pairs));
    }
  }

  /// Takes a loop `group` trips at a time, and classifies what is left over.
  CopyTask in_groups(CopyTask task, size_t index, int64_t group) {
    const CopyLoop loop = task.loops[index];
    if (loop.count % group != 0) {
      classify(trips(task, index, round_down(loop.count, group), loop.count));
    }
    task.loops[index] = {loop.count / group, loop.from_stride * group, loop.to_stride * group};
    return task;
  }

  void emit(CopyUnit unit, int64_t load_bytes, CopyTask task) {
    task.unit = unit;
    task.load_bytes = zeros_ ? 0 : static_cast<int>(load_bytes);
    order_loops(std::move(task));
  }

  /// Memory has no cache, so loops may nest in any order.
  void order_loops(CopyTask task) {
    merge_loops(task.loops);
    if (task.loops.empty()) task.loops.emplace_back();
    Loops& loops = task.loops;
    for (size_t i = 0; i + 1 < loops.size(); ++i) {
      const int64_t slots = copy_slots(task);
      std::swap(loops[i], loops.back());
      if (copy_slots(task) >= slots) std::swap(loops[i], loops.back());
    }
    std::stable_sort(loops.begin(), loops.end() - 1,
                     [](const CopyLoop& a, const CopyLoop& b) { return a.count < b.count; });
    const CopyLoop inner = loops.back();
    if (inner.count > max_repeat_) {
      const int64_t whole = round_down(inner.count, max_repeat_);
      if (whole < inner.count) order_loops(trips(task, loops.size() - 1, whole, inner.count));
      loops.back().count = max_repeat_;
      loops.insert(loops.end() - 1, {whole / max_repeat_, inner.from_stride * max_repeat_,
                                     inner.to_stride * max_repeat_});
    }
    unroll(std::move(task));
  }

  void unroll(CopyTask task) {
    if (task.loops.size() <= kMaxCopyLoops) {
      tasks_.push_back(std::move(task));
      return;
    }
    for (int64_t trip = 0; trip < task.loops[0].count; ++trip) {
      CopyTask part = trips(task, 0, trip, trip + 1);
      part.loops.erase(part.loops.begin());
      unroll(std::move(part));
    }
  }

  int64_t max_repeat_;
  int64_t size_ = 0;
  bool zeros_ = false;
  std::vector<CopyTask> tasks_;
};

/// A task as trips of the loop along which it may be cut.
struct Divisible {
  size_t loop = 0;
  int64_t count = 0;
  int64_t trip_slots = 0;
  int64_t fixed_slots = 0;  ///< that each part pays again
};

/// Cuts along the outermost loop whose trips are fine enough, or else along the finest.
Divisible divide(CopyTask task, int64_t grain) {
  const int64_t whole = copy_slots(task);
  Divisible best;
  for (size_t loop = 0; loop < task.loops.size(); ++loop) {
    const int64_t count = task.loops[loop].count;
    task.loops[loop].count = 2 * count;
    const int64_t trip = std::max<int64_t>((copy_slots(task) - whole) / count, 1);
    task.loops[loop].count = count;
    if (loop == 0 || trip < best.trip_slots) best = {loop, count, trip, whole - trip * count};
    if (trip <= grain) break;
  }
  return best;
}

/// Gives each worker in turn as much as fits in `limit` slots, and the last one the rest, by
/// calling take(worker, task, first trip, end). Returns the last worker's slots.
template <typename Take>
int64_t deal(std::span<const Divisible> tasks, int workers, int64_t limit, Take take) {
  int worker = 0;
  int64_t used = 0;
  for (size_t index = 0; index < tasks.size(); ++index) {
    const Divisible& task = tasks[index];
    for (int64_t done = 0; done < task.count;) {
      const int64_t fitting =
          worker == workers - 1 ? task.count : (limit - used - task.fixed_slots) / task.trip_slots;
      if (const int64_t count = std::min(fitting, task.count - done); count > 0) {
        take(worker, index, done, done + count);
        done += count;
        used += task.fixed_slots + count * task.trip_slots;
      }
      if (done == task.count) break;
      ++worker;
      used = 0;
    }
  }
  return worker == workers - 1 ? used : 0;
}

std::vector<std::vector<CopyTask>> share(std::span<const CopyTask> tasks, int workers) {
  constexpr int64_t kGrainsInShare = 6;
  constexpr int64_t kLeastShare = 16;  // below it, more parts only cost state
  int64_t total = 0;
  for (const CopyTask& task : tasks) total += copy_slots(task);
  int64_t limit = std::max(ceil_div(total, workers), kLeastShare);
  std::vector<Divisible> parts;
  parts.reserve(tasks.size());
  for (const CopyTask& task : tasks) parts.push_back(divide(task, limit / kGrainsInShare));

  // Cuts add work, which piles up on the last worker until the limit allows for it.
  for (int64_t last = 0; (last = deal(parts, workers, limit, [](auto...) {})) > limit;) {
    limit += ceil_div(last - limit, 2 * workers);
  }
  std::vector<std::vector<CopyTask>> lists(workers);
  deal(parts, workers, limit, [&](int worker, size_t index, int64_t begin, int64_t end) {
    lists[worker].push_back(trips(tasks[index], parts[index].loop, begin, end));
  });
  return lists;
}

/// Two workers must not rewrite the two halves of a word at once. Moves the tasks that have to
/// wait for a second vertex to the end, and returns how many do not.
size_t put_off_high_halves(std::vector<CopyTask>& tasks) {
  if (std::ranges::count(tasks, CopyUnit::LowHalf, &CopyTask::unit) == 0) return tasks.size();
  const auto is_first = [](const CopyTask& task) { return task.unit != CopyUnit::HighHalf; };
  return std::stable_partition(tasks.begin(), tasks.end(), is_first) - tasks.begin();
}

}  // namespace

int64_t copy_slots(const Target& target, const LocalCopy& copy) {
  TaskSorter sorter(target.max_repeat);
  sorter.add(copy);
  int64_t slots = 0;
  for (const CopyTask& task : sorter.tasks()) slots += copy_slots(task);
  return slots;
}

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
    std::vector<CopyTask>& tasks = sorter.tasks();
    const size_t together = put_off_high_halves(tasks);
    for (size_t first = 0; first < tasks.size();) {
      const size_t count =
          std::min(kMaxTasks, (first < together ? together : tasks.size()) - first);
      vertices[tile].push_back(
          copy_vertex(static_cast<int32_t>(tile),
                      share(std::span(tasks).subspan(first, count), target.workers)));
      first += count;
    }
  };
  parallel_for(by_tile.size(), make_vertices, copies.size() < kFewCopies ? 1 : 0);

  ComputeSet set;
  for (auto& list : vertices) std::move(list.begin(), list.end(), std::back_inserter(set.vertices));
  return set;
}

}  // namespace ipusim
