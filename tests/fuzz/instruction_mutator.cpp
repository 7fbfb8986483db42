// Few random words are instructions, and few of those get far. This starts from the random
// programs of the engines' tests, and changes whole instructions and their operands.
#include <algorithm>
#include <cstring>

#include "isa/instruction.h"
#include "tests/fuzz/fuzz.h"
#include "tests/sim/core/random_programs.h"
#include "tests/sim/core/test_tile.h"

namespace ipusim::testing {
namespace {

using Words = std::vector<uint32_t>;

constexpr int32_t kMemoryEnd = 0xE8000;

/// Tiles 2 and 3 trade words, and then use the host link and the IPU-Link.
std::string transfer_program(Dice& dice) {
  const int to = dice.among({0x84100, kMemoryEnd - 256, kMemoryEnd - 32});
  const int from = dice.among({0x84000, kMemoryEnd - 512, kMemoryEnd - 128});
  return fmt::format(
      "setzi $m1, 1; sync host\nagain: sync internal\n"
      "delaypic 1, {}; delayxpic 1, {}; delay 60; {} 16, {}; delay 120; sync receive\n"
      "brnzdec $m1, again; sync external; setzi $m0, 1; put $HOST_TRANSFER, $m0; sync host\n"
      "exitz $m15\n",
      to, dice.among({2, 3, 0x4002}), dice.among({"send", "send64"}), from);
}

Words new_program(Dice& dice) {
  const int kind = dice.between(0, 5);
  const std::string source = kind == 0   ? random_program(dice)
                             : kind == 1 ? random_amp_program(dice, dice.one_in(2))
                             : kind == 2 ? random_copy_program(dice, dice.one_in(2))
                             : kind == 3 ? random_paced_copy_program(dice)
                             : kind == 4 ? random_exchange_program(dice)
                                         : transfer_program(dice);
  const Executable program = assemble_tile(source);
  const Blob& code = program.blobs[program.tiles[TestTile::kTile].segments[0].blob];
  Words words(1 + code.bytes.size() / kInstructionBytes, dice.word());
  std::memcpy(&words[1], code.bytes.data(), code.bytes.size());
  return words;
}

int32_t new_operand(Dice& dice, const OperandSpec& spec, int32_t old) {
  while (true) {
    const int32_t edge = dice.among<int32_t>({kCode, kInterleaved, kMemoryEnd, kMemoryEnd, 0});
    const int32_t value =
        dice.among({old + spec.step * dice.between(-4, 4), edge + 4 * dice.between(-40, 4),
                    dice.among({spec.min, spec.max}),
                    spec.min + spec.step * dice.between(0, (spec.max - spec.min) / spec.step)});
    if (spec.accepts(value)) return value;
  }
}

uint32_t new_instruction(Dice& dice, uint32_t old) {
  const std::span<const Instruction> table = instruction_table();
  const DecodedInstruction before = decode(old).value_or(DecodedInstruction{});
  const bool keeps_pipe = before.row != nullptr && !dice.one_in(4);
  const Instruction* row = nullptr;
  do {
    row = &table[dice.word() % table.size()];
  } while (keeps_pipe && row->pipe != before.row->pipe);
  OperandValues operands = before.operands;
  for (size_t i = 0; i < row->operands.size(); ++i) {
    const OperandSpec& spec = row->operands[i];
    if (!spec.accepts(operands[i])) operands[i] = new_operand(dice, spec, 0);
  }
  return encode(*row, operands, before.starts_bundle && row->pipe == Pipe::Main);
}

uint32_t with_new_operand(Dice& dice, uint32_t word) {
  std::optional<DecodedInstruction> decoded = decode(word);
  if (!decoded || decoded->row->operands.empty()) return new_instruction(dice, word);
  const size_t index = dice.word() % decoded->row->operands.size();
  decoded->operands[index] =
      new_operand(dice, decoded->row->operands[index], decoded->operands[index]);
  return encode(*decoded->row, decoded->operands, decoded->starts_bundle);
}

void mutate(Dice& dice, Words& words) {
  const auto any = [&] { return words.begin() + dice.between(1, std::ssize(words) - 1); };
  const auto place = any();
  const int kind = dice.between(0, 19);
  if (kind == 0) words[0] = dice.word();
  if (kind == 1) words.erase(place);
  if (kind == 2) words.insert(place, new_instruction(dice, *place));
  if (kind == 3) *place ^= kBundleBit;
  if (kind == 4) *place = *any();
  if (kind >= 5)
    *place = kind < 10 ? new_instruction(dice, *place) : with_new_operand(dice, *place);
}

}  // namespace
}  // namespace ipusim::testing

size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size, unsigned seed) {
  using namespace ipusim::testing;
  Dice dice(seed);
  if (dice.one_in(16)) return LLVMFuzzerMutate(data, size, max_size);
  Words words(size / sizeof(uint32_t));
  if (words.size() < 2 || dice.one_in(100)) {
    words = new_program(dice);
  } else {
    std::memcpy(words.data(), data, words.size() * sizeof(uint32_t));
    mutate(dice, words);
  }
  size = std::min(words.size() * sizeof(uint32_t), max_size);
  std::memcpy(data, words.data(), size);
  return size;
}
