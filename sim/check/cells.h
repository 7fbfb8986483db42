// A thread's state as one list of 32-bit cells: main registers, aux registers, then accumulators.
#pragma once

#include <bit>
#include <cstdint>

#include "isa/machine/context.h"
#include "isa/machine/effects.h"
#include "isa/register_use.h"

namespace ipusim::check {

inline constexpr int kFirstAuxCell = kFirstAuxBit;
inline constexpr int kRegisterCells = 32;
inline constexpr int kTasCell = kRegisterCells + 2 * kMaxAmpUnits;
inline constexpr int kCells = kTasCell + 1;

uint32_t read_cell(const Context& context, int cell);
void write_cell(Context& context, int cell, uint32_t bits);

template <typename Visit>
void for_each_cell(uint32_t registers, bool with_accumulators, Visit visit) {
  for (; registers != 0; registers &= registers - 1) visit(std::countr_zero(registers));
  for (int cell = kRegisterCells; with_accumulators && cell < kCells; ++cell) visit(cell);
}

/// Runs a worker's instruction that uses no memory, on a copy of its context, with the float flags
/// cleared and their traps off. A fault leaves the copy as it is.
void try_out(const DecodedInstruction& instruction, Context& copy);

}  // namespace ipusim::check
