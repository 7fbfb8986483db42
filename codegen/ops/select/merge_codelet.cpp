// Merges pairs of sorted runs. Workers share the results evenly: one that starts in the middle of
// a merge finds its place in both runs by bisection.
#include <fmt/core.h>

#include "codegen/ops/select/lists.h"
#include "codegen/ops/select/worker_fields.h"

namespace ipusim::selection {
namespace {

// All sizes are in bytes.
enum SideField { kAddress, kLength, kStride, kSideFields };
enum Field { kLeft = 0, kRight = kSideFields, kRun = 2 * kSideFields, kSkip, kKeep, kSharedFields };
enum OwnField { kOut, kRow, kPosition, kFirst, kOwnFields };

/// Walks up to `end`: `offset` is negative until it is there.
struct Cursor {
  Register end;
  Register offset;
};

class MergeWriter {
 public:
  MergeWriter(const KeyFormat& format, Order order, bool compares_tags)
      : order_(b_, format, order), compares_tags_(compares_tags) {}

  Codelet write() {
    start();
    const Register scratch = b_.main();
    const Label more = b_.label();
    const Label pair = b_.here();
    b_.emit("atom", scratch, out_limit_);
    b_.emit("sub", scratch, scratch, out_.end);
    b_.emit("brnz", scratch, more);
    b_.exit();

    b_.bind(more);
    b_.load_field(left_key_, kRun);
    find_run(left_, kLeft, scratch);
    find_run(right_, kRight, scratch);
    seek(scratch);
    find_output(scratch);
    merge(scratch);
    advance(pair, scratch);
    return b_.finish();
  }

 private:
  void start() {
    const WorkerFields own(b_, kSharedFields, kOwnFields);
    own.load(out_.end, kOut);
    own.load(row_, kRow);
    own.load(position_, kPosition);
    own.load(first_, kFirst);
    own.load(out_limit_, kOwnFields + kOut);
  }

  /// Expects the length of a whole run in `left_key_`.
  void find_run(const Cursor& run, int side, Operand scratch) {
    b_.load_field(run.offset, side + kLength);
    b_.emit("sub", run.offset, run.offset, position_);
    b_.emit("min", run.offset, run.offset, left_key_);
    if (side == kRight) b_.emit("max", run.offset, run.offset, 0);
    b_.load_field(run.end, side + kAddress);
    b_.load_field(scratch, side + kStride);
    b_.emit("mul", scratch, scratch, row_);
    b_.emit("add", run.end, run.end, scratch);
    b_.emit("add", run.end, run.end, position_);
    b_.emit("add", run.end, run.end, run.offset);
    b_.emit("sub", run.offset, kZero, run.offset);
  }

  void right_wins(Operand flag) {
    if (!compares_tags_) return order_.better(flag, right_key_, left_key_);
    const Label differ = b_.label();
    const Label decided = b_.label();
    b_.emit("cmpeq", flag, left_key_, right_key_);
    b_.emit("brz", flag, differ);
    b_.emit("ld32", flag, left_.end, left_.offset, 1);
    b_.emit("ld32", right_key_, right_.end, right_.offset, 1);
    b_.emit("cmpult", flag, right_key_, flag);
    b_.move(right_key_, left_key_);
    b_.emit("bri", decided);
    b_.bind(differ);
    order_.better(flag, right_key_, left_key_);
    b_.bind(decided);
  }

  void load_keys() {
    order_.load(left_key_, left_.end, left_.offset);
    order_.load(right_key_, right_.end, right_.offset);
  }

  /// Moves both cursors past the first `first_` bytes of the merge.
  void seek(Operand scratch) {
    const Operand undecided = out_.offset;
    const Operand first = left_key_;
    const Label done = b_.label();
    b_.emit("atom", first, first_);
    b_.emit("brz", first, done);
    // Start with as many from the right as there can be.
    b_.emit("add", scratch, first, right_.offset);
    b_.emit("max", scratch, scratch, 0);
    b_.emit("add", left_.offset, left_.offset, scratch);
    b_.emit("sub", first, first, scratch);
    b_.emit("add", right_.offset, right_.offset, first);
    b_.emit("sub", undecided, kZero, left_.offset);
    b_.emit("min", undecided, undecided, first);
    b_.emit("shr", undecided, undecided, 3);
    b_.emit("brz", undecided, done);
    b_.emit("add", left_.offset, left_.offset, -kEntryBytes);
    bisect(undecided, scratch);
    b_.emit("add", left_.offset, left_.offset, kEntryBytes);
    b_.bind(done);
  }

  /// Trades half of the undecided entries from the right for as many from the left, and takes
  /// that back if the best one dropped beats the worst one taken.
  void bisect(Operand undecided, Operand scratch) {
    const auto trade = [&](const char* on_left, const char* on_right) {
      b_.emit("add", scratch, undecided, 1);
      b_.emit("andc", scratch, scratch, 1);
      b_.emit("shl", scratch, scratch, 2);
      b_.emit(on_left, left_.offset, left_.offset, scratch);
      b_.emit(on_right, right_.offset, right_.offset, scratch);
    };
    const Label stands = b_.label();
    const Label next = b_.here();
    trade("add", "sub");
    load_keys();
    right_wins(scratch);
    b_.emit("brz", scratch, stands);
    trade("sub", "add");
    b_.bind(stands);
    b_.emit("shr", undecided, undecided, 1);
    b_.emit("brnz", undecided, next);
  }

