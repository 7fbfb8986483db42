// Loads and stores.
#include <array>
#include <string>

#include "isa/machine/packed_pointers.h"
#include "isa/table/table_builder.h"

namespace ipusim::table {
namespace {

using enum OperandKind;
using Quad = std::array<uint64_t, 2>;

using Place = MemoryAccess::Place;

RowTraits accessing(MemoryUse use, MemoryAccesses (*accesses)(const Context&, Operands)) {
  return {.memory = use, .effects = {.accesses = accesses}};
}

// What moves, and between memory and which registers.

template <typename T>
struct LoadMain {
  static constexpr uint32_t widen(uint32_t bits) { return static_cast<T>(bits); }
  static constexpr MemoryAccess kAccess{.bytes = sizeof(T), .widen = widen};
  static OperandSpec data() { return out(Main); }
  static void move(Context& c, int reg, uint32_t address) {
    c.m.set(reg, widen(c.memory.load<T>(address)));
  }
};

template <typename T>
struct LoadAux {
  static constexpr MemoryAccess kAccess{.bytes = sizeof(T), .place = Place::Aux};
  static OperandSpec data() { return out(kAuxKind<T>); }
  static void move(Context& c, int reg, uint32_t address) {
    c.a.set(reg, c.memory.load<T>(address));
  }
};

struct LoadHalfTwice {
  static constexpr uint32_t widen(uint32_t bits) { return (bits & 0xFFFF) * 0x1'0001U; }
  static constexpr MemoryAccess kAccess{.bytes = 2, .place = Place::Aux, .widen = widen};
  static OperandSpec data() { return out(Aux); }
  static void move(Context& c, int reg, uint32_t address) {
    c.a.set(reg, widen(c.memory.load<uint16_t>(address)));
  }
};

struct StoreMain {
  static constexpr MemoryAccess kAccess{.bytes = 4, .is_store = true};
  static OperandSpec data() { return in(Main, "src"); }
  static void move(Context& c, int reg, uint32_t address) { c.memory.store(address, c.m.get(reg)); }
};

template <typename T>
struct StoreAux {
  static constexpr MemoryAccess kAccess{.bytes = sizeof(T), .is_store = true, .place = Place::Aux};
  static OperandSpec data() { return in(kAuxKind<T>, "src"); }
  static void move(Context& c, int reg, uint32_t address) {
    c.memory.store(address, c.a.get<T>(reg));
  }
};

// How the address is formed.

/// The last operand, of kind `Kind`, is an offset or, if the form steps, a stride.
template <typename Transfer, OperandKind Kind, bool Steps>
struct Form {
  static uint32_t distance(const Context& c, Operands o) {
    return (Kind == Main ? c.m.get(o[3]) : o[3]) * Transfer::kAccess.bytes;
  }

  static uint32_t address(const Context& c, Operands o) {
    return c.m.get(o[1]) + c.m.get(o[2]) + (Steps ? 0 : distance(c, o));
  }

  static void execute(Context& c, Operands o) {
    const uint32_t next_delta = c.m.get(o[2]) + distance(c, o);
    Transfer::move(c, o[0], address(c, o));
    if constexpr (Steps) c.m.set(o[2], next_delta);
  }

  static MemoryAccesses accesses(const Context& c, Operands o) {
    MemoryAccess access = Transfer::kAccess;
    access.address = address(c, o);
    access.first = o[0];
    return {access};
  }

  static void add(TableBuilder& table, const std::string& mnemonic, uint32_t opcode,
                  const OperandSpec& last, std::string_view doc) {
    const OperandSpec delta = Steps ? in_out(Main, "delta") : in(Main, "delta");
    const MemoryUse use = Transfer::kAccess.is_store ? MemoryUse::Store : MemoryUse::Load;
    table.add(Steps ? mnemonic + "step" : mnemonic, opcode,
              {Transfer::data(), in(Main, "base"), delta, last}, doc, execute,
              accessing(use, accesses));
  }
};

/// Four forms. The one with a 12-bit offset has `long_opcode`; the others count from `opcode`.
template <typename Transfer>
void add_transfer(TableBuilder& table, const std::string& mnemonic, uint32_t long_opcode,
                  uint32_t opcode, std::string_view doc) {
  Form<Transfer, Immediate, false>::add(table, mnemonic, long_opcode,
                                        unsigned_immediate("offset", 12), doc);
  Form<Transfer, Main, false>::add(table, mnemonic, opcode, in(Main, "offset"), doc);
  Form<Transfer, Immediate, true>::add(table, mnemonic, opcode + 1, signed_immediate("stride", 8),
                                       doc);
  Form<Transfer, Main, true>::add(table, mnemonic, opcode + 2, in(Main, "stride"), doc);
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

/// Through pointer `index` of a register pair. The last pointer stores.
MemoryAccess paced(const Context& c, int pair, int index, int reg) {
  return {packed_pointer(c.m.get<uint64_t>(pair), index), kPaceWordBytes,
          index == kPacePointers - 1, Place::Aux, reg};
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
            "Loads dst0 from p0 and dst1 from p1.", load_two,
            accessing(MemoryUse::Load, [](const Context& c, Operands o) -> MemoryAccesses {
              return {paced(c, o[2], 0, o[0]), paced(c, o[2], 1, o[1])};
            }));
  table.add("ldst64pace", 0x382, {out(AuxPair), source, pointers, strides, select(2)},
            "Loads from p0 and stores to p2.", load_and_store,
            accessing(MemoryUse::Store, [](const Context& c, Operands o) -> MemoryAccesses {
              return {paced(c, o[2], 0, o[0]), paced(c, o[2], 2, o[1])};
            }));
  table.add(
      "ld2xst64pace", 0x383, {out(AuxQuad), source, pointers, strides, select(3)},
      "Loads the low pair from p0 and the high pair from p1, and stores to p2.", load_two_and_store,
      accessing(MemoryUse::Store, [](const Context& c, Operands o) -> MemoryAccesses {
        return {paced(c, o[2], 0, o[0]), paced(c, o[2], 1, o[0] + 2), paced(c, o[2], 2, o[1])};
      }));
  table.add("st64pace", 0x384, {source, pointers, strides, select(1)}, "Stores to p2.", store_one,
            accessing(MemoryUse::Store, [](const Context& c, Operands o) -> MemoryAccesses {
              return {paced(c, o[1], 2, o[0])};
            }));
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
