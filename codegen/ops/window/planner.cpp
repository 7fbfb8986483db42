// Tries every distinct block size along each axis, and gives the planes the tiles that remain.
#include "codegen/ops/window/planner.h"

#include <algorithm>

#include "codegen/layout/move_cost.h"
#include "support/arithmetic.h"

namespace ipusim::window {
namespace {

class Planner {
 public:
  Planner(const Target& target, const Problem& problem, std::span<const Lie> lies)
      : target_(target), problem_(problem), lies_(lies.begin(), lies.end()) {}

  Plan run() {
    const int64_t lanes = problem_.kernel.lanes();
    for (int64_t grain = kChannelBlock; grain >= lanes; grain /= 2) {
      if (grain > lanes && problem_.channels % grain != 0) continue;
      widest_grain_ = std::max(widest_grain_, grain);
      trial_ = {grain, problem_.output};
      for (Lie& lie : lies_) {
        if (lie.is_free) lie = lie_in_grains();
      }
      try_axis(0, target_.tiles);
    }
    return best_;
  }

 private:
  Lie lie_in_grains() const {
    const Piece chunk =
        std::ranges::max(free_chunks(target_, problem_, trial_.grain), {}, &Piece::elements);
    return free_lie(chunk, element_count(problem_.input));
  }

  void try_axis(size_t axis, int64_t tiles) {
    if (axis == problem_.axes()) {
      trial_.block[0] = ceil_div(ceil_div(problem_.output[0], trial_.grain), tiles) * trial_.grain;
      return consider();
    }
    const int64_t size = problem_.output[axis + 1];
    for (int64_t parts = 1; parts <= std::min(size, tiles); ++parts) {
      if (ceil_div(size, ceil_div(size, parts)) != parts) continue;
      trial_.block[axis + 1] = ceil_div(size, parts);
      try_axis(axis + 1, tiles / parts);
    }
  }

  /// The op that follows must unpack a grain that is narrower than its own.
  void consider() {
    const int64_t afterwards =
        trial_.grain == widest_grain_
            ? 0
            : estimate_copy(element_count(trial_.block), device_size_of(problem_.kernel.output),
                            trial_.grain, false);
    const Region outputs = whole(trial_.block);
    trial_.cycles = fetch_cycles(outputs);
    if (trial_.cycles + afterwards >= least_weight_) return;
    for (const Pass& pass : passes_of(problem_, outputs, trial_.grain)) {
      trial_.cycles += estimate_cycles(target_, problem_.kernel, pass.items, std::ssize(pass.taps));
    }
    if (trial_.cycles + afterwards >= least_weight_) return;
    least_weight_ = trial_.cycles + afterwards;
    best_ = trial_;
  }

  int64_t fetch_cycles(const Region& outputs) const {
    const int64_t size = device_size_of(problem_.kernel.input);
    const Region reach = reach_of(problem_, outputs);
    const Region all = reach_of(problem_, whole(problem_.output));
    Region stored = reach;
    int64_t blocks = ceil_div(problem_.output[0], trial_.block[0]);
    int64_t unpadded = reach[0].count;
    for (size_t dim = 1; dim < reach.size(); ++dim) {
      blocks *= ceil_div(problem_.output[dim], trial_.block[dim]);
      stored[dim].count = std::min(reach[dim].count, problem_.input[dim]);
      const int64_t padding = std::max<int64_t>(
          {0, -all[dim].first, all[dim].first + all[dim].count - problem_.input[dim]});
      unpadded *= std::clamp<int64_t>(reach[dim].count - padding, 0, problem_.input[dim]);
    }
    const Piece wanted = blocked(stored, trial_.grain);
    const int64_t padding = blocked(reach, trial_.grain).elements() - unpadded;
    MoveCost fetch;
    for (const Lie& lie : lies_) {
      fetch = fetch + estimate_move(target_, lie, {&wanted, 1}, blocks, size);
      fetch.unpack += estimate_copy(padding, size, trial_.grain, false);
    }
    return fetch.exchange_cycles(target_) + fetch.copy_cycles();
  }

  const Target& target_;
  const Problem& problem_;
  std::vector<Lie> lies_;
  int64_t widest_grain_ = 0;
  Plan trial_;
  Plan best_;
  int64_t least_weight_ = INT64_MAX;
};

}  // namespace

std::vector<Piece> free_chunks(const Target& target, const Problem& problem, int64_t grain) {
  constexpr int64_t kSmallestChunk = 256;
  const int64_t planes = problem.input[0];
  const Piece all = blocked(whole(problem.input), planes % grain == 0 ? grain : planes);
  return split(all, std::min<int64_t>(ceil_div(all.elements(), kSmallestChunk), target.tiles));
}

Plan plan_windows(const Target& target, const Problem& problem, std::span<const Lie> lies) {
  return Planner(target, problem, lies).run();
}

}  // namespace ipusim::window
