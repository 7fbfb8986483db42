#pragma once

#include <cstdint>
#include <string_view>

namespace ipusim {

/// What a tile's program did that the machine forbids.
enum class FaultKind : uint8_t {
  BadAddress,
  Misaligned,
  BankClash,
  BadInstruction,
  BadPc,
  BadOperand,
  FloatingPoint,
  ExchangeClash,
  WorkersActive,
  Trap,
};

/// As messages write it: "bad address", "bank clash".
std::string_view to_string(FaultKind kind);

}  // namespace ipusim
