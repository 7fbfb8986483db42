// Turns entries back into values and indices.
#include <fmt/core.h>

#include "codegen/ops/select/lists.h"
#include "codegen/ops/select/worker_fields.h"

namespace ipusim::selection {
namespace {

// Sizes are in bytes. `kFirst` counts results.
enum Field { kValues, kIndices, kLength, kStride, kSharedFields };
enum OwnField { kFirst, kList, kPosition, kOwnFields };

class UnpackWriter {
 public:
  UnpackWriter(const KeyFormat& format, bool median) : format_(format), median_(median) {}

  Codelet write() {
    start();
    const Label check = b_.label();
    b_.emit("bri", check);
    const Label next = b_.here();
    if (median_) find_median();
    b_.emit("ld32step", value_, list_, position_, 1);
    b_.emit("ld32step", tag_, list_, position_, 1);
    store_index();
    store_value();
    b_.emit("add", result_, result_, 1);
    if (!median_) {
      b_.emit("cmpeq", scratch_, position_, length_);
      b_.emit("brz", scratch_, check);
    }
    b_.load_field(scratch_, kStride);
    b_.emit("add", list_, list_, scratch_);
    b_.move(position_, kZero);
    b_.bind(check);
    b_.emit("brnzdec", count_, next);
    b_.exit();
    return b_.finish();
  }

 private:
  void start() {
    {
      const WorkerFields own(b_, kSharedFields, kOwnFields);
      own.load(result_, kFirst);
      own.load(list_, kList);
      own.load(position_, kPosition);
      own.load(count_, kOwnFields + kFirst);
    }
    b_.emit("sub", count_, count_, result_);
    b_.set(bias_, format_.bias);
  }

  /// The middle entry, or the first NaN.
  void find_median() {
    b_.emit("add", tag_, length_, -kEntryBytes);
    b_.emit("shr", position_, tag_, 1);
    b_.emit("andc", position_, position_, kEntryBytes - 1);
    if (!format_.is_float) return;
    const Label found = b_.label();
    b_.set(value_, format_.top);
    const Label earlier = b_.here();
    b_.emit("ld32", scratch_, list_, tag_, 0);
    b_.emit("cmpslt", scratch_, scratch_, value_);
    b_.emit("brnz", scratch_, found);
    b_.move(position_, tag_);
    b_.emit("add", tag_, tag_, -kEntryBytes);
    b_.emit("brpos", tag_, earlier);
    b_.bind(found);
  }

  void store_index() {
    b_.emit("shr", scratch_, tag_, format_.element_shift);
    b_.emit("add", scratch_, scratch_, -1);
    b_.emit("st32", scratch_, indices_, kZero, result_);
  }

  void store_value() {
    b_.emit("sub", value_, value_, bias_);
    if (format_.is_float) {
      b_.emit("abs", value_, value_);
      b_.emit("shl", tag_, tag_, 31);
      b_.emit("or", value_, value_, tag_);
    }
    if (format_.element_bytes == 4) return b_.emit("st32", value_, values_, kZero, result_);

    // An even result waits in the low half of its word, which the next one completes.
    const Register word = b_.main();
    b_.emit("or", tag_, word, value_);
    b_.emit("shr", word, value_, 16);
    b_.emit("and", scratch_, result_, 1);
    b_.emit("movz", word, scratch_, tag_);
    b_.emit("shr", scratch_, result_, 1);
    b_.emit("st32", word, values_, kZero, scratch_);
  }

  CodeletBuilder b_;
  KeyFormat format_;
  bool median_;
  Register values_ = b_.field(kValues);
  Register indices_ = b_.field(kIndices);
  Register length_ = b_.field(kLength);
  Register result_ = b_.main();
  Register count_ = b_.main();
  Register list_ = b_.main();
  Register position_ = b_.main();
  Register bias_ = b_.main();
  Register value_ = b_.main();
  Register tag_ = b_.main();
  Register scratch_ = b_.main();
};

Vertex make_vertex(Program& program, const KeyFormat& format, bool median, const Lists& lists,
                   const Chosen& out) {
  const Codelet& codelet = program.codelets.get(
      fmt::format("select_unpack_{}{}", to_string(format.dtype), median ? "_median" : ""),
      [&] { return UnpackWriter(format, median).write(); });
  Vertex vertex{
      lists.tile,
      &codelet,
      {out.values.address, out.indices, lists.length * kEntryBytes, lists.stride * kEntryBytes}};

  const int64_t per_row = out.values.columns;
  const int64_t total = lists.rows * per_row;
  const int64_t per_word = 4 / format.element_bytes;
  const int64_t workers = program.target.workers;
  for (int64_t worker = 0; worker < workers; ++worker) {
    const int64_t first = round_down(total * worker / workers, per_word);
    append(vertex, {first, lists.address + first / per_row * lists.stride * kEntryBytes,
                    first % per_row * kEntryBytes});
  }
  append(vertex, {total});
  return vertex;
}

}  // namespace

Vertex unpack_vertex(Program& program, const KeyFormat& format, const Lists& lists,
                     const Chosen& out) {
  return make_vertex(program, format, false, lists, out);
}

Vertex unpack_median_vertex(Program& program, const KeyFormat& format, const Lists& lists,
                            const Chosen& out) {
  return make_vertex(program, format, true, lists, out);
}

}  // namespace ipusim::selection
