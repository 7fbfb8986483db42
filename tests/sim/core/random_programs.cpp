#include "tests/sim/core/random_programs.h"

#include <fmt/core.h>

#include <algorithm>

#include "isa/csr.h"
#include "isa/disassembler.h"
#include "isa/instruction.h"
#include "isa/register_use.h"
#include "sim/core/issue.h"
#include "tests/sim/core/test_tile.h"

namespace ipusim::testing {
namespace {

std::string load_weights(Dice& dice) {
  std::string text =
      fmt::format("setzi $m2, {}; put $CCCSLOAD, $m2\n", 0x50000 + 8 * dice.between(0, 99));
  for (int word = 0; word < 64; ++word) text += fmt::format("ld64putcs {}\n", word);
  return text;
}

std::string set_float_control(Dice& dice) {
  const uint32_t modes = dice.among({0U, 0U, 0U, kFpStochasticRounding, kFpNanOnOverflow});
  const uint32_t control =
      modes | dice.between(0, 7) << kFpRoundingShift | (dice.one_in(20) ? kFpOverflow : 0);
  return fmt::format("setzi $m2, {}; orhi $m2, $m2, {}; put $FP_ICTL, $m2\n", control & 0xFFFFF,
                     control >> 20);
}

/// Stores the registers, the float flags and the accumulators at m13, and ends the worker.
std::string reveal_state() {
  std::string text = store_registers() + "uget $a0, $FP_STS; st32 $a0, $m13, $m15, 20\n";
  for (int i = 0; i < 17; ++i) {
    text += fmt::format("f32sisov2amp $a0:1, $a15, $a14:15, {}; st64 $a0:1, $m13, $m15, {}\n",
                        i < 8 ? 7 - i : i % 8, 11 + i);
  }
  return text + "exitz $m15\n";
}

/// Workers compute in m0-m5. m6 is a delta from m13, m7 is zero, m8:9 are packed pointers with
/// the strides m10, and m11 counts a loop.
class ProgramWriter {
 public:
  explicit ProgramWriter(Dice& dice) : dice_(dice) {}

  std::string write() {
    std::string text = load_weights(dice_) + set_float_control(dice_);
    text += "setzi $m8, worker; setzi $m9, 0x84000\n";
    if (dice_.one_in(2)) text += "runall $m8, $m9, 0x2000\n";
    // Regions 6 to 9 are no part of that launch.
    for (int region = 6; region < 10; ++region) {
      for (int i = dice_.between(0, 12); i > 0; --i)
        text += format_instruction(instruction(Pipe::Supervisor)) + "\n";
      text += fmt::format("setzi $m9, {}; run $m8, $m9, 0\n", 0x84000 + 0x8000 * region);
      text += fmt::format(
          ".step s{0}\nget $m0, $COUNT_L; setzi $m1, 0x54000; st32 $m0, $m1, $m15, {0}\n", region);
    }
    text += "exitz $m15\nworker:\n" + load_registers() + R"(
        get $m6, $WSR; shl $m6, $m6, 14; setzi $m7, 0x62000; add $m6, $m6, $m7; setzi $m7, 0x52000
        tapack $m8:9, $m13, $m7, $m6; setzi $m6, 0; setzi $m7, 0; setzi $m10, 0xFFC02
    )";
    for (int i = dice_.between(3, 12); i > 0; --i) text += block(i);
    return text + reveal_state();
  }

 private:
  std::string block(int id) {
    switch (dice_.between(0, 5)) {
      case 0:
        return fmt::format("setzi $m11, {0}\nl{1}:\n{2}brnzdec $m11, l{1}\n", dice_.between(0, 5),
                           id, issues(false));
      case 1:
        return fmt::format("{{ {0} $m{1}, l{2}; {3} }}\n{4}l{2}:\n",
                           dice_.among({"brz", "brnz", "brneg", "brpos"}), dice_.between(0, 5), id,
                           format_instruction(instruction(Pipe::Aux)), issues(false));
      case 2:
        return fmt::format(".align 8\n{{ rpt {0}, (l{1} - .) / 8 - 2; fnop }}\n{2}l{1}:\n",
                           dice_.between(0, 9), id, issues(true));
      case 3:
        // Into the middle of a bundle, and of a loop body.
        return fmt::format(".align 8\nbri . + {0}\nrpt 2, (l{1} - . - 4) / 8 - 1\n{2}l{1}:\n",
                           dice_.among({8, 12}), id, issues(true));
      case 4:
        return fmt::format(
            "and $m0, $m0, 63; add $m0, $m0, -5; brnz $m0, l{0}; ld64 $a0:1, $m1, $m15, 0; l{0}:\n",
            id);
      default:
        return issues(false);
    }
  }

