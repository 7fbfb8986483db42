// Constants, logic and lane moves. Most exist in both pipes, each on its own registers.
#include "isa/table/table_builder.h"
#include "isa/wide_constants.h"

namespace ipusim::table {
namespace {

using enum OperandKind;

constexpr auto kAnd = [](auto x, auto y) { return x & y; };
constexpr auto kAndNot = [](auto x, auto y) { return x & ~y; };
constexpr auto kOr = [](auto x, auto y) { return x | y; };
constexpr auto kOrHigh = [](auto x, auto y) { return x | y << kSetziBits; };
constexpr auto kXor = [](auto x, auto y) { return x ^ y; };
constexpr auto kXnor = [](auto x, auto y) { return ~(x ^ y); };

/// Half `First` of x below half `Second` of y, where 0 is the low half.
template <int First, int Second>
constexpr auto kHalves = []<typename T>(T x, T y) {
  constexpr int kBits = 4 * sizeof(T);
  constexpr T kLow = (T{1} << kBits) - 1;
  return ((x >> (First * kBits)) & kLow) | (y >> (Second * kBits)) << kBits;
};

template <OperandKind Kind>
auto& file(Context& c) {
  if constexpr (Kind == Main) {
    return c.m;
  } else {
    return c.a;
  }
}

template <OperandKind Kind, auto F>
void add_binary(TableBuilder& table, const char* mnemonic, uint32_t opcode, std::string_view doc) {
  using T = std::conditional_t<Kind == AuxPair, uint64_t, uint32_t>;
  table.add(mnemonic, opcode, {out(Kind), in(Kind, "x"), in(Kind, "y")}, doc,
            [](Context& c, Operands o) {
              auto& r = file<Kind>(c);
              r.set(o[0], F(r.template get<T>(o[1]), r.template get<T>(o[2])));
            });
}

template <OperandKind Kind, auto F>
void add_with_immediate(TableBuilder& table, const char* mnemonic, uint32_t opcode,
                        std::string_view doc) {
  table.add(mnemonic, opcode, {out(Kind), in(Kind, "x"), unsigned_immediate("y", 12)}, doc,
            [](Context& c, Operands o) {
              auto& r = file<Kind>(c);
              r.set(o[0], F(r.get(o[1]), static_cast<uint32_t>(o[2])));
            });
}

template <OperandKind Kind>
void add_rows_of_both_pipes(TableBuilder& table, uint32_t first, uint32_t setzi_opcode) {
  table.add(Kind == Main ? "nop" : "fnop", first, {}, "Does nothing.", [](Context&, Operands) {});
  table.add("setzi", setzi_opcode, {out(Kind), unsigned_immediate("value", kSetziBits)},
            "Sets a constant. `orhi` supplies the top 12 bits.",
            [](Context& c, Operands o) { file<Kind>(c).set(o[0], o[1]); });
  add_binary<Kind, kAnd>(table, "and", first + 1, "x AND y.");
  add_with_immediate<Kind, kAnd>(table, "and", first + 2, "x AND y.");
  add_binary<Kind, kAndNot>(table, "andc", first + 3, "x AND NOT y.");
  add_with_immediate<Kind, kAndNot>(table, "andc", first + 4, "x AND NOT y.");
  add_binary<Kind, kOr>(table, "or", first + 5, "x OR y.");
  add_with_immediate<Kind, kOr>(table, "or", first + 6, "x OR y.");
  add_with_immediate<Kind, kOrHigh>(table, "orhi", first + 7,
                                    "x OR (y << 20): the tile's `or` with a top-12-bit immediate.");
  add_binary<Kind, kHalves<0, 0>>(table, "sort4x16lo", first + 8, "{x.low, y.low}, of 16 bits.");
  add_binary<Kind, kHalves<1, 1>>(table, "sort4x16hi", first + 9, "{x.high, y.high}, of 16 bits.");
  add_binary<Kind, kHalves<1, 0>>(table, "roll16", first + 10, "{x.high, y.low}, of 16 bits.");
}

template <typename T>
void add_not(TableBuilder& table, const char* mnemonic, uint32_t opcode) {
  table.add(mnemonic, opcode, {out(kAuxKind<T>), in(kAuxKind<T>, "x")}, "NOT x.",
            [](Context& c, Operands o) { c.a.set(o[0], ~c.a.get<T>(o[1])); });
}

}  // namespace

void add_bitwise_rows(TableBuilder& table) {
  add_rows_of_both_pipes<Main>(table, 0x320, 0x0A0);
  add_binary<Main, kXor>(table, "xor", 0x32B, "x XOR y.");
  add_binary<Main, kXnor>(table, "xnor", 0x32C, "NOT (x XOR y).");
  table.add("atom", 0x32D, {out(Main), in(Aux, "x")}, "Copies an aux register's bits.",
            [](Context& c, Operands o) { c.m.set(o[0], c.a.get(o[1])); });

  add_rows_of_both_pipes<Aux>(table, 0x400, 0x7F0);
  add_not<uint32_t>(table, "not", 0x40B);
  add_not<uint64_t>(table, "not64", 0x410);
  add_binary<AuxPair, kAnd>(table, "and64", 0x411, "x AND y.");
  add_binary<AuxPair, kAndNot>(table, "andc64", 0x412, "x AND NOT y.");
  add_binary<AuxPair, kOr>(table, "or64", 0x413, "x OR y.");
  add_binary<AuxPair, kHalves<0, 0>>(table, "sort4x32lo", 0x414, "{x.low, y.low}, of 32 bits.");
  add_binary<AuxPair, kHalves<1, 1>>(table, "sort4x32hi", 0x415, "{x.high, y.high}, of 32 bits.");
  add_binary<AuxPair, kHalves<1, 0>>(table, "roll32", 0x416, "{x.high, y.low}, of 32 bits.");
}

}  // namespace ipusim::table
