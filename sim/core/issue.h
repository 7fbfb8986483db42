// What a worker issues in one slot, and the rules that it must keep.
#pragma once

#include <cstdint>

#include "isa/instruction.h"
#include "isa/target.h"
#include "sim/core/code_map.h"

namespace ipusim {

/// One instruction, or a bundle of two. A missing half has no row.
struct Issue {
  DecodedInstruction main;
  DecodedInstruction aux;

  bool is_bundle() const { return main.row != nullptr && aux.row != nullptr; }
  bool transfers_control() const { return main.row != nullptr && main.row->transfers_control; }
  bool fits_loop_body() const { return is_bundle() && !transfers_control(); }
  uint32_t words() const { return is_bundle() ? 2 : 1; }
  uint32_t slots() const { return aux.row != nullptr ? aux.row->slots : main.row->slots; }

  /// For an `rpt`.
  uint32_t body_bundles() const { return main.operands[1] + 1; }
};

inline constexpr uint32_t kBundleBytes = 2 * kInstructionBytes;

/// Throws the fault for a word that does not decode.
[[noreturn]] void refuse_word(uint32_t word);

/// Throws InstructionFault for what a worker may not issue.
Issue fetch_issue(const CodeSegment& code, uint32_t pc, const Target& target);

}  // namespace ipusim
