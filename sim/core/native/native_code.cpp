#include "sim/core/native/native_code.h"

#include <sys/mman.h>

#include <cstring>
#include <utility>

#include "isa/machine/instruction_fault.h"
#include "sim/core/native/emitter.h"
#include "sim/core/tile_state.h"

namespace ipusim {

NativeCode::NativeCode(void* code, size_t bytes, std::vector<uint32_t> entries)
    : code_(code), bytes_(bytes), entries_(std::move(entries)) {}

NativeCode::~NativeCode() { munmap(code_, bytes_); }

#if defined(__x86_64__)

namespace native {
namespace {

using namespace Xbyak::util;

constexpr size_t kMostBytesPerOp = 160;

/// A shorter loop is quicker as it stands than through its routine.
constexpr uint32_t kFewestRoutinePasses = 24;

/// An exception cannot pass through native code. The interpreter will meet the fault again.
bool runs_without_fault(Context& context, const Op& op) noexcept {
  try {
    op.run(context, op.operands);
    return true;
  } catch (const InstructionFault&) {
    return false;
  }
}

class BlobCompiler {
 public:
  BlobCompiler(std::span<const Op> ops, Emitter& emitter)
      : ops_(ops), e_(emitter), labels_(ops.size()) {}

  /// Returns each op's entry.
  std::vector<uint32_t> compile() {
    std::vector<bool> is_target(ops_.size());
    for (const Op& op : ops_) {
      if (op.kind != OpKind::Plain && op.target < ops_.size()) is_target[op.target] = true;
    }
    emit_prologue();
    std::vector<uint32_t> entries;
    for (uint32_t index = 0; index < ops_.size(); ++index) {
      if (is_target[index]) e_.L(labels_[index]);
      e_.begin(ops_[index], index);
      entries.push_back(e_.getSize());
      if (emit(ops_[index])) continue;
      entries.back() = NativeCode::kNoEntry;
      leave_at(index);
    }
    for (Emitter::Exit& exit : e_.exits) {
      e_.L(exit.label);
      leave_at(exit.op);
    }
    return entries;
  }

 private:
  /// With the epilogue, which then lies behind every jump to it.
  void emit_prologue() {
    const std::array kept = {rbx, rbp, r12, r13, r14, r15, rax};  // rax aligns the stack
    for (const Xbyak::Reg64& reg : kept) e_.push(reg);
    e_.mov(e_.frame, rdi);
    e_.mov(e_.context, ptr[rdi + offsetof(BurstFrame, context)]);
    e_.mov(e_.repeat, ptr[rdi + offsetof(BurstFrame, repeat)]);
    e_.mov(e_.memory, ptr[rdi + offsetof(BurstFrame, memory)]);
    e_.sub(e_.memory, e_.target.memory_base);
    e_.mov(e_.writable_base, ptr[rdi + offsetof(BurstFrame, writable_base)]);
    e_.mov(e_.progress, ptr[rdi + offsetof(BurstFrame, base)]);
    e_.jmp(rsi);

    e_.L(epilogue_);
    e_.mov(ptr[e_.frame + offsetof(BurstFrame, base)], e_.progress);
    for (const Xbyak::Reg64& reg : {rcx, r15, r14, r13, r12, rbp, rbx}) e_.pop(reg);
    e_.ret();
  }

  void leave_at(uint32_t index) {
    e_.mov(eax, index);
    e_.jmp(epilogue_);
  }

  bool emit(const Op& op) {
    switch (op.kind) {
      case OpKind::Plain:
        emit_plain(op);
        return true;
      case OpKind::Branch:
        return emit_branch(op);
      case OpKind::Repeat:
        emit_repeat(op);
        return true;
      case OpKind::Loop:
        e_.cmp(remaining(), kFewestRoutinePasses);
        e_.jae(e_.give_up());
        return true;
      case OpKind::LoopEnd:
        emit_loop_end(op);
        return true;
      default:
        return false;
    }
  }

