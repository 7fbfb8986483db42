// The routine works in whole rounds, from phase 0, straight from and to memory. The few bundles
// before the first round and after the last run as ordinary ops.
//
// Bundles are numbered in the order that they issue, from the start of the first pass.
#include "sim/core/fast/amp_loop.h"

#include <algorithm>
#include <array>
#include <optional>
#include <vector>

#include "isa/machine/context.h"
#include "isa/machine/packed_pointers.h"
#include "sim/core/fast/address_range.h"
#include "sim/core/fast/amp_pattern.h"

namespace ipusim {
namespace {

constexpr int kStorePointer = AmpPattern::kStorePointer;

/// Where a loop's three pointers go, from the registers at its start.
template <int Phases>
class PointerWalk {
 public:
  PointerWalk(const AmpPattern& pattern, const Context& context) {
    const auto packed = context.m.get<uint64_t>(pattern.pointers);
    const uint32_t strides = context.m.get(pattern.strides);
    const std::array<int32_t, 5> by_selector = {
        pace_stride(strides, 0, 0), pace_stride(strides, 1, 0), pace_stride(strides, 2, 0),
        pace_stride(strides, 3, 0), 0};
#pragma GCC unroll 3
    for (int pointer = 0; pointer < kPacePointers; ++pointer) {
      auto address = static_cast<int32_t>(packed_pointer(packed, pointer));
#pragma GCC unroll 8
      for (int i = 0; i < Phases; ++i) {
        first_pass_[pointer][i] = address;
        address += by_selector[pattern.bundles[i].selectors[pointer]];
      }
      steps_[pointer] = address - first_pass_[pointer][0];
    }
  }

  int64_t step(int pointer) const { return steps_[pointer]; }

  int64_t at(int pointer, uint32_t bundle) const {
    return first_pass_[pointer][bundle % Phases] + step(pointer) * (bundle / Phases);
  }

  AddressRange range(int pointer, uint32_t passes) const {
    int32_t lowest = first_pass_[pointer][0];
    int32_t highest = lowest;
#pragma GCC unroll 8
    for (const int32_t address : first_pass_[pointer]) {
      lowest = std::min(lowest, address);
      highest = std::max(highest, address);
    }
    return AddressRange{lowest, highest}.swept(step(pointer), passes);
  }

  /// Whether two pointers always differ in the bit that picks a bank of an interleaved pair.
  bool alternate(int first, int second) const {
    int32_t differing = ~(steps_[first] ^ steps_[second]);
#pragma GCC unroll 8
    for (int i = 0; i < Phases; ++i) differing &= first_pass_[first][i] ^ first_pass_[second][i];
    return (differing & TileMemory::kBankWidth) != 0;
  }

 private:
  std::array<std::array<int32_t, Phases>, kPacePointers> first_pass_;
  std::array<int32_t, kPacePointers> steps_;
};

using Ranges = std::array<AddressRange, kPacePointers>;

bool use_different_banks(const TileMemory& memory, const AddressRange& a, const AddressRange& b) {
  const auto pair = [&](int64_t address) {
    return memory.bank(static_cast<uint32_t>(address)) / 2;
  };
  return pair(a.highest) < pair(b.lowest) || pair(b.highest) < pair(a.lowest);
}

template <int Phases>
class AmpLoop final : public LoopRoutine {
 public:
  AmpLoop(const AmpPattern& pattern, std::span<const Issue> body, VectorLevel level)
      : pattern_(pattern), rounds_(amp_rounds_routine(pattern.form, level)) {
    const auto append = [&](std::vector<Op>& ops, uint32_t bundle) {
      for (const Op& op : plain_ops(body[bundle % Phases], level)) ops.push_back(op);
    };
    for (uint32_t i = 0; i < pattern.lead_in; ++i) append(lead_in_, i);
    for (uint32_t i = 0; i < pattern.lead_out; ++i) append(lead_out_, pattern.lead_in + i);
  }

  bool run(Context& context, uint32_t passes) const override {
    const uint32_t outer_passes = (pattern_.lead_in + pattern_.lead_out) / Phases;
    const bool rounds_stochastically =
        pattern_.form == AmpForm::F16HihoV4 && (context.fp.control & kFpStochasticRounding) != 0;
    if (passes <= outer_passes || rounds_stochastically) return false;

    const Walk walk(pattern_, context);
    const Ranges ranges = {walk.range(0, passes), walk.range(1, passes), walk.range(2, passes)};
    if (!cannot_fault(context.memory, walk, ranges)) return false;
    const auto inputs = locate(pattern_.inputs, walk, ranges);
    const auto partials = locate(pattern_.partials, walk, ranges);
    const auto results = start_if_contiguous(pattern_.results, walk);
    if (!inputs || !partials || !results) return false;

    for (const Op& op : lead_in_) op.run(context, op.operands);
    store_pending_results(context, walk);
    const TileMemory& memory = context.memory;
    const uint32_t count = passes - outer_passes;
    rounds_(context, {memory.host(*inputs), memory.host(*partials), memory.host(*results),
                      walk.step(pattern_.inputs.pointer), walk.step(pattern_.partials.pointer),
                      walk.step(kStorePointer), count});
    restore_registers(context, walk, count);
    for (const Op& op : lead_out_) op.run(context, op.operands);
    return true;
  }