  std::string issues(bool only_bundles) {
    std::string text;
    for (int count = dice_.between(1, 8); count > 0;) {
      const DecodedInstruction main = instruction(Pipe::Main);
      const DecodedInstruction aux = instruction(Pipe::Aux);
      if ((aux_writes(main) & aux_writes(aux)) != 0) continue;
      const bool bundled = only_bundles || dice_.one_in(2);
      text += fmt::format("{}{}\n{}{}\n", bundled ? "{ " : "", format_instruction(main),
                          format_instruction(aux), bundled ? " }" : "");
      --count;
    }
    return text;
  }

  static bool suits(const Instruction& row, Pipe pipe) {
    const std::string_view name = row.mnemonic;
    if (row.transfers_control || name == "trap" || name == "put" || name == "tapack") return false;
    if (pipe != Pipe::Supervisor) return row.pipe == pipe;
    return row.pipe == Pipe::Main && row.supervisor_may_issue && row.memory == MemoryUse::None &&
           name != "get";
  }

  DecodedInstruction instruction(Pipe pipe) {
    const auto table = instruction_table();
    DecodedInstruction result;
    do {
      result.row = &table[dice_.word() % table.size()];
    } while (!suits(*result.row, pipe));
    for (size_t i = 0; i < result.row->operands.size(); ++i) {
      result.operands[i] = operand(*result.row, result.row->operands[i]);
    }
    return result;
  }

  int32_t operand(const Instruction& row, const OperandSpec& spec) {
    const bool in_register = spec.kind == OperandKind::Main;
    if (spec.name == "base") return kVertexBaseRegister;
    if (spec.name == "delta") return 6;
    if (spec.name == "pointers") return 8;
    if (spec.name == "strides") return 10;
    if (spec.name == "offset") return in_register ? 7 : dice_.between(0, 50);
    if (spec.name == "stride") return in_register ? 7 : dice_.between(-1, 1) * per_quad(row);
    if (spec.kind == OperandKind::Csr) return static_cast<int32_t>(csr_for(row));
    if (in_register) return dice_.one_in(12) ? kZeroRegister : dice_.between(0, 5);
    while (true) {
      const int32_t value =
          spec.min + spec.step * dice_.between(0, (spec.max - spec.min) / spec.step);
      if (spec.accepts(value)) return value;
    }
  }

  /// The stride that keeps a pointer aligned for every size.
  static int per_quad(const Instruction& row) {
    const std::string name(row.mnemonic);
    return 128 / std::stoi(name.substr(name.find_first_of("1368")));
  }

  Csr csr_for(const Instruction& row) {
    if (row.mnemonic == "get") return dice_.among({Csr::Wsr, Csr::CountL, Csr::VertexBase});
    if (row.mnemonic == "uget") return dice_.among({Csr::FpSts, Csr::Tas, Csr::Prng01});
    return dice_.among({Csr::FpClr, Csr::Tas, Csr::PrngSeed});
  }

  Dice& dice_;
};

std::string loop(int passes, const std::string& body) {
  return fmt::format(".align 8\n{{ rpt {}, (done - .) / 8 - 2; fnop }}\n{}done:\n", passes, body);
}

/// Partials come through p0 and inputs through p1, each loaded one slot before it is used.
/// A result is stored through p2 `lag` slots after it is given.
struct PipelineWriter {
  std::string write(int passes) {
    const int steady = 2 * phases + lag;
    std::string text = "ld64 $a0:1, $m3, $m15, 0\n" + slots(0, steady, true);
    text += loop(passes, slots(steady, steady + phases, true));
    text += slots(steady, 3 * phases, dice.one_in(2));
    for (int slot = 3 * phases; slot < steady + phases; ++slot) {
      text += fmt::format("st64pace {}, $m0:1+=, $m2, {}\n", result(slot - lag),
                          selector(slot - lag, 3));
    }
    return text;
  }

  std::string slots(int begin, int end, bool loads) {
    std::string text;
    for (int slot = begin; slot < end; ++slot) {
      const char* input = phases == 8 ? (slot % 2 == 0 ? "$a2" : "$a3") : wired("$a2:3");
      if (slot < phases && zero_fill) input = phases == 8 ? "$a15" : "$a14:15";
      text += fmt::format("{{ {}; {} {}, {}, {}, {} }}\n", move(slot, loads), mnemonic,
                          result(slot), input, wired("$a0:1"), slot % phases);
    }
    return text;
  }

