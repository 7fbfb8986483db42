// Loads and stores.
#include <array>
#include <string>

#include "isa/machine/packed_pointers.h"
#include "isa/table/table_builder.h"

namespace ipusim::table {
namespace {

using enum OperandKind;
using Quad = std::array<uint64_t, 2>;

constexpr RowTraits kLoads{.memory = MemoryUse::Load};
constexpr RowTraits kStores{.memory = MemoryUse::Store};

// What moves, and between memory and which registers.

template <typename T>
struct LoadMain {
  static constexpr uint32_t kBytes = sizeof(T);
  static constexpr RowTraits kTraits = kLoads;
  static OperandSpec data() { return out(Main); }
  static void move(Context& c, int reg, uint32_t address) {
    c.m.set(reg, static_cast<uint32_t>(c.memory.load<T>(address)));
  }
};

template <typename T>
struct LoadAux {
  static constexpr uint32_t kBytes = sizeof(T);
  static constexpr RowTraits kTraits = kLoads;
  static OperandSpec data() { return out(kAuxKind<T>); }
  static void move(Context& c, int reg, uint32_t address) {
    c.a.set(reg, c.memory.load<T>(address));
  }
};

struct LoadHalfTwice {
  static constexpr uint32_t kBytes = 2;
  static constexpr RowTraits kTraits = kLoads;
  static OperandSpec data() { return out(Aux); }
  static void move(Context& c, int reg, uint32_t address) {
    c.a.set(reg, c.memory.load<uint16_t>(address) * 0x1'0001U);
  }
};

struct StoreMain {
  static constexpr uint32_t kBytes = 4;
  static constexpr RowTraits kTraits = kStores;
  static OperandSpec data() { return in(Main, "src"); }
  static void move(Context& c, int reg, uint32_t address) { c.memory.store(address, c.m.get(reg)); }
};

template <typename T>
struct StoreAux {
  static constexpr uint32_t kBytes = sizeof(T);
  static constexpr RowTraits kTraits = kStores;
  static OperandSpec data() { return in(kAuxKind<T>, "src"); }
  static void move(Context& c, int reg, uint32_t address) {
    c.memory.store(address, c.a.get<T>(reg));
  }
};

// How the address is formed.

template <OperandKind Kind>
uint32_t elements(const Context& c, Operands o) {
  return Kind == Main ? c.m.get(o[3]) : o[3];
}

template <typename Transfer, OperandKind Offset>
void at_offset(Context& c, Operands o) {
  const uint32_t offset = elements<Offset>(c, o) * Transfer::kBytes;
  Transfer::move(c, o[0], c.m.get(o[1]) + c.m.get(o[2]) + offset);
}

template <typename Transfer, OperandKind Stride>
void then_step(Context& c, Operands o) {
  const uint32_t delta = c.m.get(o[2]);
  const uint32_t stride = elements<Stride>(c, o) * Transfer::kBytes;
  Transfer::move(c, o[0], c.m.get(o[1]) + delta);
  c.m.set(o[2], delta + stride);
}

/// Four forms. The one with a 12-bit offset has `long_opcode`; the others count from `opcode`.
template <typename Transfer>
void add_transfer(TableBuilder& table, const std::string& mnemonic, uint32_t long_opcode,
                  uint32_t opcode, std::string_view doc) {
  constexpr RowTraits kTraits = Transfer::kTraits;
  const OperandSpec data = Transfer::data();
  const OperandSpec base = in(Main, "base");
  const OperandSpec delta = in(Main, "delta");
  const OperandSpec stepped = in_out(Main, "delta");
  table.add(mnemonic, long_opcode, {data, base, delta, unsigned_immediate("offset", 12)}, doc,
            at_offset<Transfer, Immediate>, kTraits);
  table.add(mnemonic, opcode, {data, base, delta, in(Main, "offset")}, doc,
            at_offset<Transfer, Main>, kTraits);
  table.add(mnemonic + "step", opcode + 1, {data, base, stepped, signed_immediate("stride", 8)},
            doc, then_step<Transfer, Immediate>, kTraits);
  table.add(mnemonic + "step", opcode + 2, {data, base, stepped, in(Main, "stride")}, doc,
            then_step<Transfer, Main>, kTraits);
}

/// The three pointers of a `pace` instruction, whose last three operands start at `first`.
class Pace {
 public:
  Pace(Context& c, Operands o, int first)
      : c_(c), pair_(o[first]), strides_(c.m.get(o[first + 1])), selectors_(o[first + 2]) {
    const auto packed = c.m.get<uint64_t>(pair_);
    pointers_ = {packed_pointer(packed, 0), packed_pointer(packed, 1), packed_pointer(packed, 2)};
  }

  uint64_t load(int pointer) const { return c_.memory.load<uint64_t>(pointers_[pointer]); }
  void store(int reg) const { c_.memory.store(pointers_[2], c_.a.get<uint64_t>(reg)); }

