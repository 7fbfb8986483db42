#include "sim/core/fast/amp_plan.h"

#include <algorithm>
#include <span>
#include <utility>

namespace ipusim {
namespace {

using Place = AmpPlan::Place;

enum AmpOperand : uint8_t { kResult, kInput, kPartials };

/// More than the memory of a tile has operands for.
constexpr size_t kMostSlots = 1 << 17;
constexpr int kNoResult = -1;
constexpr Place kZeros = {AmpPlan::kScratchBase, AmpPlan::kRegisterBytes};

/// What an aux pair holds: the word that was at `place` at the start, or else an issue's result.
struct Value {
  Place place;
  int result = kNoResult;
};

/// The operands and the stored result of each AMP issue.
struct Flows {
  std::vector<Place> inputs;
  std::vector<Place> partials;
  std::vector<std::optional<Place>> results;
  std::array<Value, kGeneralAuxRegisters / 2> pairs;
};

/// Steps through the code with places for values. It fills in what the plan says of addresses.
class Tracer {
 public:
  Tracer(AmpPlan& plan, uint32_t strides) : plan_(plan), strides_(strides) {
    for (int pair = 0; pair < std::ssize(flows_.pairs); ++pair) {
      flows_.pairs[pair].place = Place{} + pair * kPaceWordBytes;
    }
  }

  bool trace(std::span<const PipelineCode::Slot> slots) {
    return std::ranges::all_of(slots, [&](const auto& slot) { return trace(slot); });
  }

  const Flows& flows() const { return flows_; }

 private:
  bool trace(const PipelineCode::Slot& slot) {
    before_ = flows_.pairs;
    note_meetings(slot.accesses);
    const auto follow = [&](const auto& access) { return this->follow(access); };
    return std::ranges::all_of(slot.accesses, follow) && (!slot.amp || issue(*slot.amp));
  }

  Value read(int reg) const {
    return reg < kGeneralAuxRegisters ? before_[reg / 2] : Value{kZeros};
  }

  void write(int pair, Value value) {
    if (pair < kGeneralAuxRegisters) flows_.pairs[pair / 2] = value;
  }

  bool issue(const OperandValues& o) {
    const Value input = read(o[kInput]);
    const Value partials = read(o[kPartials]);
    write(o[kResult], {.result = static_cast<int>(flows_.results.size())});
    const bool is_high_half = o[kInput] < kGeneralAuxRegisters && o[kInput] % 2 == 1;
    flows_.inputs.push_back(input.place + (is_high_half ? kPaceWordBytes / 2 : 0));
    flows_.partials.push_back(partials.place);
    flows_.results.emplace_back();
    return input.result == kNoResult && partials.result == kNoResult;
  }

  bool follow(const PipelineCode::Access& access) {
    Place place = {access.base, access.offset};
    if (access.base < kPacePointers) {
      place.offset = plan_.travel[access.base];
      plan_.travel[access.base] += pace_stride(strides_, access.selector, 0);
    }
    note_reach(place);
    if (!access.stores) {
      write(access.pair, {place});
      return true;
    }
    const int result = read(access.pair).result;
    if (result == kNoResult || flows_.results[result] || place.offset <= last_store_) return false;
    flows_.results[result] = place;
    last_store_ = place.offset;
    return true;
  }

  void note_reach(Place place) {
    const auto reach = std::ranges::find(plan_.reaches, place.base, &AmpPlan::Reach::base);
    if (reach == plan_.reaches.end()) {
      plan_.reaches.push_back({{place.offset, place.offset}, place.base});
      return;
    }
    reach->range = {std::min<int64_t>(reach->range.lowest, place.offset),
                    std::max<int64_t>(reach->range.highest, place.offset)};
  }

  void note_meetings(std::span<const PipelineCode::Access> accesses) {
    for (size_t i = 0; i < accesses.size(); ++i) {
      for (size_t j = 0; j < i; ++j) note_meeting(accesses[j].base, accesses[i].base);
    }
  }

  void note_meeting(int first, int second) {
    auto& meetings = plan_.meetings;
    auto meeting = std::ranges::find_if(meetings, [&](const auto& known) {
      return known.first == first && known.second == second;
    });
    if (meeting == meetings.end()) meeting = meetings.insert(meeting, {first, second});
    const bool alternate = ((plan_.travel[first] ^ plan_.travel[second]) & kPaceWordBytes) != 0;
    (alternate ? meeting->never_alternate : meeting->always_alternate) = false;
  }

