// Finds the best few of a segment: most elements only meet the worst that is kept so far.
#include <fmt/core.h>

#include "codegen/ops/select/lists.h"
#include "codegen/ops/select/worker_fields.h"

namespace ipusim::selection {
namespace {

// Positions are byte offsets in a whole row, so the one after an element is also its tag.
enum Field { kRowBegin, kRowEnd, kRowStride, kKept, kScanned, kSharedFields };
enum OwnField { kList, kRow, kPosition, kOwnFields };

class InsertionWriter {
 public:
  InsertionWriter(const KeyFormat& format, Order order)
      : format_(format),
        largest_(order == Order::Largest),
        keys_(b_, format),
        order_(b_, format, order) {}

  Codelet write() {
    start();
    const Label exit = b_.label();
    const Label segment = b_.here();
    b_.emit("atom", scratch_, lists_end_);
    b_.emit("cmpeq", scratch_, scratch_, list_);
    b_.emit("brnz", scratch_, exit);
    fill();
    const Label scanned = b_.label();
    count_ahead(kScanned);
    b_.emit("brz", count_, scanned);
    raise_bar();
    scan(scanned);
    b_.bind(scanned);
    advance(segment);
    b_.bind(exit);
    b_.exit();
    return b_.finish();
  }

 private:
  void start() {
    {
      const WorkerFields own(b_, kSharedFields, kOwnFields);
      own.load(list_, kList);
      own.load(row_, kRow);
      own.load(position_, kPosition);
      own.load(lists_end_, kOwnFields + kList);
    }
    b_.load_field(scratch_, kRowBegin);
    b_.emit("sub", row_, row_, scratch_);
  }

  /// The number in `field`, or as many elements as the row has left.
  void count_ahead(Field field) {
    b_.load_field(count_, kRowEnd);
    b_.emit("sub", count_, count_, position_);
    b_.emit("shr", count_, count_, format_.element_shift);
    b_.load_field(scratch_, field);
    b_.emit("min", count_, count_, scratch_);
  }

  void load_next() { load_element(b_, format_.element_bytes, key_, row_, position_); }
  void note_sign() { b_.emit("or", position_, position_, 1); }

  /// Puts the key in its place. What was at `last_` is lost.
  void insert() {
    const Register hole = b_.main();  // the offset of the entry before it
    const Label place = b_.label();
    const bool level_key = format_.is_float && largest_;
    if (level_key) b_.emit("min", bar_, key_, order_.top());
    b_.emit("add", hole, last_, -kEntryBytes);
    b_.emit("brneg", hole, place);

    const Label shift = b_.here();
    b_.emit("ld32", scratch_, list_, hole, 0);
    if (!largest_) order_.level(scratch_);
    order_.better(scratch_, level_key ? bar_ : key_, scratch_);
    b_.emit("brz", scratch_, place);
    b_.emit("ld64step", entry_, list_, hole, -1);
    b_.emit("st64", entry_, list_, hole, 2);
    b_.emit("brpos", hole, shift);

    b_.bind(place);
    b_.emit("st32", key_, list_, hole, 2);
    b_.emit("st32", position_, list_, hole, 3);
    if (format_.is_float) b_.emit("andc", position_, position_, 1);
  }

  /// The first elements of a segment all go in.
  void fill() {
    count_ahead(kKept);
    b_.emit("add", count_, count_, -1);
    b_.emit("add", last_, kZero, -kEntryBytes);
    const Label next = b_.here();
    b_.emit("add", last_, last_, kEntryBytes);
    load_next();
    keys_.convert(key_, [&] { note_sign(); });
    insert();
    b_.emit("brnzdec", count_, next);
  }

  /// Nothing that is worse than all of the segment's last few elements can stay in the list.
  /// Lifting such entries to just below them keeps sorted data from going in one by one.
  void raise_bar() {
    const Register offset = b_.main();
    const Label done = b_.label();
    b_.emit("mul", scratch_, count_, kEntryBytes / 2);
    b_.emit("cmpslt", scratch_, last_, scratch_);
    b_.emit("brz", scratch_, done);

    worst_of_tail(offset);
    b_.set(scratch_, largest_ ? kLowestKey : format_.top);
    b_.emit("cmpeq", scratch_, scratch_, bar_);
    b_.emit("brnz", scratch_, done);
    b_.emit("add", bar_, bar_, largest_ ? -1 : 1);
    b_.move(offset, last_);
    const Label lift = b_.here();
    b_.emit("ld32", key_, list_, offset, 0);
    b_.emit(largest_ ? "max" : "min", key_, key_, bar_);
    b_.emit("st32step", key_, list_, offset, -2);
    b_.emit("brpos", offset, lift);
    b_.bind(done);
  }

