// What an instruction touches besides its register operands, for tools that watch it.
#pragma once

#include <boost/container/static_vector.hpp>
#include <cstdint>

#include "isa/instruction.h"

namespace ipusim {

struct MemoryAccess {
  /// Where the data comes from or goes to.
  enum class Place : uint8_t { Main, Aux, Weights };

  uint32_t address = 0;
  uint32_t bytes = 0;
  bool is_store = false;
  Place place = Place::Main;
  int first = 0;  ///< the first register, or the first 32 bits of the weights
  /// How fewer than 4 bytes fill a register.
  uint32_t (*widen)(uint32_t) = nullptr;
};

using MemoryAccesses = boost::container::static_vector<MemoryAccess, 3>;

struct Effects {
  /// What it would load and store if it issued now, loads first. It checks no address.
  MemoryAccesses (*accesses)(const Context&, const OperandValues&) = nullptr;
  bool uses_accumulators = false;  ///< or TAS
  bool reads_weights = false;
};

const Effects& effects_of(const Instruction& row);

/// None for a missing half of a bundle.
inline MemoryAccesses memory_accesses(const DecodedInstruction& instruction,
                                      const Context& context) {
  if (instruction.row == nullptr || instruction.row->memory == MemoryUse::None) return {};
  return effects_of(*instruction.row).accesses(context, instruction.operands);
}

}  // namespace ipusim
