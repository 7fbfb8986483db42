// Integer arithmetic and comparisons, in the main pipe.
#include <algorithm>
#include <bit>

#include "isa/table/table_builder.h"

namespace ipusim::table {
namespace {

using enum OperandKind;
using Binary = uint32_t (*)(uint32_t, uint32_t);
using Unary = uint32_t (*)(uint32_t);

int32_t as_signed(uint32_t x) { return static_cast<int32_t>(x); }

uint32_t sum(uint32_t x, uint32_t y) { return x + y; }
uint32_t product(uint32_t x, uint32_t y) { return x * y; }
uint32_t smaller(uint32_t x, uint32_t y) { return std::min(as_signed(x), as_signed(y)); }
uint32_t larger(uint32_t x, uint32_t y) { return std::max(as_signed(x), as_signed(y)); }
uint32_t equal(uint32_t x, uint32_t y) { return x == y ? 1 : 0; }
uint32_t unequal(uint32_t x, uint32_t y) { return x != y ? 1 : 0; }
uint32_t signed_less(uint32_t x, uint32_t y) { return as_signed(x) < as_signed(y) ? 1 : 0; }
uint32_t unsigned_less(uint32_t x, uint32_t y) { return x < y ? 1 : 0; }
uint32_t shift_left(uint32_t x, uint32_t y) { return x << (y % 32); }
uint32_t shift_right(uint32_t x, uint32_t y) { return x >> (y % 32); }
uint32_t shift_right_signed(uint32_t x, uint32_t y) { return as_signed(x) >> (y % 32); }
uint32_t magnitude(uint32_t x) { return as_signed(x) < 0 ? 0 - x : x; }
uint32_t leading_zeros(uint32_t x) { return std::countl_zero(x); }
uint32_t set_bits(uint32_t x) { return std::popcount(x); }

/// Two forms: `y` is a register, or the given immediate.
template <Binary F>
void add_binary(TableBuilder& table, const char* mnemonic, uint32_t register_opcode,
                uint32_t immediate_opcode, const OperandSpec& constant, std::string_view doc) {
  table.add(mnemonic, register_opcode, {out(Main), in(Main, "x"), in(Main, "y")}, doc,
            [](Context& c, Operands o) { c.m.set(o[0], F(c.m.get(o[1]), c.m.get(o[2]))); });
  table.add(mnemonic, immediate_opcode, {out(Main), in(Main, "x"), constant}, doc,
            [](Context& c, Operands o) { c.m.set(o[0], F(c.m.get(o[1]), o[2])); });
}

template <Unary F>
void add_unary(TableBuilder& table, const char* mnemonic, uint32_t opcode, std::string_view doc) {
  table.add(mnemonic, opcode, {out(Main), in(Main, "x")}, doc,
            [](Context& c, Operands o) { c.m.set(o[0], F(c.m.get(o[1]))); });
}

}  // namespace

void add_integer_rows(TableBuilder& table) {
  const OperandSpec i16 = signed_immediate("y", 16);
  const OperandSpec distance = unsigned_immediate("y", 5);

  add_binary<sum>(table, "add", 0x300, 0x010, i16, "x + y, wrapping.");
  table.add("sub", 0x301, {out(Main), in(Main, "x"), in(Main, "y")}, "x - y, wrapping.",
            [](Context& c, Operands o) { c.m.set(o[0], c.m.get(o[1]) - c.m.get(o[2])); });
  table.add("sub", 0x020, {out(Main), in(Main, "x"), i16}, "y - x: the immediate is the minuend.",
            [](Context& c, Operands o) { c.m.set(o[0], o[2] - c.m.get(o[1])); });
  add_binary<product>(table, "mul", 0x302, 0x030, i16, "The low 32 bits of x * y.");
  add_binary<smaller>(table, "min", 0x303, 0x040, i16, "The smaller, signed.");
  add_binary<larger>(table, "max", 0x304, 0x050, i16, "The larger, signed.");
  add_binary<equal>(table, "cmpeq", 0x305, 0x060, i16, "1 if x = y, else 0.");
  add_binary<unequal>(table, "cmpne", 0x306, 0x070, i16, "0 if x = y, else 1.");
  add_binary<signed_less>(table, "cmpslt", 0x307, 0x080, i16, "1 if x < y, signed, else 0.");
  add_binary<unsigned_less>(table, "cmpult", 0x308, 0x090, i16, "1 if x < y, unsigned, else 0.");
  add_binary<shift_left>(table, "shl", 0x309, 0x30A, distance, "Shifts left by y mod 32.");
  add_binary<shift_right>(table, "shr", 0x30B, 0x30C, distance,
                          "Shifts right by y mod 32, filling with zeros.");
  add_binary<shift_right_signed>(table, "shrs", 0x30D, 0x30E, distance,
                                 "Shifts right by y mod 32, filling with the sign.");
  add_unary<magnitude>(table, "abs", 0x310, "The magnitude; -2^31 stays as it is.");
  add_unary<leading_zeros>(table, "clz", 0x311, "Counts leading zero bits.");
  add_unary<set_bits>(table, "popc", 0x312, "Counts set bits.");
  table.add("movz", 0x313, {in_out(Main, "dst"), in(Main, "condition"), in(Main, "x")},
            "Copies x if the condition is not zero.", [](Context& c, Operands o) {
              c.m.set(o[0], c.m.get(c.m.get(o[1]) != 0 ? o[2] : o[0]));
            });
}

}  // namespace ipusim::table