  void worst_of_tail(Operand offset) {
    b_.emit("add", offset, count_, -1);
    b_.emit("shl", offset, offset, format_.element_shift);
    b_.emit("add", offset, offset, position_);
    b_.set(bar_, largest_ ? kHighestKey : kLowestKey);
    b_.emit("shr", scratch_, last_, 3);
    const Label next = b_.here();
    load_element(b_, format_.element_bytes, key_, row_, offset, -1);
    keys_.convert(key_);
    b_.emit(largest_ ? "min" : "max", bar_, bar_, key_);
    b_.emit("brnzdec", scratch_, next);
    order_.level(bar_);
  }

  void scan(Label done) {
    const Label enters = b_.label();
    const Label enters_negative = b_.label();
    b_.emit("add", count_, count_, -1);
    const Label changed = b_.here();
    load_bar();
    const Label next = b_.here();
    load_next();
    keys_.by_sign(key_, key_, [&](bool negative) {
      order_.better(scratch_, key_, bar_);
      b_.emit("brnz", scratch_, negative ? enters_negative : enters);
      b_.emit("brnzdec", count_, next);
      b_.emit("bri", done);
    });
    b_.bind(enters_negative);
    if (format_.is_float) note_sign();
    b_.bind(enters);
    insert();
    b_.emit("brnzdec", count_, changed);
  }

  void load_bar() {
    b_.emit("ld32", bar_, list_, last_, 0);
    if (!largest_) {
      order_.level(bar_);
    } else if (format_.is_float) {
      // The scan does not level its keys, and no later NaN may pass an earlier one.
      const Label is_number = b_.label();
      b_.emit("cmpslt", scratch_, bar_, order_.top());
      b_.emit("brnz", scratch_, is_number);
      b_.set(bar_, kHighestKey);
      b_.bind(is_number);
    }
  }

  void advance(Label segment) {
    b_.emit("add", list_, list_, last_);
    b_.emit("add", list_, list_, kEntryBytes);
    b_.load_field(scratch_, kRowEnd);
    b_.emit("cmpeq", scratch_, scratch_, position_);
    b_.emit("brz", scratch_, segment);
    b_.load_field(position_, kRowBegin);
    b_.load_field(scratch_, kRowStride);
    b_.emit("add", row_, row_, scratch_);
    b_.emit("bri", segment);
  }

  CodeletBuilder b_;
  KeyFormat format_;
  bool largest_;
  KeyMaker keys_;
  KeyOrder order_;
  Register row_ = b_.main();  ///< where column 0 would be
  Register position_ = b_.main();
  Register count_ = b_.main();
  Register list_ = b_.main();
  Register last_ = b_.main();  ///< the offset of the list's last entry
  Register key_ = b_.main();
  Register bar_ = b_.main();  ///< the key to beat
  Register scratch_ = b_.main();
  Register entry_ = b_.aux_pair();
  Register lists_end_ = b_.aux();
};

}  // namespace

Vertex insertion_vertex(Program& program, const KeyFormat& format, Order order, const Patch& patch,
                        int64_t segment, int64_t keep, const Lists& out) {
  const Codelet& codelet = program.codelets.get(
      fmt::format("select_insert_{}_{}", to_string(format.dtype), to_string(order)),
      [&] { return InsertionWriter(format, order).write(); });
  const int64_t size = format.element_bytes;
  const int64_t kept = std::min(keep, segment);
  Vertex vertex{patch.tile,
                &codelet,
                {patch.first_column * size, (patch.first_column + patch.columns) * size,
                 patch.stride * size, kept, segment - kept}};

  const int64_t segments = ceil_div(patch.columns, segment);
  const int64_t workers = program.target.workers;
  for (int64_t worker = 0; worker < workers; ++worker) {
    const int64_t first = patch.rows * segments * worker / workers;
    const int64_t row = first / segments;
    const int64_t in_row = first % segments;
    append(vertex, {out.address + (row * out.length + in_row * kept) * kEntryBytes,
                    patch.address + row * patch.stride * size,
                    (patch.first_column + in_row * segment) * size});
  }
  append(vertex, {out.address + out.rows * out.length * kEntryBytes});
  return vertex;
}

}  // namespace ipusim::selection