  std::string move(int slot, bool loads) {
    const bool loads_input = phases == 4 || slot % 2 == 1;
    const int partials = selector(slot + 1, 1);
    const int inputs = selector(phases == 4 ? slot + 1 : slot + 2, 2);
    const int results = selector(slot - lag, 3);
    const auto pace = [&](const std::string& start, int select) {
      if (!well_formed && dice.one_in(150)) select = dice.between(0, 3);
      return fmt::format("{}, $m0:1+=, $m2, {}", start, select);
    };
    if (slot < phases - 1) return fmt::format("ld64 $a0:1, $m3, $m15, {}", slot + 1);
    if (slot < 2 * phases + lag) {
      return pace(loads_input ? "ld2x64pace $a0:1, $a2:3" : "ld2x64pace $a0:1, $a14:15",
                  partials | inputs << 2);
    }
    const std::string stored = wired(result(slot - lag));
    if (!loads) return pace("st64pace " + stored, results);
    if (!loads_input) return pace("ldst64pace $a0:1, " + stored, partials | results << 2);
    return pace("ld2xst64pace $a0:3, " + stored, partials | inputs << 2 | results << 4);
  }

  /// A pointer takes its stride from the register as it leaves a round's last word.
  int selector(int word, int field) const { return word % phases == phases - 1 ? field : 0; }

  static const char* result(int slot) { return slot % 2 == 0 ? "$a4:5" : "$a6:7"; }

  const char* wired(const char* right) {
    if (well_formed || !dice.one_in(200)) return right;
    return dice.among({"$a0:1", "$a2:3", "$a6:7", "$a14:15"});
  }

  Dice& dice;
  bool well_formed;
  std::string mnemonic = dice.among({"f16v4sisoamp", "f16v4hihov4amp", "f32sisov2amp"});
  int phases = mnemonic.starts_with("f32") ? 8 : 4;
  int lag = dice.between(1, 2);
  bool zero_fill = dice.one_in(2);
};

std::string set_registers(std::initializer_list<int> values) {
  std::string text;
  int reg = 2;
  for (const int value : values) {
    const auto bits = static_cast<uint32_t>(value);
    text += fmt::format("setzi $m{0}, {1}; orhi $m{0}, $m{0}, {2}\n", reg++, bits & 0xFFFFF,
                        bits >> 20);
  }
  return text;
}

}  // namespace

std::vector<uint32_t> random_data(Dice& dice, size_t words, int oddities) {
  std::vector<uint32_t> data(words);
  for (uint32_t& word : data) {
    word = (dice.word() & 0x87FF87FF) | 0x38003800;
    if (dice.between(0, 999) >= oddities) continue;
    word = dice.among<uint32_t>({0, 0x80000000, 1, 0x807FFFFF, 0x00800001, 0x7F800000, 0xFFC01234,
                                 0x7F7FFFFF, 0x7C00FC00, 0x7BFFFBFF, 0x7D0103FF, 0x1F800000,
                                 dice.word()});
  }
  return data;
}

std::string random_program(Dice& dice) { return ProgramWriter(dice).write(); }

std::string random_exchange_program(Dice& dice) {
  const auto address = [&] {
    return dice.one_in(100) ? dice.among({0x100, 0x4C000, 0xE7FF8, 0xE8000})
                            : 0x84000 + 8 * dice.between(0, 99);
  };
  const auto source = [&] { return dice.one_in(100) ? 4 : dice.among({0, 2, 0x4001, 0x7FFF}); };
  std::string text = "setzi $m0, 2\nagain:\n";
  for (int exchange = 0; exchange < 3; ++exchange) {
    text += "sync internal\n";
    if (!dice.one_in(20)) text += fmt::format("send 3, {}\n", address());
    for (int i = dice.between(0, 9); i > 0; --i) {
      const int count = dice.between(1, 64);
      if (dice.one_in(30)) text += fmt::format(".step s{}_{}\n", exchange, i);
      if (dice.one_in(30)) text += "add $m1, $m1, 1\n";
      text += dice.among({fmt::format("delay {}\n", 20 * count),
                          fmt::format("delaypic {}, {}\n", count, address()),
                          fmt::format("delayxpic {}, {}\n", count, source()),
                          fmt::format("send {}, {}\n", count, address()),
                          fmt::format("send64 {}, {}\n", count, address()),
                          fmt::format("sendoff {}\n", count),
                          fmt::format("sendpic {}, {}\n", count, address()),
                          fmt::format("sendxpic {}, {}\n", count, source())});
    }
    text += "sync receive\n";
  }
  return text + "brnzdec $m0, again\nexitz $m15\n";
}

