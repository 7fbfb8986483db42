#include "codegen/ops/index/codelet.h"

#include <fmt/core.h>

#include <array>

#include "codegen/codelets/builder.h"
#include "isa/trap_codes.h"

namespace ipusim::indexing {
namespace {

using prim::ScatterOp;

// The vertex state: these, and then the others for each worker.
enum SharedField : uint8_t { kLength, kRowBytes, kOuterBytes, kSharedFields };
enum OwnField : uint8_t {
  kData,
  kIndices,
  kRows,
  kIndicesEnd,
  kLastIndex,       ///< of its indices in one outer entry
  kSkippedIndices,  ///< from those to the next entry's
  kFirstOwned,
  kOwned,
  kVectors,  ///< in its part of a row
  kOwnFields,
};

/// What the code is specialised for.
struct Kernel {
  std::optional<ScatterOp> scatter;
  DType dtype = DType::U32;  ///< only if it computes
  bool wraps = false;
  bool single_words = false;  ///< a row is one word
  int vector_words = 1;

  bool computes() const { return scatter && scatter != ScatterOp::Replace; }
  bool uses_main_registers() const { return computes() && !is_float(dtype); }

  const char* op_name() const {
    constexpr std::array kNames{"replace", "add", "mul", "max", "min"};
    return scatter ? kNames.at(static_cast<size_t>(*scatter)) : "gather";
  }

  std::string name() const {
    return fmt::format("{}{}{}_{}{}", scatter ? "scatter_" : "", op_name(),
                       computes() ? fmt::format("_{}", to_string(dtype)) : "",
                       single_words ? "words" : fmt::format("rows{}", 32 * vector_words),
                       wraps ? "_wrap" : "");
  }
};

Kernel kernel_for(const Problem& problem, const Cell& cell) {
  Kernel kernel{problem.scatter, problem.dtype, problem.negative == prim::NegativeIndices::Wrap,
                cell.words.size() == 1};
  if (cell.words.size() % 2 == 0 && !kernel.uses_main_registers()) kernel.vector_words = 2;
  return kernel;
}

class Writer {
 public:
  explicit Writer(const Kernel& kernel) : kernel_(kernel) {}

  Codelet write() {
    b_.emit("get", own_, Csr::Wsr);
    b_.emit("mul", own_, own_, kOwnFields * kWordBytes);
    load(length_, kLength);
    load(data_, kData);
    load(indices_, kIndices);
    load(rows_, kRows);
    load(first_, kFirstOwned);
    load(owned_, kOwned);

    const Label entry = b_.here();
    const Label done = b_.label();
    load(temp_, kIndicesEnd);
    b_.emit("cmpult", temp_, indices_, temp_);
    b_.emit("brz", temp_, done);
    write_entry(entry);
    b_.bind(done);
    b_.exit();
    return b_.finish();
  }

 private:
  void load(Operand to, SharedField field) { b_.load_field(to, int{field}); }
  void load(Operand to, OwnField field) {
    b_.load_field(to, int{kSharedFields} + int{field}, own_);
  }

  /// The indices of one outer entry, and then on to `next`.
  void write_entry(Label next) {
    const Label foreign = b_.label();
    const Label outside = b_.label();
    const Label finished = b_.label();
    load(left_, kLastIndex);
    const Label top = b_.here();
    b_.emit("ld32step", index_, kZero, indices_, 1);
    const Label resolved = b_.here();
    b_.emit("sub", at_, index_, first_);
    b_.emit("cmpult", temp_, at_, owned_);
    b_.emit("brz", temp_, foreign);
    kernel_.single_words ? act_on_word() : act_on_row();
    b_.emit("brnzdec", left_, top);
    b_.emit("bri", finished);

    b_.bind(foreign);
    b_.emit("cmpult", temp_, index_, length_);
    b_.emit("brz", temp_, outside);
    pass_over();
    b_.emit("brnzdec", left_, top);

    b_.bind(finished);
    skip_to_next_entry();
    b_.emit("bri", next);

    b_.bind(outside);
    wrap_or_trap(resolved);
  }

  void skip_to_next_entry() {
    load(temp_, kOuterBytes);
    b_.emit("add", data_, data_, temp_);
    load(at_, kSkippedIndices);
    load(temp_, kRowBytes);
    b_.emit("mul", temp_, temp_, at_);
    b_.emit("add", rows_, rows_, temp_);
    b_.emit("mul", at_, at_, kWordBytes);
    b_.emit("add", indices_, indices_, at_);
  }

