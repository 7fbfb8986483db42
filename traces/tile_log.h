#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace ipusim {

/// One tile's part in the current superstep. Different tiles' logs may be written by different
/// threads at once. Its size is bounded, however long the tile loops.
class TileLog {
 public:
  static constexpr int64_t kNever = -1;

  /// The supervisor reached a StepMark, of any kind. The mark of an exchange or host step names
  /// the start of the next superstep.
  void pass_mark(uint32_t step, int64_t cycle);

  /// The tile's part in the exchange is over. A tile that takes no part leaves this out.
  void end_exchange(int64_t cycle);

  /// The tile reached the barrier, or halted.
  void arrive(int64_t cycle) { arrival_ = cycle; }

 private:
  friend class ChipRecorder;

  /// From a mark to the next. Once there are many, the passes of one step share a stretch.
  struct Stretch {
    uint32_t step = 0;
    int64_t start = 0;
    int64_t cycles = 0;
    int64_t passes = 0;
  };

  void close_stretch(int64_t cycle);
  void clear();

  std::vector<Stretch> stretches_;
  size_t open_ = 0;  ///< the stretch of the last mark
  int64_t opened_at_ = 0;
  bool folded_ = false;
  int64_t exchange_end_ = kNever;
  int64_t arrival_ = kNever;
};

}  // namespace ipusim