  /// The output ends at `keep`, with the runs, or with the worker's share.
  void find_output(Operand scratch) {
    b_.emit("atom", out_.offset, first_);
    b_.load_field(scratch, kKeep);
    b_.emit("sub", out_.offset, out_.offset, scratch);
    b_.emit("add", scratch, left_.offset, right_.offset);
    b_.emit("max", out_.offset, out_.offset, scratch);
    b_.emit("atom", scratch, out_limit_);
    b_.emit("sub", scratch, out_.end, scratch);
    b_.emit("max", out_.offset, out_.offset, scratch);
    b_.emit("sub", out_.end, out_.end, out_.offset);
  }

  void copy_entry(const Cursor& from) {
    b_.emit("ld64step", entry_, from.end, from.offset, 1);
    b_.emit("st64step", entry_, out_.end, out_.offset, 1);
  }

  void merge(Operand flag) {
    const Label take_right = b_.label();
    const Label only_left = b_.label();
    const Label only_right = b_.label();
    const Label done = b_.label();
    const auto take = [&](const Cursor& from, Operand key, Label if_exhausted) {
      copy_entry(from);
      b_.emit("brz", out_.offset, done);
      b_.emit("brz", from.offset, if_exhausted);
      order_.load(key, from.end, from.offset);
      right_wins(flag);
    };
    b_.emit("brz", left_.offset, only_right);
    b_.emit("brz", right_.offset, only_left);
    load_keys();
    right_wins(flag);
    b_.emit("brnz", flag, take_right);

    const Label take_left = b_.here();
    take(left_, left_key_, only_right);
    b_.emit("brz", flag, take_left);
    b_.bind(take_right);
    take(right_, right_key_, only_left);
    b_.emit("brnz", flag, take_right);
    b_.emit("bri", take_left);

    b_.bind(only_left);
    b_.move(right_.end, left_.end);
    b_.move(right_.offset, left_.offset);
    b_.bind(only_right);
    copy_entry(right_);
    b_.emit("brnz", out_.offset, only_right);
    b_.bind(done);
  }

  void advance(Label pair, Operand scratch) {
    b_.load_field(first_, kSkip);
    b_.load_field(scratch, kRun);
    b_.emit("add", position_, position_, scratch);
    b_.emit("add", position_, position_, scratch);
    b_.load_field(scratch, kLeft + int{kLength});
    b_.emit("cmpslt", scratch, position_, scratch);
    b_.emit("brnz", scratch, pair);
    b_.move(position_, kZero);
    b_.emit("add", row_, row_, 1);
    b_.emit("bri", pair);
  }

  CodeletBuilder b_;
  KeyOrder order_;
  bool compares_tags_;
  Cursor left_{b_.main(), b_.main()};
  Cursor right_{b_.main(), b_.main()};
  Cursor out_{b_.main(), b_.main()};
  Register left_key_ = b_.main();
  Register right_key_ = b_.main();
  Register row_ = b_.main();
  Register position_ = b_.main();  ///< of the runs in their lists
  Register entry_ = b_.aux_pair();
  Register first_ = b_.aux();  ///< how much of this merge is not for this worker to write
  Register out_limit_ = b_.aux();
};

}  // namespace

Vertex merge_vertex(Program& program, const KeyFormat& format, Order order, const Merge& merge,
                    const Lists& out) {
  const bool compares_tags = !merge.left_is_earlier && order != Order::ByIndex;
  const Codelet& codelet =
      program.codelets.get(fmt::format("select_merge_{}_{}{}", to_string(format.dtype),
                                       to_string(order), compares_tags ? "_with_tags" : ""),
                           [&] { return MergeWriter(format, order, compares_tags).write(); });
  Vertex vertex{out.tile, &codelet, {}};
  for (const Lists& side : {merge.left, merge.right}) {
    append(vertex, {side.address, side.length * kEntryBytes, side.stride * kEntryBytes});
  }
  append(vertex, {merge.run * kEntryBytes, merge.skip * kEntryBytes, merge.keep * kEntryBytes});

  const int64_t per_pair = std::min(merge.keep, 2 * merge.run);
  const int64_t total = out.rows * out.length;
  const int64_t workers = program.target.workers;
  for (int64_t worker = 0; worker < workers; ++worker) {
    int64_t begin = total * worker / workers;
    if (per_pair <= kLongestUncutMerge) begin -= begin % out.length % per_pair;
    const int64_t in_row = begin % out.length;
    append(vertex, {out.address + begin * kEntryBytes, begin / out.length,
                    in_row / per_pair * 2 * merge.run * kEntryBytes,
                    (merge.skip + in_row % per_pair) * kEntryBytes});
  }
  append(vertex, {out.address + total * kEntryBytes});
  return vertex;
}

}  // namespace ipusim::selection
