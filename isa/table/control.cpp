// Branches, loops, exits, and the control and status registers.
#include <bit>

#include "isa/machine/instruction_fault.h"
#include "isa/table/table_builder.h"
#include "isa/trap_codes.h"

namespace ipusim::table {
namespace {

using OperandKind::Aux;
using OperandKind::Branch;
using OperandKind::Main;

constexpr RowTraits kTransfers{.transfers_control = true};

template <auto Taken>
void add_conditional(TableBuilder& table, const char* mnemonic, uint32_t opcode,
                     std::string_view doc) {
  const Semantics branch = [](Context& c, Operands o) {
    if (Taken(c.m.get<int32_t>(o[0]))) c.transfer(Flow::Branch, o[1]);
  };
  table.add(mnemonic, opcode, {in(Main, "x"), in(Branch, "target")}, doc, branch, kTransfers);
}

void branch_and_decrement(Context& c, Operands o) {
  const uint32_t count = c.m.get(o[0]);
  if (count == 0) return;
  c.m.set(o[0], count - 1);
  c.transfer(Flow::Branch, o[1]);
}

void call(Context& c, Operands o) {
  c.m.set(o[0], c.next_pc);
  c.transfer(Flow::Branch, o[1]);
}

void add_branches(TableBuilder& table) {
  table.add(
      "bri", 0x330, {in(Branch, "target")}, "Branches.",
      [](Context& c, Operands o) { c.transfer(Flow::Branch, o[0]); }, kTransfers);
  table.add(
      "br", 0x331, {in(Main, "address")}, "Jumps to an absolute address.",
      [](Context& c, Operands o) { c.transfer(Flow::Jump, c.m.get(o[0])); }, kTransfers);
  table.add("call", 0x0B0, {out(Main, "link"), in(Branch, "target")},
            "Saves the address of the next instruction, and branches.", call, kTransfers);
  add_conditional<[](int32_t x) { return x == 0; }>(table, "brz", 0x0C0, "Branches if x = 0.");
  add_conditional<[](int32_t x) { return x != 0; }>(table, "brnz", 0x0D0, "Branches unless x = 0.");
  add_conditional<[](int32_t x) { return x < 0; }>(table, "brneg", 0x0E0, "Branches if x < 0.");
  add_conditional<[](int32_t x) { return x >= 0; }>(table, "brpos", 0x0F0, "Branches if x >= 0.");
  table.add("brnzdec", 0x100, {in_out(Main, "count"), in(Branch, "target")},
            "Unless the count is 0, decrements it and branches.", branch_and_decrement, kTransfers);
}

void add_loops_and_exits(TableBuilder& table) {
  constexpr RowTraits kLoop{.transfers_control = true, .workers_only = true};
  constexpr std::string_view kRepeats = "Runs the next last_bundle + 1 bundles `count` times.";
  const OperandSpec last_bundle = unsigned_immediate("last_bundle", 8);
  table.add(
      "rpt", 0x332, {in(Main, "count"), last_bundle}, kRepeats,
      [](Context& c, Operands o) { c.transfer(Flow::Repeat, c.m.get(o[0])); }, kLoop);
  table.add(
      "rpt", 0x333, {unsigned_immediate("count", 12), last_bundle}, kRepeats,
      [](Context& c, Operands o) { c.transfer(Flow::Repeat, o[0]); }, kLoop);

  constexpr std::string_view kEnds = "Ends the worker, or the supervisor's program, whatever x is.";
  constexpr RowTraits kExits{.transfers_control = true, .waits_for_workers = true};
  const Semantics end = [](Context& c, Operands) { c.transfer(Flow::Exit); };
  table.add("exitz", 0x334, {in(Main, "x")}, kEnds, end, kExits);
  table.add("exitnz", 0x335, {in(Main, "x")}, kEnds, end, kExits);
  table.add("trap", 0x336, {unsigned_immediate("code", 8)}, "Faults, reporting the code.",
            [](Context& c, Operands o) {
              if (o[0] != kTrapIndexOutOfRange) raise_fault(FaultKind::Trap, "code {}", o[0]);
              raise_fault(FaultKind::Trap, "the index {} is out of range: it must be from {} to {}",
                          c.m.get<int32_t>(0), c.m.get<int32_t>(1), c.m.get<int32_t>(2));
            });
}

[[noreturn]] void refuse_csr(const char* mnemonic, Csr csr) {
  raise_fault(FaultKind::BadOperand, "a worker cannot '{}' {}", mnemonic, to_string(csr));
}

uint32_t read_csr(Context& c, Csr csr) {
  if (csr == Csr::CountL) return static_cast<uint32_t>(c.cycle);
  if (csr == Csr::CountU) return static_cast<uint32_t>(c.cycle >> 32);
  if (csr == Csr::WorkerBase) return c.m.get(kWorkerBaseRegister);
  if (c.supervisor != nullptr) return c.supervisor->read_csr(csr);
  if (csr == Csr::Wsr) return c.worker;
  if (csr == Csr::VertexBase) return c.m.get(kVertexBaseRegister);
  refuse_csr("get", csr);
}

void write_csr(Context& c, Csr csr, uint32_t value) {
  if (c.supervisor == nullptr) refuse_csr("put", csr);
  c.supervisor->write_csr(csr, value);
}

bool is_prng_state(Csr csr) { return csr >= Csr::Prng00 && csr <= Csr::Prng11; }

uint32_t& prng_state(Context& c, Csr csr) {
  return c.fp.prng.state[static_cast<int>(csr) - static_cast<int>(Csr::Prng00)];
}

uint32_t read_upper_csr(Context& c, Csr csr) {
  if (csr == Csr::FpCtl) return c.fp.control;
  if (csr == Csr::FpSts) return c.fp.status;
  if (csr == Csr::Tas) return std::bit_cast<uint32_t>(c.tas);
  if (is_prng_state(csr)) return prng_state(c, csr);
  refuse_csr("uget", csr);
}

void write_upper_csr(Context& c, Csr csr, uint32_t value) {
  if (csr == Csr::FpCtl) {
    c.fp.control = value;
  } else if (csr == Csr::FpClr) {
    c.fp.status &= ~value;
    if ((value & kFpClrZeroAccumulators) != 0) c.accumulators = {};
  } else if (csr == Csr::Tas) {
    c.tas = std::bit_cast<float>(value);
  } else if (csr == Csr::PrngSeed) {
    c.fp.prng.seed(value);
  } else if (is_prng_state(csr)) {
    prng_state(c, csr) = value;
  } else {
    refuse_csr("uput", csr);
  }
}

void add_csr_access(TableBuilder& table) {
  const OperandSpec csr = in(OperandKind::Csr, "csr");
  table.add("get", 0x338, {out(Main), csr}, "Reads a CSR.",
            [](Context& c, Operands o) { c.m.set(o[0], read_csr(c, Csr(o[1]))); });
  table.add("put", 0x339, {csr, in(Main, "x")}, "Writes a CSR.",
            [](Context& c, Operands o) { write_csr(c, Csr(o[0]), c.m.get(o[1])); });
  constexpr RowTraits kUpper{.effects = {.uses_accumulators = true}};
  table.add(
      "uget", 0x418, {out(Aux), csr}, "Reads a float or random CSR.",
      [](Context& c, Operands o) { c.a.set(o[0], read_upper_csr(c, Csr(o[1]))); }, kUpper);
  table.add(
      "uput", 0x419, {csr, in(Aux, "x")}, "Writes a float or random CSR.",
      [](Context& c, Operands o) { write_upper_csr(c, Csr(o[0]), c.a.get(o[1])); }, kUpper);
}

}  // namespace

void add_control_rows(TableBuilder& table) {
  add_branches(table);
  add_loops_and_exits(table);
  add_csr_access(table);
}

}  // namespace ipusim::table
