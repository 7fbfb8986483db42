// Integer arithmetic, logic, loads and stores.
#include "sim/core/native/emitter.h"

#if defined(__x86_64__)

#include <bit>
#include <map>

namespace ipusim::native {
namespace {

using namespace Xbyak::util;
using Xbyak::Reg32e;

/// Leaves in x, which is part of rax, the result for x and y, which is part of rcx.
using Binary = void (*)(Emitter& e, const Reg32e& x, const Reg32e& y);

template <void (Xbyak::CodeGenerator::*Set)(const Xbyak::Operand&)>
void compare(Emitter& e, const Reg32e& x, const Reg32e& y) {
  e.cmp(x, y);
  (e.*Set)(al);
  e.movzx(eax, al);
}

template <bool HighOfX, bool HighOfY>
void pick_halves(Emitter& e, const Reg32e& x, const Reg32e& y) {
  const int half = x.getBit() / 2;
  if (!HighOfX) e.shl(x, half);
  e.shr(x, half);
  if (HighOfY) e.shr(y, half);
  e.shl(y, half);
  e.or_(x, y);
}

void subtract(Emitter& e, const Reg32e& x, const Reg32e& y) {
  e.sub(x, y);
  if (e.kind(2) == OperandKind::Immediate) e.neg(x);
}

template <void (Xbyak::CodeGenerator::*Move)(const Xbyak::Reg&, const Xbyak::Operand&)>
void choose(Emitter& e, const Reg32e& x, const Reg32e& y) {
  e.cmp(x, y);
  (e.*Move)(x, y);
}

void both(Emitter& e, const Reg32e& x, const Reg32e& y) { e.and_(x, y); }
void either(Emitter& e, const Reg32e& x, const Reg32e& y) { e.or_(x, y); }

void and_not(Emitter& e, const Reg32e& x, const Reg32e& y) {
  e.not_(y);
  e.and_(x, y);
}

void or_high(Emitter& e, const Reg32e& x, const Reg32e& y) {
  e.shl(y, 20);
  e.or_(x, y);
}

const std::map<std::string_view, Binary>& binaries() {
  using Code = Xbyak::CodeGenerator;
  static const std::map<std::string_view, Binary> table = {
      {"add", [](Emitter& e, const Reg32e& x, const Reg32e& y) { e.add(x, y); }},
      {"sub", subtract},
      {"mul", [](Emitter& e, const Reg32e& x, const Reg32e& y) { e.imul(x, y); }},
      {"min", choose<&Code::cmovg>},
      {"max", choose<&Code::cmovl>},
      {"cmpeq", compare<&Code::sete>},
      {"cmpne", compare<&Code::setne>},
      {"cmpslt", compare<&Code::setl>},
      {"cmpult", compare<&Code::setb>},
      {"shl", [](Emitter& e, const Reg32e& x, const Reg32e&) { e.shl(x, cl); }},
      {"shr", [](Emitter& e, const Reg32e& x, const Reg32e&) { e.shr(x, cl); }},
      {"shrs", [](Emitter& e, const Reg32e& x, const Reg32e&) { e.sar(x, cl); }},
      {"xor", [](Emitter& e, const Reg32e& x, const Reg32e& y) { e.xor_(x, y); }},
      {"and", both},
      {"and64", both},
      {"andc", and_not},
      {"andc64", and_not},
      {"or", either},
      {"or64", either},
      {"orhi", or_high},
      {"sort4x16lo", pick_halves<false, false>},
      {"sort4x32lo", pick_halves<false, false>},
      {"sort4x16hi", pick_halves<true, true>},
      {"sort4x32hi", pick_halves<true, true>},
      {"roll16", pick_halves<true, false>},
      {"roll32", pick_halves<true, false>},
  };
  return table;
}

/// A load or a store, with or without a step.
struct Transfer {
  int bytes;
  bool is_signed = false;
  bool repeats_half = false;
};

const Transfer* find_transfer(std::string_view name) {
  static const std::map<std::string_view, Transfer> table = {
      {"ldz8", {1}},   {"lds8", {1, true}},
      {"ldz16", {2}},  {"lds16", {2, true}},
      {"ld32", {4}},   {"st32", {4}},
      {"ld64", {8}},   {"st64", {8}},
      {"ld128", {16}}, {"ldb16", {2, false, true}},
  };
  if (name.ends_with("step")) name.remove_suffix(4);
  const auto found = table.find(name);
  return found == table.end() ? nullptr : &found->second;
}

/// For the address in eax. Rotating makes a misaligned one huge.
void check_address(Emitter& e, int bytes, bool stores) {
  const uint32_t lowest =
      bytes > int{TileMemory::kBankWidth} ? e.target.interleaved_base : e.target.memory_base;
  e.lea(ecx, ptr[rax - lowest]);
  if (bytes > 1) e.ror(ecx, std::countr_zero(static_cast<unsigned>(bytes)));
  e.cmp(ecx, (e.target.memory_end() - lowest) / bytes);
  e.jae(e.give_up());
  if (!stores) return;
  e.cmp(eax, e.writable_base);
  e.jb(e.give_up());
}

void load_data(Emitter& e, const Transfer& transfer) {
  const Xbyak::RegExp from = e.memory + rax;
  if (transfer.bytes == 16) {
    e.vmovups(xmm0, ptr[from]);
    e.vmovups(ptr[e.destination(0)], xmm0);
    return;
  }
  const Reg32e data(rcx.getIdx(), transfer.bytes == 8 ? 64 : 32);
  const Xbyak::Address narrow = transfer.bytes == 1 ? byte[from] : word[from];
  if (transfer.bytes >= 4) {
    e.mov(data, ptr[from]);
  } else if (transfer.is_signed) {
    e.movsx(data, narrow);
  } else {
    e.movzx(data, narrow);
  }
  if (transfer.repeats_half) e.imul(data, data, 0x1'0001);
  e.mov(ptr[e.destination(0)], data);
}

/// Adds the last operand, scaled to bytes.
void add_elements(Emitter& e, const Xbyak::Reg32& to, int bytes) {
  if (e.is_zero(3)) return;
  if (e.kind(3) == OperandKind::Immediate) {
    e.add(to, e.value(3) * bytes);
  } else {
    e.imul(ecx, ptr[e.source(3)], bytes);
    e.add(to, ecx);
  }
}

}  // namespace

bool emit_integer_op(Emitter& e) {
  if (const auto binary = binaries().find(e.name()); binary != binaries().end()) {
    const int bits = e.kind(0) == OperandKind::AuxPair ? 64 : 32;
    const Reg32e x(rax.getIdx(), bits);
    const Reg32e y(rcx.getIdx(), bits);
    e.load(x, 1);
    e.load(y, 2);
    binary->second(e, x, y);
    e.mov(ptr[e.destination(0)], x);
    return true;
  }
  if (e.name() == "setzi" || e.name() == "atom") {
    e.load(eax, 1);
  } else if (e.name() == "get" && static_cast<Csr>(e.value(1)) == Csr::Wsr) {
    e.mov(eax, ptr[e.context + offsetof(Context, worker)]);
  } else if (e.name() == "movz") {
    e.load(eax, 0);
    e.cmp(dword[e.source(1)], 0);
    e.cmovne(eax, ptr[e.source(2)]);
  } else {
    return false;
  }
  e.mov(ptr[e.destination(0)], eax);
  return true;
}

bool emit_memory_op(Emitter& e) {
  const Transfer* transfer = find_transfer(e.name());
  if (transfer == nullptr) return false;
  const bool steps = e.name().ends_with("step");
  const bool stores = e.op->row->memory == MemoryUse::Store;
  e.load(eax, 2);
  if (steps) {
    e.mov(edx, eax);
    add_elements(e, edx, transfer->bytes);
  } else {
    add_elements(e, eax, transfer->bytes);
  }
  if (!e.is_zero(1)) e.add(eax, ptr[e.source(1)]);
  check_address(e, transfer->bytes, stores);
  if (stores) {
    const Reg32e data(rcx.getIdx(), 8 * transfer->bytes);
    e.load(data, 0);
    e.mov(ptr[e.memory + rax], data);
  } else {
    load_data(e, *transfer);
  }
  if (steps) e.mov(ptr[e.destination(2)], edx);
  return true;
}

}  // namespace ipusim::native

#endif