  void require_different_banks(int first, int second) const {
    c_.memory.require_different_banks(pointers_[first], pointers_[second]);
  }

  template <int... Used>
  void advance() {
    int position = 0;
    ((pointers_[Used] += pace_stride(strides_, selectors_, position++)), ...);
    c_.m.set(pair_, pack_pointers(pointers_[0], pointers_[1], pointers_[2]));
  }

 private:
  Context& c_;
  int pair_;
  uint32_t strides_;
  int32_t selectors_;
  std::array<uint32_t, 3> pointers_;
};

void load_two(Context& c, Operands o) {
  Pace pace(c, o, 2);
  c.a.set(o[0], pace.load(0));
  c.a.set(o[1], pace.load(1));
  pace.require_different_banks(0, 1);
  pace.advance<0, 1>();
}

void load_and_store(Context& c, Operands o) {
  Pace pace(c, o, 2);
  const uint64_t loaded = pace.load(0);
  pace.store(o[1]);
  pace.require_different_banks(0, 2);
  c.a.set(o[0], loaded);
  pace.advance<0, 2>();
}

void load_two_and_store(Context& c, Operands o) {
  Pace pace(c, o, 2);
  const uint64_t low = pace.load(0);
  const uint64_t high = pace.load(1);
  pace.store(o[1]);
  pace.require_different_banks(0, 1);
  pace.require_different_banks(0, 2);
  pace.require_different_banks(1, 2);
  c.a.set(o[0], low);
  c.a.set(o[0] + 2, high);
  pace.advance<0, 1, 2>();
}

void store_one(Context& c, Operands o) {
  Pace pace(c, o, 1);
  pace.store(o[0]);
  pace.advance<2>();
}

void add_paced(TableBuilder& table) {
  const OperandSpec pointers = in_out(MainPair, "pointers");
  const OperandSpec strides = in(Main, "strides");
  const OperandSpec source = in(AuxPair, "src");
  const auto select = [](int used) { return unsigned_immediate("select", 2 * used); };
  table.add("tapack", 0x380, {out(MainPair), in(Main, "p0"), in(Main, "p1"), in(Main, "p2")},
            "Packs three addresses at bits 0, 21 and 42.", [](Context& c, Operands o) {
              c.m.set(o[0], pack_pointers(c.m.get(o[1]), c.m.get(o[2]), c.m.get(o[3])));
            });
  table.add("ld2x64pace", 0x381,
            {out(AuxPair, "dst0"), out(AuxPair, "dst1"), pointers, strides, select(2)},
            "Loads dst0 from p0 and dst1 from p1.", load_two, kLoads);
  table.add("ldst64pace", 0x382, {out(AuxPair), source, pointers, strides, select(2)},
            "Loads from p0 and stores to p2.", load_and_store, kStores);
  table.add("ld2xst64pace", 0x383, {out(AuxQuad), source, pointers, strides, select(3)},
            "Loads the low pair from p0 and the high pair from p1, and stores to p2.",
            load_two_and_store, kStores);
  table.add("st64pace", 0x384, {source, pointers, strides, select(1)}, "Stores to p2.", store_one,
            kStores);
}

}  // namespace

void add_memory_rows(TableBuilder& table) {
  add_transfer<LoadMain<uint8_t>>(table, "ldz8", 0x110, 0x340, "Loads 8 bits, zero-extended.");
  add_transfer<LoadMain<int8_t>>(table, "lds8", 0x120, 0x344, "Loads 8 bits, sign-extended.");
  add_transfer<LoadMain<uint16_t>>(table, "ldz16", 0x130, 0x348, "Loads 16 bits, zero-extended.");
  add_transfer<LoadMain<int16_t>>(table, "lds16", 0x140, 0x34C, "Loads 16 bits, sign-extended.");
  add_transfer<LoadHalfTwice>(table, "ldb16", 0x150, 0x350, "Loads 16 bits into both halves.");
  add_transfer<LoadMain<uint32_t>>(table, "ld32", 0x160, 0x354, "Loads 32 bits.");
  add_transfer<LoadAux<uint32_t>>(table, "ld32", 0x170, 0x358, "Loads 32 bits.");
  add_transfer<LoadAux<uint64_t>>(table, "ld64", 0x180, 0x35C, "Loads 64 bits.");
  add_transfer<LoadAux<Quad>>(table, "ld128", 0x190, 0x360,
                              "Loads 128 bits from the interleaved region.");
  add_transfer<StoreMain>(table, "st32", 0x1A0, 0x364, "Stores 32 bits.");
  add_transfer<StoreAux<uint32_t>>(table, "st32", 0x1B0, 0x368, "Stores 32 bits.");
  add_transfer<StoreAux<uint64_t>>(table, "st64", 0x1C0, 0x36C, "Stores 64 bits.");
  add_paced(table);
}

}  // namespace ipusim::table
