#include "codegen/ops/elementwise/loop_body.h"

#include <algorithm>
#include <utility>

namespace ipusim::elementwise {

Argument Argument::half(int index) const {
  if (temporary == kFixed) return index == 0 ? fixed.low() : fixed.high();
  Argument result = *this;
  result.part = index == 0 ? Part::Low : Part::High;
  return result;
}

Argument LoopBody::temporary(OperandKind kind, std::optional<int> field) {
  Argument result = 0;
  result.temporary = static_cast<int32_t>(temporaries.size());
  temporaries.push_back({kind, field});
  return result;
}

Argument LoopBody::literal(uint32_t word) {
  const auto known = std::ranges::find(temporaries, word, &Temporary::literal);
  Argument result = 0;
  result.temporary = static_cast<int32_t>(known - temporaries.begin());
  if (known == temporaries.end()) temporaries.push_back({OperandKind::AuxPair, {}, word});
  return result;
}

Argument LoopBody::word(std::string mnemonic, std::vector<Argument> sources,
                        std::source_location caller) {
  const Argument result = temporary(OperandKind::Main);
  write(std::move(mnemonic), result, std::move(sources), caller);
  return result;
}

Argument LoopBody::pair(std::string mnemonic, std::vector<Argument> sources,
                        std::source_location caller) {
  const Argument result = temporary(OperandKind::AuxPair);
  write(std::move(mnemonic), result, std::move(sources), caller);
  return result;
}

void LoopBody::write(std::string mnemonic, Argument destination, std::vector<Argument> sources,
                     std::source_location caller) {
  sources.insert(sources.begin(), destination);
  statements.push_back({std::move(mnemonic), std::move(sources), caller});
}

Argument LoopBody::load(OperandKind kind, Operand pointer) {
  const Argument result = temporary(kind);
  write(kind == OperandKind::Main ? "ld32step" : "ld64step", result, {kZero, pointer, 1});
  statements.back().loads_input = true;
  return result;
}

void LoopBody::store(OperandKind kind, Argument value, Operand pointer) {
  statements.push_back({.mnemonic = kind == OperandKind::Main ? "st32step" : "st64step",
                        .arguments = {value, kZero, pointer, 1},
                        .origin = std::source_location::current(),
                        .writes_first = false});
}

void LoopBody::move_to_aux(Argument destination, Argument source) {
  uses_scratch = true;
  statements.push_back({.mnemonic = "st32",
                        .arguments = {source, scratch, kZero, 0},
                        .origin = std::source_location::current(),
                        .writes_first = false});
  write("ld32", destination, {scratch, kZero, 0});
}

}  // namespace ipusim::elementwise
