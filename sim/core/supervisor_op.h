#pragma once

#include <array>
#include <cstdint>

#include "isa/instruction.h"

namespace ipusim {

/// An instruction that a supervisor may issue, with its general main registers, a bit for each.
struct SupervisorOp {
  DecodedInstruction instruction;
  uint32_t word = 0;
  uint16_t reads = 0;
  uint16_t writes = 0;
};

/// Every tile has its own program, too long to keep decoded, but they share most of their words.
class SupervisorDecoder {
 public:
  static SupervisorDecoder& of_this_thread();

  /// Throws InstructionFault for any other word. The result lasts until the next call.
  const SupervisorOp& decode(uint32_t word) {
    SupervisorOp& op = recent_[word * 0x9E37'79B1U >> (32 - kCacheBits)];
    if (op.word != word || op.instruction.row == nullptr) [[unlikely]] {
      op = decode_anew(word);
    }
    return op;
  }

 private:
  static constexpr int kCacheBits = 9;
  static SupervisorOp decode_anew(uint32_t word);

  std::array<SupervisorOp, 1 << kCacheBits> recent_{};
};

}  // namespace ipusim
