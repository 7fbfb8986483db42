#include "isa/machine/effects.h"

#include <random>

#include "isa/machine/context.h"
#include "isa/machine/instruction_fault.h"
#include "isa/machine/packed_pointers.h"
#include "tests/catch.h"

namespace ipusim {
namespace {

/// A worker with random registers and memory, in which every address is valid.
class Bench {
 public:
  Bench() : bytes_(target_.tile_bytes), context({target_, bytes_, target_.memory_base}, weights) {
    for (std::byte& byte : bytes_) byte = static_cast<std::byte>(random_());
  }

  /// Gives each operand registers of its own.
  DecodedInstruction prepare(const Instruction& row) {
    for (int reg = 0; reg < kGeneralAuxRegisters; ++reg) context.a.set(reg, small_floats());
    for (float& value : context.accumulators.working) value = static_cast<float>(random_() % 9);
    for (float& value : context.accumulators.staging) value = static_cast<float>(random_() % 9);
    for (uint64_t& word : weights.words) word = uint64_t{small_floats()} << 32 | small_floats();
    DecodedInstruction instruction{&row};
    int main = 0;
    int aux = 0;
    for (size_t i = 0; i < row.operands.size(); ++i) {
      const OperandSpec& operand = row.operands[i];
      int32_t& value = instruction.operands[i];
      if (is_aux(operand.kind)) {
        value = std::exchange(aux, aux + std::max<int>(2, operand.step));
      } else if (is_main(operand.kind)) {
        value = std::exchange(main, main + 2);
        set_main(operand.name, value);
      } else {
        value = operand.kind == OperandKind::Csr ? static_cast<int>(Csr::Tas) : operand.max % 4;
      }
    }
    return instruction;
  }

  const std::vector<std::byte>& bytes() const { return bytes_; }
  size_t offset_of(uint32_t address) const { return address - target_.memory_base; }

 private:
  /// Between 0.5 and 2 as an f32, and as two f16.
  uint32_t small_floats() { return 0x3F00'3800 | (random_() & 0x00FF'07FF); }

  void set_main(std::string_view name, int reg) {
    const uint32_t base = target_.interleaved_base;
    if (name == "pointers") {
      context.m.set(reg, pack_pointers(base + 64, base + 136, target_.memory_base + 256));
    } else {
      context.m.set(reg, name == "base" ? base : 16 * static_cast<uint32_t>(1 + random_() % 50));
    }
  }

  Target target_ = load_target("mk2");
  std::mt19937 random_{1};
  std::vector<std::byte> bytes_;

 public:
  Weights weights;
  Context context;
};

uint32_t register_of(const Context& context, const MemoryAccess& access, int word) {
  return access.place == MemoryAccess::Place::Main ? context.m.get(access.first + word)
                                                   : context.a.get(access.first + word);
}

TEST_CASE("each load and store moves just what its effects say") {
  Bench bench;
  for (const Instruction& row : instruction_table()) {
    if (row.memory == MemoryUse::None || row.pipe == Pipe::Supervisor) continue;
    CAPTURE(row.mnemonic, row.opcode);
    const DecodedInstruction instruction = bench.prepare(row);
    const Context before = bench.context;
    std::vector<std::byte> expected = bench.bytes();
    const MemoryAccesses accesses = memory_accesses(instruction, before);
    row.execute(bench.context, instruction.operands);

    REQUIRE(accesses.back().is_store == (row.memory == MemoryUse::Store));
    for (const MemoryAccess& access : accesses) {
      for (uint32_t done = 0; done < access.bytes; done += 4) {
        std::byte* place = &expected[bench.offset_of(access.address + done)];
        uint32_t word = 0;
        if (access.is_store) {
          word = register_of(before, access, static_cast<int>(done / 4));
          std::memcpy(place, &word, 4);
        } else {
          std::memcpy(&word, place, std::min(access.bytes, 4U));
          CHECK(register_of(bench.context, access, static_cast<int>(done / 4)) ==
                (access.widen ? access.widen(word) : word));
        }
      }
    }
    CHECK(std::memcmp(bench.bytes().data(), expected.data(), expected.size()) == 0);
  }
}

bool same_sums(const Context& a, const Context& b) {
  return a.accumulators.working == b.accumulators.working &&
         a.accumulators.staging == b.accumulators.staging && a.tas == b.tas;
}

TEST_CASE("the effects of an aux instruction own up to accumulators and weights") {
  Bench bench;
  for (const Instruction& row : instruction_table()) {
    if (row.pipe != Pipe::Aux) continue;
    CAPTURE(row.mnemonic);
    const DecodedInstruction instruction = bench.prepare(row);
    Context plain = bench.context;
    Context unweighted = plain;
    Weights zeros;
    unweighted.weights = &zeros;
    row.execute(plain, instruction.operands);
    row.execute(unweighted, instruction.operands);
    CHECK(effects_of(row).reads_weights == !same_sums(plain, unweighted));
    CHECK((effects_of(row).uses_accumulators || same_sums(plain, bench.context)));
  }
}

}  // namespace
}  // namespace ipusim
