// The state starts with a 16-bit offset for each worker's first task, and one for the end. A task
// is its two addresses, then for each loop from the innermost its count and two strides.
#include "codegen/codelets/copy_kernel.h"

#include <algorithm>
#include <array>
#include <optional>

#include "codegen/codelets/builder.h"
#include "support/arithmetic.h"
#include "support/error.h"

namespace ipusim {
namespace {

struct UnitTraits {
  const char* name;
  int load_bytes;
  int store_bytes;
  int slots;  ///< of a trip that loads
};

const UnitTraits& traits(CopyUnit unit) {
  static constexpr std::array<UnitTraits, 5> kTraits{
      {{"64", 8, 8, 2}, {"32", 4, 4, 2}, {"16x2", 2, 4, 4}, {"16lo", 2, 4, 4}, {"16hi", 2, 4, 4}}};
  return kTraits[static_cast<size_t>(unit)];
}

struct Variant {
  CopyKind kind;
  int depth = 1;
  bool narrow = true;  ///< counts and strides have 16 bits

  static constexpr int kAddressWords = 2;
  static constexpr int kFieldsPerLoop = 3;
  int second_half_field() const { return depth * kFieldsPerLoop; }
  int fields() const { return second_half_field() + (kind.unit == CopyUnit::TwoHalves ? 1 : 0); }
  int task_words() const { return kAddressWords + (narrow ? (fields() + 1) / 2 : fields()); }
};

class CopyEmitter {
 public:
  explicit CopyEmitter(Variant variant) : variant_(variant) {}

  Codelet emit() {
    const Label done = b_.label();
    b_.emit("get", end_, Csr::Wsr);
    b_.emit("ldz16", task_, kVertexBase, kZero, end_);
    b_.emit("add", end_, end_, 1);
    b_.emit("ldz16", end_, kVertexBase, kZero, end_);
    b_.emit("cmpult", to_, task_, end_);
    b_.emit("brz", to_, done);
    const Label next_task = b_.here();
    emit_task();
    b_.emit("add", task_, task_, variant_.task_words() * 4);
    b_.emit("cmpult", to_, task_, end_);
    b_.emit("brnz", to_, next_task);
    b_.bind(done);
    b_.exit();
    return b_.finish();
  }

 private:
  bool loads() const { return !variant_.kind.zeros; }

  void load_field(Operand destination, int index) {
    const int first = Variant::kAddressWords * (variant_.narrow ? 2 : 1);
    b_.emit(variant_.narrow ? "lds16" : "ld32", destination, kVertexBase, task_, first + index);
  }

  void emit_task() {
    if (loads()) b_.emit("ld32", from_, kVertexBase, task_, 0);
    b_.emit("ld32", to_, kVertexBase, task_, 1);
    load_field(count_, 0);
    if (loads()) load_field(from_stride_, 1);
    load_field(to_stride_, 2);
    if (variant_.kind.unit == CopyUnit::TwoHalves) {
      second_half_ = b_.main();
      load_field(*second_half_, variant_.second_half_field());
    }
    emit_loop(variant_.depth - 1);
  }

  /// An outer loop's strides are jumps from where the loop inside it stopped.
  void emit_loop(int level) {
    if (level == 0) {
      b_.repeat(count_, [&] { emit_unit(); });
      return;
    }
    const int field = level * Variant::kFieldsPerLoop;
    const Register trips_left = b_.main();
    load_field(trips_left, field);
    const Label top = b_.here();
    emit_loop(level - 1);
    const Register jump = b_.main();
    if (loads()) {
      load_field(jump, field + 1);
      b_.emit("add", from_, from_, jump);
    }
    load_field(jump, field + 2);
    b_.emit("add", to_, to_, jump);
    b_.emit("brnzdec", trips_left, top);
  }

  void emit_unit() {
    const Register data = b_.aux_pair();
    const CopyUnit unit = variant_.kind.unit;
    if (unit == CopyUnit::DoubleWord) {
      if (loads()) b_.emit("ld64step", data, kZero, from_, from_stride_);
      b_.emit("st64step", loads() ? Operand(data) : kAuxZeroPair, kZero, to_, to_stride_);
      return;
    }
    if (unit == CopyUnit::TwoHalves) b_.emit("ldb16", data.high(), *second_half_, from_, 0);
    if (loads()) {
      const bool is_word = unit == CopyUnit::Word;
      b_.emit(is_word ? "ld32step" : "ldb16step", data.low(), kZero, from_, from_stride_);
    }
    const Operand loaded = loads() ? data.low() : kAuxZero;
    if (unit == CopyUnit::LowHalf || unit == CopyUnit::HighHalf) {
      b_.emit("ld32", data.high(), kZero, to_, 0);
    }
    if (unit == CopyUnit::TwoHalves) b_.emit("sort4x16lo", data.low(), loaded, data.high());
    if (unit == CopyUnit::LowHalf) b_.emit("sort4x16hi", data.low(), loaded, data.high());
    if (unit == CopyUnit::HighHalf) b_.emit("sort4x16lo", data.low(), data.high(), loaded);
    b_.emit("st32step", unit == CopyUnit::Word ? loaded : data.low(), kZero, to_, to_stride_);
  }

