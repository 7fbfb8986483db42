// One instruction may load and store only in different banks, so the choice of routine waits for
// the linker. Until then, a task's first word holds the CopyRoutine that always works.
#include "codegen/codelets/copy_kernel.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <boost/container/static_vector.hpp>
#include <utility>

#include "support/arithmetic.h"
#include "support/error.h"

namespace ipusim {
namespace {

constexpr int64_t kDoubleWord = 8;

/// A shorter row is quicker with separate loads and stores.
constexpr int64_t kShortestPacedRow = 4;

using Fields = boost::container::static_vector<int64_t, 2 + 3 * kMaxCopyLoops>;

uint16_t code_of(CopyRoutine routine) { return std::bit_cast<uint16_t>(routine); }

CopyRoutine routine_for(const CopyTask& task) {
  const CopyLoop inner = task.loops.back();
  CopyRoutine routine{
      .unit = task.unit,
      .load_bytes = static_cast<uint16_t>(task.load_bytes),
      .depth = static_cast<uint16_t>(std::min<size_t>(task.loops.size(), kMaxCopyLoops))};
  routine.loads_once = task.load_bytes > 0 && inner.from_stride == 0 && routine.gaps() == 0;
  const bool streams = task.load_bytes > 0 && !routine.loads_once;
  routine.is_dense = task.unit == CopyUnit::DoubleWord &&
                     (inner.count == 1 || (inner.to_stride == kDoubleWord &&
                                           (!streams || inner.from_stride == task.load_bytes)));
  return routine;
}

bool may_pace(CopyRoutine routine, int64_t row) {
  return routine.is_dense && routine.load_bytes == kDoubleWord && !routine.loads_once &&
         row >= kShortestPacedRow;
}

/// Whether source and destination stay an odd, or an even, number of double words apart.
bool keeps_parity(const Loops& loops) {
  return std::ranges::all_of(loops, [](const CopyLoop& loop) {
    return (loop.from_stride - loop.to_stride) % (2 * kDoubleWord) == 0;
  });
}

Fields fields_of(CopyRoutine routine, const CopyTask& task) {
  Fields fields = {task.from_gap, task.to_gap};
  fields.resize(routine.gaps());
  const CopyLoop inner = task.loops.back();
  const int64_t loaded = routine.load_bytes;
  fields.push_back(inner.count - routine.lag);
  int64_t from_moved = inner.count * inner.from_stride;
  int64_t to_moved = inner.count * inner.to_stride;
  if (!routine.is_dense) {
    fields.push_back(loaded > 0 ? inner.from_stride / loaded : 0);
    fields.push_back(inner.to_stride / routine.store_bytes());
  } else {
    from_moved = routine.loads_once ? 0 : loaded * (routine.lag > 0 ? routine.lag : inner.count);
    to_moved = routine.lag > 0 ? 0 : kDoubleWord * inner.count;
  }
  for (size_t i = task.loops.size() - 1; i-- > 0;) {
    const CopyLoop loop = task.loops[i];
    fields.insert(fields.end(), {loop.count - 1, loaded > 0 ? loop.from_stride - from_moved : 0,
                                 loop.to_stride - to_moved});
    from_moved = loop.count * loop.from_stride;
    to_moved = loop.count * loop.to_stride;
  }
  return fields;
}

bool fit_16_bits(const Fields& fields) {
  return std::ranges::all_of(fields, [](int64_t field) { return std::in_range<int16_t>(field); });
}

/// Calls `put` with each word that the fields fill.
template <typename Put>
void pack(CopyRoutine routine, const Fields& fields, Put put) {
  for (size_t i = 0; i < fields.size(); i += routine.is_wide ? 1 : 2) {
    const auto first = static_cast<uint32_t>(fields[i]);
    const auto second = static_cast<uint32_t>(i + 1 < fields.size() ? fields[i + 1] : 0);
    put(routine.is_wide ? first : (first & 0xFFFFU) | second << 16U);
  }
}

/// The loops of a dense copy of double words, from its fields.
Loops dense_loops(CopyRoutine routine, std::span<const uint32_t> words) {
  const auto field = [&](size_t i) -> int64_t {
    return routine.is_wide ? static_cast<int32_t>(words[i])
                           : static_cast<int16_t>(words[i / 2] >> (i % 2 * 16));
  };
  Loops loops = {{field(0), kDoubleWord, kDoubleWord}};
  for (int level = 1; level < routine.depth; ++level) {
    const CopyLoop inner = loops.front();
    const size_t first = routine.first_field_of(level);
    loops.insert(loops.begin(),
                 {field(first) + 1, field(first + 1) + inner.count * inner.from_stride,
                  field(first + 2) + inner.count * inner.to_stride});
  }
  return loops;
}

/// How far loads must run ahead of stores to be always in another bank, or 0 if nothing will do.
int lag_for(const Target& target, int64_t from, int64_t to, const Loops& loops) {
  // Pairs of banks, counted from the start of the interleaved region.
  const auto pairs_reached = [&](int64_t start, int64_t CopyLoop::* stride) {
    std::array<int64_t, 2> ends = {start, start};
    for (const CopyLoop& loop : loops) ends[loop.*stride > 0] += (loop.count - 1) * loop.*stride;
    for (int64_t& end : ends) {
      end = round_down(end - target.interleaved_base, 2 * int64_t{target.bank_bytes});
    }
    return ends;
  };
  const auto [first_read, last_read] = pairs_reached(from, &CopyLoop::from_stride);
  const auto [first_written, last_written] = pairs_reached(to, &CopyLoop::to_stride);
  if (last_read < first_written || last_written < first_read) return 1;
  if (std::max(first_read, first_written) < 0 || !keeps_parity(loops)) return 0;
  return (from - to) % (2 * kDoubleWord) == 0 ? 1 : 2;
}

/// Rewrites the task for a quicker routine, if its addresses allow one.
CopyRoutine paced(const Target& target, CopyRoutine routine, std::span<uint32_t> words) {
  const std::span<uint32_t> field_words = words.subspan(routine.address_words());
  const CopyTask task = {.loops = dense_loops(routine, field_words)};
  if (!may_pace(routine, task.loops.back().count)) return routine;
  CopyRoutine quicker = routine;
  quicker.lag = lag_for(target, words[2], words[1], task.loops);
  const Fields fields = fields_of(quicker, task);
  if (!routine.is_wide && !fit_16_bits(fields)) return routine;
  pack(quicker, fields, [word = field_words.begin()](uint32_t value) mutable { *word++ = value; });
  return quicker;
}

/// The code is the same for every target, so all programs share it.
CodeletLibrary& shared_library() {
  static CodeletLibrary library;
  return library;
}

const Codelet& entry_codelet() {
  static const Codelet& entry = shared_library().get("copy", build_copy_entry);
  return entry;
}

/// There are millions of tasks, and the library is slow to find a name.
const Codelet& codelet_of(CopyRoutine routine) {
  static std::array<std::atomic<const Codelet*>, 1U << CopyRoutine::kBits> by_code{};
  std::atomic<const Codelet*>& known = by_code[code_of(routine)];
  if (known == nullptr) {
    known = &shared_library().get(routine.name(), [&] { return routine.build(); });
  }
  return *known;
}

void append(std::vector<StateWord>& state, const CopyTask& task) {
  CopyRoutine routine = routine_for(task);
  const Fields fields = fields_of(routine, task);
  routine.is_wide = !fit_16_bits(fields);
  state.emplace_back(code_of(routine));
  state.emplace_back(task.to);
  if (task.load_bytes > 0) state.emplace_back(task.from);
  pack(routine, fields, [&](uint32_t word) { state.emplace_back(word); });
}

}  // namespace

int64_t copy_slots(const CopyTask& task) {
  CopyRoutine routine = routine_for(task);
  const int64_t row = task.loops.back().count;
  routine.lag = may_pace(routine, row) && keeps_parity(task.loops) ? 1 : 0;
  int64_t slots = routine.row_slots() + row * routine.unit_slots();
  for (size_t level = 1; level < task.loops.size(); ++level) {
    slots += routine.trip_slots(static_cast<int>(level));
    slots *= task.loops[task.loops.size() - 1 - level].count;
  }
  return routine.task_slots() + slots;
}

Vertex copy_vertex(int32_t tile, const std::vector<std::vector<CopyTask>>& tasks) {
  Vertex vertex{tile, &entry_codelet()};
  std::vector<StateWord>& state = vertex.state;
  state.resize(ceil_div(std::ssize(tasks), 2), 0);
  for (size_t worker = 0; worker < tasks.size(); ++worker) {
    // An idle worker takes the end of the list before.
    const bool shares_end = worker > 0 && tasks[worker].empty();
    const auto offset = static_cast<uint32_t>(4 * (state.size() - (shares_end ? 1 : 0)));
    ensure(offset <= UINT16_MAX, "too many tasks in a copy vertex");
    state[worker / 2].value |= offset << (worker % 2 * 16);
    for (const CopyTask& task : tasks[worker]) append(state, task);
    if (!shares_end) state.emplace_back(code_of(CopyRoutine()));
  }
  return vertex;
}

bool is_copy(const Vertex& vertex) { return vertex.codelet == &entry_codelet(); }

void link_copy_routines(const Target& target, std::span<uint32_t> state,
                        const std::function<uint32_t(const Codelet&)>& place) {
  for (size_t next = ceil_div(target.workers, 2); next < state.size();) {
    auto routine = std::bit_cast<CopyRoutine>(static_cast<uint16_t>(state[next]));
    const std::span<uint32_t> task = state.subspan(next, routine.depth > 0 ? routine.words() : 1);
    if (may_pace(routine, kShortestPacedRow)) routine = paced(target, routine, task);
    task[0] = place(codelet_of(routine));
    next += task.size();
  }
}

}  // namespace ipusim