  void wrap_or_trap(Label resolved) {
    if (kernel_.wraps) {
      b_.emit("add", at_, index_, length_);
      b_.emit("cmpult", temp_, at_, length_);
      b_.emit("movz", index_, temp_, at_);
      b_.emit("brnz", temp_, resolved);
    }
    b_.emit("sub", temp_, kZero, kernel_.wraps ? Operand(length_) : kZero);
    b_.emit("add", length_, length_, -1);
    b_.emit("trap", kTrapIndexOutOfRange);
  }

  Register take_vector() { return kernel_.vector_words == 2 ? b_.aux_pair() : b_.aux(); }
  std::string sized(const char* pattern) const {
    return fmt::format(fmt::runtime(pattern), 32 * kernel_.vector_words);
  }

  /// Gives `body` two registers of the kind that the kernel computes in.
  void with_values(const std::function<void(Operand value, Operand update)>& body) {
    if (kernel_.uses_main_registers()) return body(temp_, b_.main());
    body(take_vector(), take_vector());
  }

  void act_on_word() {
    with_values([&](Operand value, Operand update) {
      if (!kernel_.scatter) {
        b_.emit("ld32", value, data_, kZero, at_);
        b_.emit("st32step", value, kZero, rows_, 1);
        return;
      }
      b_.emit("ld32step", update, kZero, rows_, 1);
      if (kernel_.computes()) b_.emit("ld32", value, data_, kZero, at_);
      b_.emit("st32", combine(value, update), data_, kZero, at_);
    });
  }

  void act_on_row() {
    const Operand place = index_;
    load(temp_, kRowBytes);
    b_.emit("mul", place, at_, temp_);
    b_.emit("add", place, place, data_);
    for_each_vector([&] {
      with_values([&](Operand value, Operand update) {
        if (!kernel_.scatter) {
          b_.emit(sized("ld{}"), value, place, at_, 0);
          b_.emit(sized("st{}step"), value, rows_, at_, 1);
          return;
        }
        b_.emit(sized("ld{}"), update, rows_, at_, 0);
        if (kernel_.computes()) b_.emit(sized("ld{}"), value, place, at_, 0);
        b_.emit(sized("st{}step"), combine(value, update), place, at_, 1);
      });
    });
    next_row();
  }

  /// The index is another owner's.
  void pass_over() {
    if (!kernel_.scatter) {
      if (kernel_.single_words) return b_.emit("st32step", kZero, kZero, rows_, 1);
      const Operand zero = kernel_.vector_words == 2 ? kAuxZeroPair : kAuxZero;
      for_each_vector([&] { b_.emit(sized("st{}step"), zero, rows_, at_, 1); });
    }
    next_row();
  }

  void for_each_vector(const std::function<void()>& body) {
    b_.set(at_, 0);
    load(temp_, kVectors);
    b_.repeat(temp_, body);
  }

  void next_row() {
    if (kernel_.single_words) return b_.emit("add", rows_, rows_, kWordBytes);
    load(temp_, kRowBytes);
    b_.emit("add", rows_, rows_, temp_);
  }

  bool is_extreme() const {
    return kernel_.scatter == ScatterOp::Max || kernel_.scatter == ScatterOp::Min;
  }

  /// Returns the register that holds the result.
  Operand combine(Operand value, Operand update) {
    if (!kernel_.computes()) return update;
    is_float(kernel_.dtype) ? combine_floats(value, update) : combine_integers(value, update);
    return value;
  }

  void combine_integers(Operand value, Operand update) {
    constexpr int kSignBit = 0x800;  // as `orhi` takes it
    if (kernel_.dtype != DType::U32 || !is_extreme()) {
      return b_.emit(kernel_.op_name(), value, value, update);
    }
    // `max` and `min` are signed. The length's register is borrowed to shift the range.
    b_.emit("orhi", length_, kZero, kSignBit);
    b_.emit("xor", value, value, length_);
    b_.emit("xor", update, update, length_);
    b_.emit(kernel_.op_name(), value, value, update);
    b_.emit("xor", value, value, length_);
    load(length_, kLength);
  }

  void combine_floats(Operand value, Operand update) {
    const int lanes = kernel_.vector_words * kWordBytes / device_size_of(kernel_.dtype);
    const std::string type =
        fmt::format("{}{}", to_string(kernel_.dtype), lanes > 1 ? fmt::format("v{}", lanes) : "");
    if (!is_extreme()) return b_.emit(type + kernel_.op_name(), value, value, update);
    // The instructions let a NaN lose. A comparison's all ones are a NaN too.
    const char* either = kernel_.vector_words == 2 ? "or64" : "or";
    const Register was_nan = take_vector();
    b_.emit(type + "cmpne", was_nan, value, value);
    b_.emit(type + kernel_.op_name(), value, value, update);
    b_.emit(type + "cmpne", update, update, update);
    b_.emit(either, value, value, was_nan);
    b_.emit(either, value, value, update);
  }

