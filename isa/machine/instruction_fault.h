#pragma once

#include <string>
#include <utility>

#include "isa/fault_kind.h"
#include "support/error.h"

namespace ipusim {

/// Thrown by an instruction. The core catches it, and adds who issued what, and when.
class InstructionFault : public Fault {
 public:
  InstructionFault(FaultKind kind, const std::string& detail) : Fault(detail), kind_(kind) {}

  FaultKind kind() const { return kind_; }

 private:
  FaultKind kind_;
};

template <typename... Args>
[[noreturn, gnu::cold, gnu::noinline]] void raise_fault(FaultKind kind,
                                                        fmt::format_string<Args...> format,
                                                        Args&&... args) {
  throw InstructionFault(kind, fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace ipusim