  Variant variant_;
  CodeletBuilder b_;
  Register task_ = b_.main();
  Register end_ = b_.main();
  Register from_ = b_.main();
  Register to_ = b_.main();
  Register count_ = b_.main();
  Register from_stride_ = b_.main();
  Register to_stride_ = b_.main();
  std::optional<Register> second_half_;
};

void add_fields(const Variant& variant, const CopyTask& task, std::vector<int64_t>& fields) {
  const UnitTraits& unit = traits(variant.kind.unit);
  CopyLoop inner;
  for (size_t level = 0; level < static_cast<size_t>(variant.depth); ++level) {
    const size_t loops = task.loops.size();
    const CopyLoop loop = level < loops ? task.loops[loops - 1 - level] : CopyLoop{};
    if (level == 0) {
      fields.insert(fields.end(), {loop.count, loop.from_stride / unit.load_bytes,
                                   loop.to_stride / unit.store_bytes});
    } else if (level >= loops) {
      fields.insert(fields.end(), {0, 0, 0});
    } else {
      fields.insert(fields.end(),
                    {loop.count - 1, loop.from_stride - inner.count * inner.from_stride,
                     loop.to_stride - inner.count * inner.to_stride});
    }
    inner = loop;
  }
  if (variant.kind.unit == CopyUnit::TwoHalves) fields.push_back(task.second_half);
}

void append(std::vector<StateWord>& state, std::span<const int64_t> fields, bool narrow) {
  for (size_t i = 0; i < fields.size(); ++i) {
    if (!narrow) {
      state.emplace_back(fields[i]);
    } else if (i % 2 == 0) {
      state.emplace_back(static_cast<uint16_t>(fields[i]));
    } else {
      state.back().value |= static_cast<uint32_t>(fields[i]) << 16U;
    }
  }
}

}  // namespace

int64_t copy_slots(CopyKind kind, const CopyTask& task) {
  constexpr int64_t kTaskSlots = 9;
  constexpr int64_t kOuterTripSlots = 6;
  int64_t slots = traits(kind.unit).slots - (kind.zeros ? 1 : 0);
  for (size_t i = task.loops.size(); i-- > 0;) {
    slots = slots * task.loops[i].count + (i > 0 ? kOuterTripSlots : 0);
  }
  return kTaskSlots + slots;
}

Vertex copy_vertex(Program& program, CopyKind kind, int32_t tile,
                   const std::vector<std::vector<CopyTask>>& tasks) {
  Variant variant{kind};
  for (const auto& list : tasks) {
    for (const CopyTask& task : list) {
      variant.depth = std::max(variant.depth, static_cast<int>(task.loops.size()));
    }
  }
  std::vector<int64_t> fields;
  for (const auto& list : tasks) {
    for (const CopyTask& task : list) add_fields(variant, task, fields);
  }
  variant.narrow = std::all_of(fields.begin(), fields.end(), [](int64_t field) {
    return field >= INT16_MIN && field <= INT16_MAX;
  });

  std::vector<int64_t> starts{round_up(static_cast<int64_t>(tasks.size() + 1) * 2, 4)};
  for (const auto& list : tasks) {
    starts.push_back(starts.back() + static_cast<int64_t>(list.size()) * variant.task_words() * 4);
  }
  ensure(starts.back() <= UINT16_MAX, "too many tasks in a copy vertex");

  const std::string name =
      fmt::format("{}{}_{}d{}", kind.zeros ? "zero" : "copy", traits(kind.unit).name, variant.depth,
                  variant.narrow ? "" : "_wide");
  Vertex vertex{tile, &program.codelets.get(name, [&] { return CopyEmitter(variant).emit(); })};
  vertex.state.reserve(starts.back() / 4);
  append(vertex.state, starts, true);
  std::span<const int64_t> unwritten = fields;
  for (const auto& list : tasks) {
    for (const CopyTask& task : list) {
      vertex.state.emplace_back(task.from);
      vertex.state.emplace_back(task.to);
      append(vertex.state, unwritten.first(variant.fields()), variant.narrow);
      unwritten = unwritten.subspan(variant.fields());
    }
  }
  return vertex;
}

}  // namespace ipusim
