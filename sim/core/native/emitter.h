// The tile's registers stay in the Context. rax, rcx, rdx and xmm0-3 hold values within one op.
#pragma once

#if defined(__x86_64__)

#define XBYAK_NO_OP_NAMES
#include <xbyak/xbyak.h>

#include <cstddef>
#include <deque>
#include <string_view>

#include "isa/machine/context.h"
#include "isa/target.h"
#include "sim/core/fast/decoded_blob.h"

namespace ipusim::native {

class Emitter : public Xbyak::CodeGenerator {
 public:
  Emitter(std::span<uint8_t> buffer, const Target& machine)
      : CodeGenerator(buffer.size(), buffer.data()), target(machine) {
    setDefaultJmpNEAR(true);
  }

  /// Makes it the op in hand.
  void begin(const Op& next, uint32_t index) {
    op = &next;
    index_ = index;
  }

  /// Where to jump to leave the op in hand, unchanged so far, to the interpreter.
  Xbyak::Label& give_up() {
    if (exits.empty() || exits.back().op != index_) exits.emplace_back().op = index_;
    return exits.back().label;
  }

  std::string_view name() const { return op->row->mnemonic; }
  OperandKind kind(int operand) const { return op->row->operands[operand].kind; }
  int32_t value(int operand) const { return op->operands[operand]; }
  bool is_zero(int operand) const {
    return kind(operand) == OperandKind::Immediate ? value(operand) == 0
                                                   : value(operand) == kZeroRegister;
  }

  /// The register that an operand names, to read or to write.
  Xbyak::RegExp source(int operand) const { return place(kind(operand), value(operand)); }
  Xbyak::RegExp destination(int operand) const {
    const int writable = is_main(kind(operand)) ? kGeneralMainRegisters : kGeneralAuxRegisters;
    return place(kind(operand), value(operand) < writable ? value(operand) : AuxRegisters::kSink);
  }

  /// A register or an immediate.
  void load(const Xbyak::Reg32e& to, int operand) {
    if (kind(operand) == OperandKind::Immediate) {
      mov(to, static_cast<uint32_t>(value(operand)));
    } else {
      mov(to, ptr[source(operand)]);
    }
  }

  struct Exit {
    Xbyak::Label label;
    uint32_t op = 0;
  };

  const Target& target;
  const Op* op = nullptr;
  std::deque<Exit> exits;

  const Xbyak::Reg64 context = rbx;
  const Xbyak::Reg64 repeat = rbp;
  const Xbyak::Reg64 memory = r12;  ///< where address 0 would be
  const Xbyak::Reg32 writable_base = r13d;
  const Xbyak::Reg64 progress = r14;  ///< BurstFrame::base
  const Xbyak::Reg64 frame = r15;

 private:
  Xbyak::RegExp place(OperandKind file, int index) const {
    const size_t start = is_main(file) ? offsetof(Context, m) : offsetof(Context, a);
    return context + (start + index * sizeof(uint32_t));
  }

  uint32_t index_ = 0;
};

// Each emits the op in hand if it is of its family, and says whether it did.
bool emit_integer_op(Emitter& e);
bool emit_memory_op(Emitter& e);
bool emit_float_op(Emitter& e);

}  // namespace ipusim::native

#endif
