#include "isa/fault_kind.h"

namespace ipusim {

std::string_view to_string(FaultKind kind) {
  switch (kind) {
    case FaultKind::BadAddress:
      return "bad address";
    case FaultKind::Misaligned:
      return "misaligned access";
    case FaultKind::BankClash:
      return "bank clash";
    case FaultKind::BadInstruction:
      return "bad instruction";
    case FaultKind::BadPc:
      return "bad program counter";
    case FaultKind::BadOperand:
      return "bad operand";
    case FaultKind::FloatingPoint:
      return "floating-point exception";
    case FaultKind::ExchangeClash:
      return "exchange clash";
    case FaultKind::WorkersActive:
      return "workers still active";
    case FaultKind::Trap:
      return "trap";
  }
  return {};
}

}  // namespace ipusim
