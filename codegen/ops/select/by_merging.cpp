// Each tile sorts its best elements into a list, and a network merges the lists of a row.
#include <algorithm>

#include "codegen/ops/select/lists.h"
#include "codegen/ops/select/methods.h"
#include "codegen/ops/select/network.h"

namespace ipusim::selection {
namespace {

/// Entries `begin` to `end` of each list.
Lists part_of(Lists lists, int64_t begin, int64_t end) {
  lists.address = lists.address + begin * kEntryBytes;
  lists.length = std::clamp<int64_t>(end, begin, std::max(begin, lists.length)) - begin;
  return lists;
}

class Merger {
 public:
  Merger(Job& job, const std::vector<Band>& bands)
      : job_(job),
        program_(job.program),
        format_(job.problem.dtype),
        order_(job.problem.select.kind == prim::Select::Kind::Largest ? Order::Largest
                                                                      : Order::Smallest),
        keep_(job.problem.ranked()),
        block_(job.plan.block),
        label_(program_.add_label("candidates")) {
    for (const Band& band : bands) {
      for (size_t i = 0; i < band.size(); ++i) {
        const Patch& patch = band[i];
        blocks_.push_back({patch, static_cast<int64_t>(i), {patch.tile, {}, patch.rows}});
      }
    }
  }

  void run() {
    const Plan& plan = job_.plan;
    for (int64_t first = 0; first < plan.split.columns; first += plan.chunk_columns) {
      const std::vector<Lists> earlier = lists();
      take_chunk(first);
      if (plan.network_for_each_chunk) {
        run_network(plan.split.patches);
        if (first > 0) add_across_tiles(earlier);
      } else if (first > 0) {
        add_on_each_tile(earlier);
      }
    }
    if (!plan.network_for_each_chunk) run_network(plan.split.patches);
    for (Block& block : blocks_) block.best = part_of(block.best, 0, keep_ - block.number * block_);
    if (job_.problem.needs_input_order()) restore_input_order();
    unpack();
  }

 private:
  /// A tile's place in the network of its band. Blocks count as full of entries that are worse
  /// than all others, so the lengths of their lists are known here and never depend on data.
  struct Block {
    Patch patch;
    int64_t number = 0;
    Lists best;
  };

  Lists new_lists(const Lists& like, int64_t length) {
    if (length == 0) return {like.tile, {}, like.rows};
    const int64_t bytes = like.rows * length * kEntryBytes;
    return {like.tile, program_.add_variable(like.tile, bytes, label_), like.rows, length, length};
  }

  Lists add_merge(ComputeSet& set, const Merge& merge) {
    const Lists out = new_lists(merge.left, merge.result_length());
    if (out.length > 0) set.vertices.push_back(merge_vertex(program_, format_, order_, merge, out));
    return out;
  }

  static Merge whole_lists(const Lists& left, const Lists& right, int64_t keep) {
    return {left, right, std::max(left.length, right.length), 0, keep};
  }

  std::vector<Lists> lists() const {
    std::vector<Lists> all;
    for (const Block& block : blocks_) all.push_back(block.best);
    return all;
  }

  /// Starts each tile's list afresh, with the best of the next columns of its patch.
  void take_chunk(int64_t first) {
    std::vector<Block*> takers;
    std::vector<Patch> chunks;
    for (Block& block : blocks_) {
      block.best = new_lists(block.best, 0);
      Patch chunk = block.patch;
      chunk.columns = std::min(job_.plan.chunk_columns, chunk.columns - first);
      if (chunk.columns <= 0) continue;
      chunk.first_column += first;
      chunk.address = chunk.address + first * format_.element_bytes;
      takers.push_back(&block);
      chunks.push_back(chunk);
    }
    job_.fetch(chunks);
    const std::vector<Lists> best = best_of(chunks);
    for (size_t i = 0; i < takers.size(); ++i) takers[i]->best = best[i];
  }

  void add_on_each_tile(const std::vector<Lists>& earlier) {
    ComputeSet set;
    for (size_t i = 0; i < blocks_.size(); ++i) {
      Lists& best = blocks_[i].best;
      best = best.length == 0 ? earlier[i] : add_merge(set, whole_lists(earlier[i], best, keep_));
    }
    program_.add("merge", std::move(set));
  }

  /// The earlier lists and the present ones are each a sorted run of blocks.
  void add_across_tiles(const std::vector<Lists>& earlier) {
    const int64_t run = network_run(result_blocks());
    Exchange exchange;
    ComputeSet set;
    for (size_t i = 0; i < blocks_.size(); ++i) {
      Block& block = blocks_[i];
      if (block.number >= run) continue;
      const Lists& mirrored = earlier[i - block.number + (run - 1 - block.number)];
      block.best = share_out(block.best, mirrored, true, exchange, set);
    }
    program_.add("exchange", std::move(exchange));
    program_.add("merge", std::move(set));
    for_each_sorting_step(run, run, run, [&](const NetworkStep& step) { meet(step); });
  }