  void emit_plain(const Op& op) {
    if (op.row != nullptr && (emit_memory_op(e_) || emit_integer_op(e_) || emit_float_op(e_))) {
      return;
    }
    const bool may_fault = op.row != nullptr && op.row->pipe != Pipe::Aux;
    e_.mov(rdi, e_.context);
    e_.mov(rsi, may_fault ? reinterpret_cast<uintptr_t>(&op)
                          : reinterpret_cast<uintptr_t>(&op.operands));
    e_.mov(rax, may_fault ? reinterpret_cast<uintptr_t>(runs_without_fault)
                          : reinterpret_cast<uintptr_t>(op.run));
    e_.call(rax);
    if (!may_fault) return;
    e_.test(al, al);
    e_.jz(e_.give_up());
  }

  Xbyak::Address remaining() const { return dword[e_.repeat + offsetof(RepeatState, remaining)]; }

  /// Only a jump backwards can carry the worker past its limit.
  void check_bound(Progress from, const Op& op) {
    if (&ops_[op.target] > &op) return;
    e_.mov(rax, from);
    e_.add(rax, e_.progress);
    e_.cmp(rax, ptr[e_.frame + offsetof(BurstFrame, bound)]);
    e_.jae(e_.give_up());
  }

  /// `from` is the place that straight-line code would have reached.
  void jump(Progress from, uint32_t target) {
    e_.mov(rax, from - ops_[target].progress);
    e_.add(e_.progress, rax);
    e_.jmp(labels_[target]);
  }

  bool emit_branch(const Op& op) {
    if (op.target >= ops_.size()) return false;
    const std::string_view name = e_.name();
    const Progress from = (&op)[1].progress;
    check_bound(from, op);
    Xbyak::Label not_taken;
    if (name != "bri") {
      e_.load(eax, 0);
      e_.test(eax, eax);
    }
    if (name == "brz") {
      e_.jnz(not_taken);
    } else if (name == "brnz" || name == "brnzdec") {
      e_.jz(not_taken);
    } else if (name == "brneg") {
      e_.jns(not_taken);
    } else if (name == "brpos") {
      e_.js(not_taken);
    } else if (name != "bri") {
      return false;
    }
    if (name == "brnzdec") {
      e_.dec(eax);
      e_.mov(ptr[e_.destination(0)], eax);
    }
    jump(from, op.target);
    e_.L(not_taken);
    return true;
  }

  void emit_repeat(const Op& op) {
    const Op& first = (&op)[1];
    e_.load(eax, 0);
    e_.cmp(eax, e_.target.max_repeat);
    e_.ja(e_.give_up());
    e_.mov(ecx, ptr[e_.frame + offsetof(BurstFrame, address)]);
    e_.add(ecx, first.word * kInstructionBytes);
    e_.test(cl, kBundleBytes - 1);
    e_.jnz(e_.give_up());
    e_.mov(remaining(), eax);
    e_.mov(ptr[e_.repeat + offsetof(RepeatState, first)], ecx);
    e_.add(ecx, (ops_[op.target].word - first.word) * kInstructionBytes);
    e_.mov(ptr[e_.repeat + offsetof(RepeatState, end)], ecx);
    Xbyak::Label body;
    e_.test(eax, eax);
    e_.jnz(body);
    jump(first.progress, op.target);
    e_.L(body);
  }

  void emit_loop_end(const Op& op) {
    Xbyak::Label done;
    check_bound(op.progress, op);
    e_.dec(remaining());
    e_.jz(done);
    jump(op.progress, op.target);
    e_.L(done);
  }

  std::span<const Op> ops_;
  Emitter& e_;
  std::vector<Xbyak::Label> labels_;
  Xbyak::Label epilogue_;
};

}  // namespace
}  // namespace native

std::unique_ptr<NativeCode> NativeCode::compile(std::span<const Op> ops, const Target& target) {
  std::vector<uint8_t> buffer((ops.size() + 1) * native::kMostBytesPerOp);
  native::Emitter emitter(buffer, target);
  std::vector<uint32_t> entries = native::BlobCompiler(ops, emitter).compile();
  const size_t bytes = emitter.getSize();
  void* code = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (code == MAP_FAILED) return nullptr;
  auto result = std::make_unique<NativeCode>(code, bytes, std::move(entries));
  std::memcpy(code, buffer.data(), bytes);
  // A hardened host may refuse.
  return mprotect(code, bytes, PROT_READ | PROT_EXEC) == 0 ? std::move(result) : nullptr;
}

#else

std::unique_ptr<NativeCode> NativeCode::compile(std::span<const Op>, const Target&) {
  return nullptr;
}

#endif

}  // namespace ipusim
