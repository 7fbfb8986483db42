// Host vector code that gives the same bits as the instruction table. It runs under a
// HostFloatMode, and only while no float trap is enabled.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "isa/instruction.h"
#include "sim/core/vector_level.h"

namespace ipusim {

/// The AMP instructions whose every phase trades 64 bits of partials.
enum class AmpForm : uint8_t { F16Siso, F16HihoV4, F32SisoV2 };

std::optional<AmpForm> amp_form(const Instruction& row);

constexpr int amp_phases(AmpForm form) { return form == AmpForm::F32SisoV2 ? 8 : 4; }

/// Whole rounds, from phase 0. A round's operands and results each lie together in host memory.
struct AmpRounds {
  const std::byte* inputs;
  const std::byte* partials;
  std::byte* results;
  int32_t input_step;
  int32_t partial_step;
  int32_t result_step;
  uint32_t count;

  void advance() {
    inputs += input_step;
    partials += partial_step;
    results += result_step;
    --count;
  }
};

/// Rounds f16 results to nearest only.
using AmpRoundsRoutine = void (*)(Context&, std::span<const AmpRounds>);

/// Null if the level has none.
AmpRoundsRoutine amp_rounds_routine(AmpForm form, VectorLevel level);

/// The row's own semantics, unless the level has something faster.
Semantics fastest_semantics(const DecodedInstruction& instruction, VectorLevel level);

}  // namespace ipusim