  std::vector<Lists> best_of(const std::vector<Patch>& patches) {
    const int64_t segment = job_.plan.segment;
    std::vector<Lists> lists;
    ComputeSet set;
    for (const Patch& patch : patches) {
      lists.push_back(
          new_lists({patch.tile, {}, patch.rows}, length_after(patch.columns, segment, keep_)));
      set.vertices.push_back(
          insertion_vertex(program_, format_, order_, patch, segment, keep_, lists.back()));
    }
    program_.add("insert", std::move(set));
    merge_runs(lists, std::min(segment, keep_));
    return lists;
  }

  /// Merges the sorted runs within each list until it is one.
  void merge_runs(std::vector<Lists>& all, int64_t run) {
    for (;; run = std::min(2 * run, keep_)) {
      ComputeSet set;
      for (Lists& lists : all) {
        if (lists.length <= run) continue;
        lists = add_merge(set, {lists, part_of(lists, run, lists.length), run, 0, keep_});
      }
      if (set.vertices.empty()) return;
      program_.add("merge", std::move(set));
    }
  }

  int64_t result_blocks() const { return ceil_div(keep_, block_); }

  void run_network(int64_t count) {
    for_each_network_step(count, result_blocks(), [&](const NetworkStep& step) { meet(step); });
  }

  void meet(const NetworkStep& step) {
    const std::vector<Lists> before = lists();
    Exchange exchange;
    ComputeSet set;
    for (size_t i = 0; i < blocks_.size(); ++i) {
      Block& block = blocks_[i];
      const int64_t other = step.partner(block.number);
      if (!step.needs(block.number)) {
        block.best = new_lists(block.best, 0);
      } else if (other < job_.plan.split.patches) {
        block.best = share_out(block.best, before[i - block.number + other], block.number < other,
                               exchange, set);
      }
    }
    program_.add("exchange", std::move(exchange));
    program_.add("merge", std::move(set));
  }

  /// What a tile has after another has sent it lists: a block of the better entries, or the rest.
  Lists share_out(const Lists& own, const Lists& sent, bool takes_better, Exchange& exchange,
                  ComputeSet& set) {
    const int64_t total = own.length + sent.length;
    if (!takes_better && total <= block_) return new_lists(own, 0);
    if (sent.length == 0) return own;

    const Lists copy = new_lists(own, sent.length);
    const int64_t words = sent.rows * sent.length * kEntryBytes / 4;
    exchange.messages.push_back(
        {add_runs(exchange, sent), {exchange.add_run(copy.address, words)}});
    if (own.length == 0) return copy;

    Merge merge = whole_lists(own, copy, takes_better ? block_ : total);
    merge.skip = takes_better ? 0 : block_;
    merge.left_is_earlier = result_blocks() == 1;
    return add_merge(set, merge);
  }

  static Exchange::End add_runs(Exchange& exchange, const Lists& lists) {
    const int64_t words = lists.length * kEntryBytes / 4;
    if (lists.stride == lists.length) return exchange.add_run(lists.address, lists.rows * words);
    const Exchange::End end{static_cast<uint32_t>(exchange.runs.size()),
                            static_cast<uint32_t>(lists.rows)};
    for (int64_t row = 0; row < lists.rows; ++row) {
      exchange.add_run(lists.address + row * lists.stride * kEntryBytes, words);
    }
    return end;
  }

  void restore_input_order() {
    order_ = Order::ByIndex;
    std::vector<Lists> all = lists();
    merge_runs(all, 1);
    for (size_t i = 0; i < blocks_.size(); ++i) blocks_[i].best = all[i];
    run_network(result_blocks());
  }

  void unpack() {
    const bool median = job_.problem.is_median();
    ComputeSet set;
    for (const Block& block : blocks_) {
      if (block.best.length == 0) continue;
      Patch where = block.patch;
      where.first_column = block.number * block_;
      where.columns = median ? 1 : block.best.length;
      const auto vertex = median ? unpack_median_vertex : unpack_vertex;
      set.vertices.push_back(vertex(program_, format_, block.best, job_.add_result(where)));
    }
    program_.add("unpack", std::move(set));
  }

  Job& job_;
  Program& program_;
  KeyFormat format_;
  Order order_;
  int64_t keep_;
  int64_t block_;
  int32_t label_;
  std::vector<Block> blocks_;  ///< band after band
};

}  // namespace

void select_by_merging(Job& job, const std::vector<Band>& bands) { Merger(job, bands).run(); }

}  // namespace ipusim::selection