  AmpPlan& plan_;
  uint32_t strides_;
  Flows flows_;
  decltype(Flows::pairs) before_;  ///< the slot in hand
  int32_t last_store_ = -1;
};

/// Gives each round one place for its inputs, one for its partials and one for its results.
class Arranger {
 public:
  Arranger(AmpPlan& plan, const Flows& flows, AmpForm form)
      : plan_(plan),
        flows_(flows),
        phases_(amp_phases(form)),
        input_bytes_(form == AmpForm::F32SisoV2 ? sizeof(float) : kPaceWordBytes) {}

  bool arrange() {
    for (size_t first = 0; first < flows_.results.size(); first += phases_) {
      const Place results = place_results(std::span(flows_.results).subspan(first, phases_));
      round_results_.push_back(results);
      add_round({place_operands(std::span(flows_.inputs).subspan(first, phases_), input_bytes_),
                 place_operands(std::span(flows_.partials).subspan(first, phases_), kPaceWordBytes),
                 results});
      if (!fits()) return false;
    }
    std::ranges::transform(flows_.pairs, plan_.final_pairs.begin(),
                           [&](const Value& value) { return final_place(value); });
    return true;
  }

 private:
  bool fits() const {
    return scratch_used_ <= AmpPlan::kScratchBytes && plan_.spans.size() <= AmpPlan::kMaxSpans;
  }

  Place take_scratch(int bytes) {
    return Place{} + std::exchange(scratch_used_, scratch_used_ + bytes);
  }

  /// A round stores before it loads, and earlier rounds have stored all that they will.
  void note_load(Place place) {
    const auto reach = std::ranges::find(plan_.reaches, place.base, &AmpPlan::Reach::base);
    if (reach == plan_.reaches.end() || stored_end_ == 0) return;
    reach->safe_lead = std::max<int64_t>(reach->safe_lead, stored_end_ - place.offset);
  }

  Place place_operands(std::span<const Place> places, int bytes) {
    bool side_by_side = true;
    for (int phase = 0; phase < phases_; ++phase) {
      note_load(places[phase]);
      side_by_side = side_by_side && places[phase] == places[0] + phase * bytes;
    }
    if (side_by_side || std::ranges::count(places, kZeros) == phases_) return places[0];
    const Place gathered = take_scratch(phases_ * bytes);
    for (int phase = 0; phase < phases_; ++phase) {
      plan_.gathers.push_back({places[phase], gathered + phase * bytes, bytes == kPaceWordBytes});
    }
    return gathered;
  }

  Place place_results(std::span<const std::optional<Place>> places) {
    bool side_by_side = true;
    for (int phase = 0; phase < phases_; ++phase) {
      const std::optional<Place>& place = places[phase];
      if (place) stored_end_ = std::max(stored_end_, place->offset + kPaceWordBytes);
      side_by_side = side_by_side && place && *place == *places[0] + phase * kPaceWordBytes;
    }
    if (side_by_side) return *places[0];
    const Place held = take_scratch(phases_ * kPaceWordBytes);
    for (int phase = 0; phase < phases_; ++phase) {
      if (places[phase]) plan_.scatters.push_back({held + phase * kPaceWordBytes, *places[phase]});
    }
    return held;
  }

  Place final_place(const Value& value) {
    if (value.result == kNoResult) {
      note_load(value.place);
      return value.place;
    }
    return round_results_[value.result / phases_] + value.result % phases_ * kPaceWordBytes;
  }

  void add_round(const std::array<Place, 3>& places) {
    if (!plan_.spans.empty()) {
      AmpPlan::Span span = plan_.spans.back();
      bool continues = true;
      for (size_t i = 0; i < places.size(); ++i) {
        if (span.count == 1) span.steps[i] = places[i].offset - span.first[i].offset;
        continues = continues &&
                    places[i] == span.first[i] + span.steps[i] * static_cast<int32_t>(span.count);
      }
      if (continues) {
        ++span.count;
        plan_.spans.back() = span;
        return;
      }
    }
    plan_.spans.push_back({places});
  }

  AmpPlan& plan_;
  const Flows& flows_;
  int phases_;
  int input_bytes_;
  int scratch_used_ = AmpPlan::kRegisterBytes + AmpPlan::kZeroBytes;
  int32_t stored_end_ = 0;
  std::vector<Place> round_results_;
};

}  // namespace

std::optional<AmpPlan> plan_amp_pipeline(const PipelineCode& code, uint32_t strides,
                                         uint32_t passes) {
  if (code.body.size() * passes > kMostSlots) return std::nullopt;
  AmpPlan plan;
  Tracer tracer(plan, strides);
  bool traced = tracer.trace(code.fill);
  for (uint32_t pass = 0; traced && pass < passes; ++pass) traced = tracer.trace(code.body);
  if (!traced || !tracer.trace(code.drain)) return std::nullopt;
  if (!Arranger(plan, tracer.flows(), code.form).arrange()) return std::nullopt;
  return plan;
}

}  // namespace ipusim
