#include "sim/check/float_events.h"

#include <algorithm>

#include "sim/check/cells.h"

namespace ipusim::check {
namespace {

constexpr uint32_t kLowHalf = 0xFFFF;

template <typename Test>
uint32_t halves_where(uint32_t word, Test test) {
  return (test(word & kLowHalf) ? kLowHalf : 0) | (test(word >> 16) ? ~kLowHalf : 0);
}

uint32_t nan_lanes(uint32_t word, bool holds_halves) {
  if (!holds_halves) return (word & ~kFloatSign) > kFloatInfinity ? ~0U : 0;
  return halves_where(word, [](uint32_t half) { return (half & ~kHalfSign) > kHalfInfinity; });
}

bool works_on_halves(const Instruction& row) { return row.mnemonic.starts_with("f16"); }

bool accumulators_hold_nan(const Context& context) {
  const auto is_nan = [](float value) { return std::isnan(value); };
  return std::ranges::any_of(context.accumulators.working, is_nan) ||
         std::ranges::any_of(context.accumulators.staging, is_nan) || is_nan(context.tas);
}

bool weights_hold_nan(const Instruction& row, const Context& context) {
  return effects_of(row).reads_weights &&
         std::ranges::any_of(context.weights->words, [&](uint64_t word) {
           return (nan_lanes(static_cast<uint32_t>(word), works_on_halves(row)) |
                   nan_lanes(static_cast<uint32_t>(word >> 32), works_on_halves(row))) != 0;
         });
}

/// Runs it with `number` in place of each NaN in its operands and the accumulators.
Context try_without_nans(const DecodedInstruction& instruction, Context context, float number) {
  const auto replace = [&](int cell, bool holds_halves) {
    const uint32_t word = read_cell(context, cell), nans = nan_lanes(word, holds_halves);
    const uint32_t numbers =
        holds_halves ? float_to_half(number) * 0x1'0001U : std::bit_cast<uint32_t>(number);
    if (nans != 0) write_cell(context, cell, (word & ~nans) | (numbers & nans));
  };
  const Instruction& row = *instruction.row;
  for (size_t i = 0; i < row.operands.size(); ++i) {
    const OperandSpec& operand = row.operands[i];
    if (operand.access != Access::Read) continue;
    // "siso" is single in, single out.
    const bool is_single =
        operand.name == "partials" && row.mnemonic.find("siso") != std::string_view::npos;
    for_each_cell(registers_of(operand, instruction.operands[i]), false,
                  [&](int cell) { replace(cell, works_on_halves(row) && !is_single); });
  }
  for_each_cell(0, true, [&](int cell) { replace(cell, false); });
  try_out(instruction, context);
  return context;
}

/// Whether it raises the flag only because an operand is a signalling NaN.
bool passes_nan_on(const DecodedInstruction& instruction, const Context& before) {
  Context context = before;
  const bool holds_halves = works_on_halves(*instruction.row);
  const uint32_t quiet_nans = holds_halves ? kHalfNan * 0x1'0001U : kFloatNan;
  for_each_cell(register_use(instruction).reads, false, [&](int cell) {
    const uint32_t word = read_cell(context, cell);
    write_cell(context, cell, word | (nan_lanes(word, holds_halves) & quiet_nans));
  });
  try_out(instruction, context);
  return (context.fp.status & kFpInvalid) == 0;
}

}  // namespace

std::vector<FloatEvent> float_events(const DecodedInstruction& instruction,
                                     const Context& context) {
  const Instruction& row = *instruction.row;
  if (row.operands.empty()) return {};
  Context after = context;
  try_out(instruction, after);

  std::vector<FloatEvent> events;
  const auto note = [&](CheckKind kind, int cell, uint32_t bits) {
    if (bits != 0) events.push_back({kind, cell, bits});
  };
  if ((after.fp.status & kFpInvalid) != 0 && !passes_nan_on(instruction, context)) {
    // A conversion to an integer sets the flag too, but gives none of these patterns.
    for_each_cell(register_use(instruction).writes, false, [&](int cell) {
      const uint32_t word = read_cell(after, cell);
      if (works_on_halves(row) || word == kFloatNan) {
        note(CheckKind::Nan, cell, nan_lanes(word, works_on_halves(row)));
      }
    });
  }
  if ((after.fp.status & kFpOverflow) != 0) {
    // The f16 lanes that overflow are those that the overflow mode changes.
    Context other = context;
    other.fp.control ^= kFpNanOnOverflow;
    try_out(instruction, other);
    for_each_cell(register_use(instruction).writes, false, [&](int cell) {
      const uint32_t changed = read_cell(after, cell) ^ read_cell(other, cell);
      note(CheckKind::HalfOverflow, cell,
           halves_where(changed, [](uint32_t half) { return half != 0; }));
    });
  }
  // Accumulation sets no flags. A NaN that was there already must not hide a new one in another
  // lane. Both signs are tried, as either could itself lead to infinity minus infinity.
  if (effects_of(row).uses_accumulators && accumulators_hold_nan(after) &&
      !weights_hold_nan(row, context)) {
    const Context plus = try_without_nans(instruction, context, 1);
    const Context minus = try_without_nans(instruction, context, -1);
    for_each_cell(0, true, [&](int cell) {
      note(CheckKind::Nan, cell,
           nan_lanes(read_cell(plus, cell), false) & nan_lanes(read_cell(minus, cell), false));
    });
  }
  return events;
}

}  // namespace ipusim::check