 private:
  using Walk = PointerWalk<Phases>;

  static bool cannot_fault(const TileMemory& memory, const Walk& walk, const Ranges& ranges) {
    const auto allowed = [&](int pointer) {
      return ranges[pointer].is_allowed(memory, kPaceWordBytes, pointer == kStorePointer);
    };
    const auto never_clash = [&](int a, int b) {
      const bool interleaved =
          std::min(ranges[a].lowest, ranges[b].lowest) >= memory.interleaved_base();
      return (interleaved && walk.alternate(a, b)) ||
             use_different_banks(memory, ranges[a], ranges[b]);
    };
    return allowed(0) && allowed(1) && allowed(2) && never_clash(0, 1) && never_clash(0, 2) &&
           never_clash(1, 2);
  }

  /// The address of the first round's values, if they lie one after another.
  [[gnu::always_inline]] static std::optional<uint32_t> start_if_contiguous(
      const AmpPattern::Stream& stream, const Walk& walk) {
    const auto address = [&](int phase) {
      return walk.at(stream.pointer, stream.bundles[phase]) + stream.offsets[phase];
    };
    const int64_t start = address(0);
    int64_t gaps = 0;
#pragma GCC unroll 8
    for (int phase = 1; phase < Phases; ++phase) {
      gaps |= address(phase) - (start + int64_t{phase} * stream.bytes);
    }
    if (gaps != 0) return std::nullopt;
    return static_cast<uint32_t>(start);
  }

  /// The same for operands, if also no result can land on them before their round has used them.
  [[gnu::always_inline]] std::optional<uint32_t> locate(const AmpPattern::Stream& stream,
                                                        const Walk& walk,
                                                        const Ranges& ranges) const {
    const std::optional<uint32_t> start = start_if_contiguous(stream, walk);
    if (!start || ranges[stream.pointer].is_apart_from(ranges[kStorePointer])) return start;
    const int64_t step = walk.step(stream.pointer);
    const int64_t ahead = *start - walk.at(kStorePointer, pattern_.results.bundles[0]);
    const bool stores_trail = (step >= 0 ? ahead : -ahead) >= Phases * kPaceWordBytes;
    return step == walk.step(kStorePointer) && stores_trail ? start : std::nullopt;
  }

  /// Results of the lead-in that the first round's bundles would have stored.
  void store_pending_results(Context& context, const Walk& walk) const {
    for (uint32_t bundle = pattern_.lead_in; bundle < pattern_.results.bundles[0]; ++bundle) {
      const auto value = context.a.get<uint64_t>(pattern_.bundles[bundle % Phases].stored);
      const auto address = static_cast<uint32_t>(walk.at(kStorePointer, bundle));
      std::memcpy(context.memory.host(address), &value, sizeof value);
    }
  }

  /// Every value that the last round left in a register is also in memory.
  void restore_registers(Context& context, const Walk& walk, uint32_t rounds) const {
    for (const AmpPattern::Leftover& leftover : pattern_.leftovers) {
      const int64_t address = walk.at(leftover.pointer, leftover.bundle + (rounds - 1) * Phases);
      uint64_t value = 0;
      std::memcpy(&value, context.memory.host(static_cast<uint32_t>(address)), sizeof value);
      context.a.set(leftover.pair, value);
    }
    const auto pointer = [&](int index) {
      return static_cast<uint32_t>(walk.at(index, pattern_.lead_in + rounds * Phases));
    };
    context.m.set(pattern_.pointers, pack_pointers(pointer(0), pointer(1), pointer(2)));
  }

  AmpPattern pattern_;
  AmpRoundsRoutine rounds_;
  std::vector<Op> lead_in_;
  std::vector<Op> lead_out_;
};

}  // namespace

std::unique_ptr<LoopRoutine> match_amp_loop(std::span<const Issue> body, VectorLevel level) {
  const std::optional<AmpPattern> pattern = find_amp_pattern(body);
  if (!pattern || amp_rounds_routine(pattern->form, level) == nullptr) return nullptr;
  if (body.size() == 4) return std::make_unique<AmpLoop<4>>(*pattern, body, level);
  return std::make_unique<AmpLoop<8>>(*pattern, body, level);
}

}  // namespace ipusim