  Kernel kernel_;
  CodeletBuilder b_;
  // The trap reports these three.
  Register index_ = b_.take_main(0);
  Register temp_ = b_.take_main(1);
  Register length_ = b_.take_main(2);
  Register own_ = b_.main();
  Register data_ = b_.main();
  Register indices_ = b_.main();
  Register rows_ = b_.main();
  Register first_ = b_.main();
  Register owned_ = b_.main();
  Register left_ = b_.main();
  Register at_ = b_.main();
};

/// The slots that one worker needs for this much of the work.
int64_t estimate_slots(const Problem& problem, const Kernel& kernel, const Cell& part) {
  constexpr int64_t kPerEntry = 13;
  const int64_t per_index = kernel.single_words ? 7 : 14;
  const int64_t per_vector = kernel.computes() ? 4 : 2;
  const int64_t row =
      kernel.single_words ? 0 : part.words.size() / kernel.vector_words * per_vector;
  const int64_t indices = part.indices.size();
  const int64_t acted_on =
      kernel.scatter ? ceil_div(indices * part.owned.size(), problem.length) : indices;
  return part.outer.size() * (kPerEntry + indices * per_index + acted_on * row);
}

/// Workers share a cell along one of its ranges.
using Split = Range Cell::*;

Cell worker_part(const Kernel& kernel, Cell cell, Split split, int worker, int workers) {
  const int grain = split == &Cell::words ? kernel.vector_words : 1;
  cell.*split = (cell.*split).share(worker, workers, grain);
  return cell;
}

/// No two workers may write one word, so a scatter's never share out the indices.
std::pair<Split, int64_t> best_split(const Problem& problem, const Kernel& kernel, const Cell& cell,
                                     int workers) {
  std::pair<Split, int64_t> best{nullptr, INT64_MAX};
  for (const Split split :
       {&Cell::outer, &Cell::words, kernel.scatter ? &Cell::owned : &Cell::indices}) {
    const Cell largest = worker_part(kernel, cell, split, workers - 1, workers);
    const int64_t slots = estimate_slots(problem, kernel, largest);
    if (slots < best.second) best = {split, slots};
  }
  return best;
}

void append_worker(Vertex& vertex, const Kernel& kernel, const Cell& cell, const Cell& part,
                   const Buffers& buffers) {
  const auto skipped = [&](Split range) { return (part.*range).begin - (cell.*range).begin; };
  const auto bytes_to = [&](int64_t row) {
    return (row * cell.words.size() + skipped(&Cell::words)) * kWordBytes;
  };
  const int64_t count = cell.indices.size();
  const int64_t first_index = skipped(&Cell::outer) * count + skipped(&Cell::indices);
  const int64_t first_row = skipped(&Cell::outer) * cell.owned.size() + skipped(&Cell::owned);
  const bool idle = part.owned.size() == 0 || part.indices.size() == 0 || part.words.size() == 0;
  const Address indices = buffers.indices + first_index * kWordBytes;
  vertex.state.insert(
      vertex.state.end(),
      {buffers.data + bytes_to(first_row), indices, buffers.rows + bytes_to(first_index),
       indices + (idle ? 0 : part.outer.size() * count * kWordBytes), part.indices.size() - 1,
       count - part.indices.size(), part.owned.begin, part.owned.size(),
       part.words.size() / kernel.vector_words});
}

}  // namespace

void add_vertices(Program& program, const Problem& problem, const Cell& cell,
                  const Buffers& buffers, ComputeSet& set) {
  const Kernel kernel = kernel_for(problem, cell);
  const Codelet& codelet =
      program.codelets.get(kernel.name(), [&] { return Writer(kernel).write(); });
  const int workers = program.target.workers;
  const int64_t row_bytes = cell.words.size() * kWordBytes;
  const int64_t strips =
      ceil_div(cell.words.size() / kernel.vector_words, program.target.max_repeat);
  for (int64_t i = 0; i < strips; ++i) {
    Cell strip = cell;
    strip.words = cell.words.share(i, strips, kernel.vector_words);
    const Split split = best_split(problem, kernel, strip, workers).first;
    Vertex vertex{cell.tile, &codelet, {problem.length, row_bytes, cell.owned.size() * row_bytes}};
    for (int worker = 0; worker < workers; ++worker) {
      append_worker(vertex, kernel, cell, worker_part(kernel, strip, split, worker, workers),
                    buffers);
    }
    set.vertices.push_back(std::move(vertex));
  }
}

int64_t estimate_cycles(const Problem& problem, const Cell& cell, int workers) {
  return best_split(problem, kernel_for(problem, cell), cell, workers).second * workers;
}

}  // namespace ipusim::indexing