std::string random_amp_program(Dice& dice, bool well_formed) {
  PipelineWriter writer{dice, well_formed};
  const int phases = writer.phases;
  // In place, a store trails its load by an odd number of words only with a lag of 2.
  const bool in_place = writer.lag == 2 && dice.one_in(2);
  int stride = in_place ? 5 : dice.among({1, 1 - phases, 1 - 2 * phases, 5});
  int store_stride = in_place ? 5 : dice.among({1, 9});
  const int partials = 0x84000;
  int inputs = 0x72000;
  int results = in_place ? partials : 0x94000;
  if (!well_formed) {
    if (dice.one_in(2)) stride = store_stride = dice.among({1, 3, 2, 1, 1 - phases});
    if (dice.one_in(2)) results = partials + 8 * (2 * dice.between(-8, 24) + writer.lag);
    if (dice.one_in(8)) inputs = dice.among({0x70004, 0x7FF00, 0xE7F00, results + 8 * 21});
    if (dice.one_in(8)) results = dice.among({0x84108, 0xE7F00, 0x4C000, 0x71F00});
  }
  const int strides =
      (stride & 1023) | (dice.among({1, 5, -7}) & 1023) << 10 | (store_stride & 1023) << 20;
  const int second_partials = partials + 8 * (phases - 1 + stride);
  std::string text = load_weights(dice);
  if (!well_formed) text += set_float_control(dice);
  return text + on_one_worker(load_registers() + "f32v4acc $a0:3\n" +
                              set_registers({strides, partials, second_partials, inputs, results}) +
                              "tapack $m0:1, $m4, $m5, $m6\n" + writer.write(dice.between(0, 30)) +
                              reveal_state());
}

std::string random_copy_program(Dice& dice, bool well_formed) {
  // m2 and m3 are the pointers, m4 and m5 their strides, and m6 a base.
  const auto wired = [&](const char* right) {
    return !well_formed && dice.one_in(25) ? dice.among({"$m2", "$m3", "$m4", "$m15"}) : right;
  };
  const auto step = [&](const char* mnemonic, const char* data, bool stores) {
    const char* stride = dice.one_in(3) ? "1" : wired(stores ? "$m5" : "$m4");
    return fmt::format("{{ {}step {}, {}, {}+=, {}; fnop }}\n", mnemonic, data, wired("$m15"),
                       wired(stores ? "$m3" : "$m2"), stride);
  };
  const bool wide = dice.one_in(2);
  const char* data = wide ? "$a0:1" : "$a0";
  std::string body = step(wide ? "st64" : "st32", data, true);
  if (dice.one_in(3)) {
    const std::string other =
        dice.among({"{ ldb16 $a1, $m6, $m2, 3; fnop }\n", "{ ld32 $a1, $m15, $m3, 0; fnop }\n"});
    const std::string stepped = step("ldb16", "$a0", false);
    body =
        (dice.one_in(2) ? other + stepped : stepped + other) +
        fmt::format("{{ nop; {} $a0, {} }}\n", dice.among({"sort4x16lo", "sort4x16hi", "roll16"}),
                    dice.among({"$a0, $a1", "$a1, $a0"})) +
        step("st32", "$a0", true);
  } else if (!dice.one_in(3)) {
    body = step(wide ? "ld64" : "ld32", data, false) + body;
  }
  const int from =
      well_formed || !dice.one_in(8) ? 0x84000 : dice.among({0x84002, 0xE7FC0, 0x4C020});
  const int to = well_formed || !dice.one_in(8) ? 0x84000 + 8 * dice.between(-40, 40)
                                                : dice.among({0x84004, 0xE7FC0, 0x4C200});
  return on_one_worker(
      load_registers() +
      set_registers({from, to, dice.between(-3, 3), dice.between(-3, 3), 2 * dice.between(0, 9)}) +
      loop(dice.between(well_formed ? 4 : 0, 60), body) + reveal_state());
}

std::string random_paced_copy_program(Dice& dice) {
  const std::string body =
      dice.among({"{ ldst64pace $a0:1, $a0:1, $m4:5+=, $m15, 0; fnop }\n",
                  "{ ldst64pace $a0:1, $a2:3, $m4:5+=, $m15, 0; or64 $a2:3, $a0:1, $azeros }\n"});
  const auto address = [&] {
    return dice.one_in(8) ? dice.among({0x70000, 0xE7F00, 0x4C200})
                          : 0x84000 + 8 * dice.between(-50, 50);
  };
  return on_one_worker(load_registers() + set_registers({address(), address()}) +
                       "tapack $m4:5, $m2, $m15, $m3\n" + loop(dice.between(0, 60), body) +
                       reveal_state());
}

}  // namespace ipusim::testing
