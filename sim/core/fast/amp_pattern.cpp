#include "sim/core/fast/amp_pattern.h"

#include <algorithm>
#include <set>
#include <utility>

namespace ipusim {
namespace {

// Operands of AMP instructions, and of the two `pace` instructions that load and store.
enum AmpOperand : uint8_t { kResult, kInput, kPartials, kPhase };
enum PaceOperand : uint8_t { kLoaded, kStored, kPointers, kStrides, kSelect };

constexpr int kNone = -1;

bool loads_two(const Issue& issue) { return issue.main.row->mnemonic == "ld2xst64pace"; }

/// The pointer through which the bundle loads a register.
int loading_pointer(const Issue& issue, int reg) {
  if ((aux_writes(issue.main) >> reg & 1) == 0) return kNone;
  return (reg - issue.main.operands[kLoaded]) / 2;
}

bool is_result(const Issue& issue, int reg) { return (aux_writes(issue.aux) >> reg & 1) != 0; }

bool has_loop_shape(std::span<const Issue> body) {
  const Issue& first = body[0];
  const auto phases = static_cast<int>(body.size());
  for (int i = 0; i < phases; ++i) {
    const auto& [main, aux] = body[i];
    const bool fits = (loads_two(body[i]) || main.row->mnemonic == "ldst64pace") &&
                      main.operands[kPointers] == first.main.operands[kPointers] &&
                      main.operands[kStrides] == first.main.operands[kStrides] &&
                      aux.row == first.aux.row &&
                      aux.operands[kPhase] == (first.aux.operands[kPhase] + i) % phases;
    if (!fits) return false;
  }
  return first.main.operands[kStrides] / 2 != first.main.operands[kPointers] / 2;
}

AmpPattern::Bundle describe(const Issue& issue) {
  const auto selector = [&](int position) {
    return static_cast<uint8_t>(issue.main.operands[kSelect] >> (2 * position) & 3);
  };
  const int stored = issue.main.operands[kStored];
  if (loads_two(issue)) return {{selector(0), selector(1), selector(2)}, stored};
  return {{selector(0), AmpPattern::kUnmoved, selector(1)}, stored};
}

class PatternFinder {
 public:
  PatternFinder(std::span<const Issue> body, AmpForm form)
      : body_(body),
        phases_(static_cast<uint32_t>(body.size())),
        round_(2 * phases_ - body[0].aux.operands[kPhase]),
        pattern_{form, body[0].main.operands[kPointers], body[0].main.operands[kStrides]} {}

  std::optional<AmpPattern> find() && {
    std::ranges::transform(body_, pattern_.bundles.begin(), describe);
    if (pattern_.form == AmpForm::F32SisoV2) pattern_.inputs.bytes = sizeof(float);
    if (!trace_loads(kInput, pattern_.inputs) || !trace_loads(kPartials, pattern_.partials) ||
        !trace_stores() || !uses_every_load()) {
      return std::nullopt;
    }
    start_early();
    find_leftovers();
    return std::move(pattern_);
  }

 private:
  const Issue& at(uint32_t bundle) const { return body_[bundle % phases_]; }

  /// The last bundle before `bundle` that writes a register.
  std::optional<uint32_t> writer_of(int reg, uint32_t bundle) const {
    for (uint32_t back = 1; back <= phases_; ++back) {
      const Issue& issue = at(bundle - back);
      if (is_result(issue, reg) || loading_pointer(issue, reg) != kNone) return bundle - back;
    }
    return std::nullopt;
  }

  bool trace_loads(AmpOperand operand, AmpPattern::Stream& stream) {
    for (uint32_t phase = 0; phase < phases_; ++phase) {
      const int reg = at(round_ + phase).aux.operands[operand];
      const std::optional<uint32_t> writer = writer_of(reg, round_ + phase);
      const int pointer = writer ? loading_pointer(at(*writer), reg) : kNone;
      if (pointer == kNone || (phase > 0 && pointer != stream.pointer)) return false;
      stream.pointer = pointer;
      stream.bundles[phase] = *writer;
      stream.offsets[phase] = reg % 2 * static_cast<int>(sizeof(uint32_t));
      used_loads_.emplace(*writer % phases_, pointer);
      earliest_load_ = std::min(earliest_load_, *writer);
    }
    return true;
  }

  /// Every result must be stored the same number of bundles after it is given.
  bool trace_stores() {
    pattern_.results.pointer = AmpPattern::kStorePointer;
    for (uint32_t bundle = round_; bundle < round_ + phases_; ++bundle) {
      const int reg = at(bundle).main.operands[kStored];
      const std::optional<uint32_t> writer = writer_of(reg, bundle);
      if (!writer || !is_result(at(*writer), reg)) return false;
      if (bundle > round_ && bundle - *writer != store_lag_) return false;
      store_lag_ = bundle - *writer;
      pattern_.results.bundles[bundle - round_] = bundle + store_lag_;
    }
    return true;
  }

  bool uses_every_load() const {
    return std::cmp_equal(used_loads_.size(), phases_ + std::ranges::count_if(body_, loads_two));
  }

  /// Renumbers, to make the first whole round the earliest whose operands the loop loads.
  void start_early() {
    const uint32_t skipped = std::min(earliest_load_, round_) / phases_ * phases_;
    for (AmpPattern::Stream* stream : {&pattern_.inputs, &pattern_.partials, &pattern_.results}) {
      for (uint32_t phase = 0; phase < phases_; ++phase) stream->bundles[phase] -= skipped;
    }
    pattern_.lead_in = round_ - skipped;
    pattern_.lead_out = (phases_ - round_ % phases_) % phases_;
    if (pattern_.lead_out < store_lag_) pattern_.lead_out += phases_;
  }

  void find_leftovers() {
    for (int pair = 0; pair < kGeneralAuxRegisters; pair += 2) {
      const std::optional<uint32_t> writer = writer_of(pair, pattern_.lead_in + phases_);
      if (!writer) continue;
      if (is_result(at(*writer), pair)) {
        pattern_.leftovers.push_back({pair, AmpPattern::kStorePointer, *writer + store_lag_});
      } else {
        pattern_.leftovers.push_back({pair, loading_pointer(at(*writer), pair), *writer});
      }
    }
  }

  std::span<const Issue> body_;
  uint32_t phases_;
  uint32_t round_;  ///< a bundle of phase 0, with more than a pass before it
  AmpPattern pattern_;
  std::set<std::pair<uint32_t, int>> used_loads_;
  uint32_t earliest_load_ = ~0U;
  uint32_t store_lag_ = 0;
};

}  // namespace

std::optional<AmpPattern> find_amp_pattern(std::span<const Issue> body) {
  const std::optional<AmpForm> form = amp_form(*body[0].aux.row);
  if (!form || std::ssize(body) != amp_phases(*form) || !has_loop_shape(body)) return std::nullopt;
  return PatternFinder(body, *form).find();
}

}  // namespace ipusim
