#include "sim/core/fast/amp_routine.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <map>
#include <mutex>
#include <utility>

#include "isa/machine/context.h"
#include "sim/core/fast/amp_plan.h"

namespace ipusim {
namespace {

/// Workers launch with the same few strides and counts again and again. Thread-safe.
class PlanCache {
 public:
  const std::optional<AmpPlan>& find(const PipelineCode& code, uint32_t strides, uint32_t passes) {
    const Key key = {strides, passes};
    std::atomic<const Entry*>& recent = recent_[passes % recent_.size()];
    const Entry* entry = recent.load(std::memory_order_acquire);
    if (entry != nullptr && entry->first == key) return entry->second;

    const std::scoped_lock lock(mutex_);
    auto found = plans_.find(key);
    if (found == plans_.end()) {
      if (plans_.size() == kMostPlans) return none_;
      found = plans_.emplace(key, plan_amp_pipeline(code, strides, passes)).first;
    }
    recent.store(&*found, std::memory_order_release);
    return found->second;
  }

 private:
  static constexpr size_t kMostPlans = 4096;
  using Key = std::pair<uint32_t, uint32_t>;
  using Plans = std::map<Key, std::optional<AmpPlan>>;
  using Entry = Plans::value_type;

  std::array<std::atomic<const Entry*>, 64> recent_{};
  std::mutex mutex_;
  Plans plans_;
  const std::optional<AmpPlan> none_;
};

using Bases = std::array<uint32_t, AmpPlan::kMemoryBases>;

bool use_different_banks(const TileMemory& memory, const AddressRange& a, const AddressRange& b) {
  const auto pair = [&](int64_t address) {
    return memory.bank(static_cast<uint32_t>(address)) / 2;
  };
  return pair(a.highest) < pair(b.lowest) || pair(b.highest) < pair(a.lowest);
}

/// Whether, from these addresses, nothing can fault and no load can see one of the stores.
bool is_safe(const AmpPlan& plan, const Bases& bases, const TileMemory& memory) {
  constexpr int kStores = AmpPlan::kStoreBase;
  std::array<AddressRange, AmpPlan::kMemoryBases> ranges;
  for (const auto& [range, base, safe_lead] : plan.reaches) {
    ranges[base] = {bases[base] + range.lowest, bases[base] + range.highest};
    if (!ranges[base].is_allowed(memory, kPaceWordBytes, base == kStores)) return false;
  }
  for (const auto& [range, base, safe_lead] : plan.reaches) {
    const int64_t lead = int64_t{bases[base]} - bases[kStores];
    if (lead < safe_lead && !ranges[base].is_apart_from(ranges[kStores])) return false;
  }
  for (const auto& [a, b, always_alternate, never_alternate] : plan.meetings) {
    const bool bases_alternate = ((bases[a] ^ bases[b]) & TileMemory::kBankWidth) != 0;
    const bool alternate = bases_alternate ? never_alternate : always_alternate;
    if (alternate && std::min(ranges[a].lowest, ranges[b].lowest) >= memory.interleaved_base())
      continue;
    if (!use_different_banks(memory, ranges[a], ranges[b])) return false;
  }
  return true;
}

/// Turns a plan's places into host memory.
class Workspace {
 public:
  Workspace(const Context& context, const AmpPlan& plan, const Bases& bases) {
    // Relative to the lowest access, which is within the tile's memory when the base may not be.
    for (const auto& [range, base, safe_lead] : plan.reaches) {
      origins_[base] = {context.memory.host(static_cast<uint32_t>(bases[base] + range.lowest)),
                        range.lowest};
    }
    origins_[AmpPlan::kScratchBase] = {scratch_.data(), 0};
    for (int reg = 0; reg < kGeneralAuxRegisters; reg += 2) {
      const auto pair = context.a.get<uint64_t>(reg);
      std::memcpy(&scratch_[reg * sizeof(uint32_t)], &pair, sizeof pair);
    }
    std::memset(&scratch_[AmpPlan::kRegisterBytes], 0, AmpPlan::kZeroBytes);
  }

  std::byte* at(AmpPlan::Place place) const {
    const Origin& origin = origins_[place.base];
    return origin.host + (place.offset - origin.offset);
  }

  void copy(std::span<const AmpPlan::Copy> copies) const {
    for (const auto& [from, to, is_pair] : copies) {
      if (is_pair) {
        std::memcpy(at(to), at(from), sizeof(uint64_t));
      } else {
        std::memcpy(at(to), at(from), sizeof(uint32_t));
      }
    }
  }

 private:
  struct Origin {
    std::byte* host;
    int64_t offset;
  };

  std::array<Origin, AmpPlan::kMemoryBases + 1> origins_;
  alignas(32) std::array<std::byte, AmpPlan::kScratchBytes> scratch_;
};

class AmpRoutine final : public LoopRoutine {
 public:
  AmpRoutine(PipelineCode code, AmpRoundsRoutine rounds)
      : code_(std::move(code)), rounds_(rounds) {}

  bool run(Context& context, uint32_t passes) const override {
    if (code_.form == AmpForm::F16HihoV4 && (context.fp.control & kFpStochasticRounding) != 0) {
      return false;
    }
    const std::optional<AmpPlan>& plan = plans_.find(code_, context.m.get(code_.strides), passes);
    const Bases bases = read_bases(context);
    if (!plan || !is_safe(*plan, bases, context.memory)) return false;

    Workspace space(context, *plan, bases);
    space.copy(plan->gathers);
    run_rounds(context, *plan, space);
    space.copy(plan->scatters);
    for (int pair = 0; pair < std::ssize(plan->final_pairs); ++pair) {
      uint64_t value = 0;
      std::memcpy(&value, space.at(plan->final_pairs[pair]), sizeof value);
      context.a.set(2 * pair, value);
    }
    const auto moved = [&](int pointer) { return bases[pointer] + plan->travel[pointer]; };
    context.m.set(code_.pointers, pack_pointers(moved(0), moved(1), moved(2)));
    return true;
  }

 private:
  Bases read_bases(const Context& context) const {
    const auto packed = context.m.get<uint64_t>(code_.pointers);
    Bases bases = {packed_pointer(packed, 0), packed_pointer(packed, 1), packed_pointer(packed, 2)};
    for (size_t i = 0; i < code_.fixed_bases.size(); ++i) {
      const auto [base, delta] = code_.fixed_bases[i];
      bases[kPacePointers + i] = context.m.get(base) + context.m.get(delta);
    }
    return bases;
  }

  void run_rounds(Context& context, const AmpPlan& plan, const Workspace& space) const {
    std::array<AmpRounds, AmpPlan::kMaxSpans> spans;
    size_t used = 0;
    for (const auto& [first, steps, count] : plan.spans) {
      spans[used++] = {space.at(first[0]),
                       space.at(first[1]),
                       space.at(first[2]),
                       steps[0],
                       steps[1],
                       steps[2],
                       count};
    }
    rounds_(context, std::span(spans).first(used));
  }

  PipelineCode code_;
  AmpRoundsRoutine rounds_;
  mutable PlanCache plans_;
};

}  // namespace

std::unique_ptr<LoopRoutine> make_amp_routine(PipelineCode code, VectorLevel level) {
  const AmpRoundsRoutine rounds = amp_rounds_routine(code.form, level);
  if (rounds == nullptr) return nullptr;
  return std::make_unique<AmpRoutine>(std::move(code), rounds);
}

}  // namespace ipusim
