#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <map>

#include "isa/assembly/syntax.h"
#include "isa/csr.h"
#include "support/text.h"

namespace ipusim::assembly {
namespace {

struct Register {
  OperandKind kind;
  int number;
};

/// An operand as written. A bare name may be a symbol, a control register or a zone.
struct Operand {
  Token token;  ///< its first
  std::optional<Register> named_register;
  std::optional<Expression> expression;
  std::string_view name;
  bool steps = false;  ///< a `+=` follows it
};

const std::map<std::string, Register>& register_aliases() {
  static const std::map<std::string, Register> aliases{
      {"mzero", {OperandKind::Main, kZeroRegister}},
      {"mworker_base", {OperandKind::Main, kWorkerBaseRegister}},
      {"mvertex_base", {OperandKind::Main, kVertexBaseRegister}},
      {"azero", {OperandKind::Aux, kZeroRegister}},
      {"azeros", {OperandKind::AuxPair, kZeroRegister - 1}},
  };
  return aliases;
}

/// `name` is in lower case, without its '$'.
std::optional<Register> register_named(const std::string& name) {
  if (register_aliases().contains(name)) return register_aliases().at(name);
  const bool is_main = name.starts_with('m');
  if (!is_main && !name.starts_with('a')) return std::nullopt;
  int number = 0;
  const auto [end, error] = std::from_chars(name.data() + 1, name.data() + name.size(), number);
  if (error != std::errc{} || number > kZeroRegister) return std::nullopt;
  const std::string_view suffix = end;
  const auto spans = [&](int count) { return suffix == fmt::format(":{}", number + count - 1); };
  if (suffix.empty()) return Register{is_main ? OperandKind::Main : OperandKind::Aux, number};
  if (spans(2)) return Register{is_main ? OperandKind::MainPair : OperandKind::AuxPair, number};
  if (is_main) return std::nullopt;
  if (spans(4)) return Register{OperandKind::AuxQuad, number};
  if (suffix == ":b") return Register{OperandKind::AuxBroadcast, number};
  if (suffix == ":bl") return Register{OperandKind::AuxBroadcastLow, number};
  return std::nullopt;
}

Operand parse_operand(TokenStream& tokens) {
  Operand operand{tokens.peek()};
  if (operand.token.kind != TokenKind::Register) {
    operand.expression = parse_expression(tokens);
    if (operand.expression->terms.size() == 1) operand.name = operand.token.text;
    return operand;
  }
  operand.name = tokens.take().text.substr(1);
  operand.named_register = register_named(to_lower(operand.name));
  if (!operand.named_register && !csr_named(to_upper(operand.name))) {
    fail_at(operand.token.at, "'{}' is not a register", operand.token.text);
  }
  operand.steps = tokens.accept("+=");
  return operand;
}

std::optional<Expression> value_as(const Operand& operand, OperandKind kind) {
  const auto constant = [&](auto named) -> std::optional<Expression> {
    if (!named) return std::nullopt;
    return constant_expression(static_cast<int64_t>(*named), operand.token.at);
  };
  switch (kind) {
    case OperandKind::Immediate:
    case OperandKind::Branch:
      return operand.expression;
    case OperandKind::Csr:
      return constant(csr_named(to_upper(operand.name)));
    case OperandKind::Zone:
      return constant(zone_named(to_lower(operand.name)));
    default:
      if (!operand.named_register || operand.named_register->kind != kind) return std::nullopt;
      return constant_expression(operand.named_register->number, operand.token.at);
  }
}

std::optional<std::vector<Expression>> match(const Instruction& row,
                                             const std::vector<Operand>& operands) {
  if (row.operands.size() != operands.size()) return std::nullopt;
  std::vector<Expression> values;
  for (size_t i = 0; i < operands.size(); ++i) {
    std::optional<Expression> value = value_as(operands[i], row.operands[i].kind);
    if (!value) return std::nullopt;
    values.push_back(std::move(*value));
  }
  return values;
}

std::string describe_form(const Instruction& row) {
  // In the order of OperandKind.
  constexpr std::array kExamples{"$m",    "$m:pair", "$a",    "$a:pair",          "$a:quad", "$a:B",
                                 "$a:BL", "number",  "label", "control register", "zone"};
  std::vector<std::string_view> operands;
  for (const OperandSpec& spec : row.operands) {
    operands.emplace_back(kExamples.at(static_cast<size_t>(spec.kind)));
  }
  return fmt::format("\n  {} {}", row.mnemonic, fmt::join(operands, ", "));
}

/// `mov` is an `or` with zero. Returns the mnemonic.
std::string expand_mov(const Token& token, std::vector<Operand>& operands) {
  if (operands.size() != 2 || !operands[0].named_register || !operands[1].named_register) {
    fail_at(token.at, "'mov' takes two registers; 'setzi' loads a number");
  }
  const OperandKind to = operands[0].named_register->kind, from = operands[1].named_register->kind;
  if (to == OperandKind::Main && from == OperandKind::Aux) {
    fail_at(token.at, "'mov' cannot copy an aux register to a main one; 'atom' does");
  }
  if (to == OperandKind::Aux && from == OperandKind::Main) {
    fail_at(token.at, "no instruction copies a main register to an aux one; store it and load it");
  }
  if (to != from ||
      (to != OperandKind::Main && to != OperandKind::Aux && to != OperandKind::AuxPair)) {
    fail_at(token.at, "'mov' takes two main registers, two aux registers or two aux pairs");
  }
  const bool is_pair = to == OperandKind::AuxPair;
  operands.push_back(
      {token, is_pair ? register_aliases().at("azeros") : Register{to, kZeroRegister}});
  return is_pair ? "or64" : "or";
}

/// A `+=` changes no bit, so one in the wrong place would mislead its reader.
void check_steps(const Instruction& row, const std::vector<Operand>& operands) {
  const auto steps = [&](const OperandSpec& spec) {
    return row.memory != MemoryUse::None && spec.access == Access::ReadWrite;
  };
  for (size_t i = 0; i < operands.size(); ++i) {
    if (!operands[i].steps || steps(row.operands[i])) continue;
    const Token& token = operands[i].token;
    for (size_t other = 0; other < operands.size(); ++other) {
      if (!steps(row.operands[other])) continue;
      fail_at(token.at, "'{}' has a '+=', but '{}' steps its operand '{}', here '{}'", token.text,
              row.mnemonic, row.operands[other].name, operands[other].token.text);
    }
    fail_at(token.at, "'{}' has a '+=', but '{}' steps no register", token.text, row.mnemonic);
  }
}

/// For operands that fit no form, where such a name is hardly a symbol.
void check_dollars(const std::vector<Operand>& operands) {
  for (const Operand& operand : operands) {
    if (operand.expression && register_named(to_lower(operand.name))) {
      fail_at(operand.token.at, "a register needs a '$': write '${}'", operand.name);
    }
  }
}

/// In a listing, an '@' and a source line may follow.
bool at_end_of_operands(const TokenStream& tokens) {
  return tokens.at_end_of_statement() || tokens.at_punctuation("}") || tokens.at_punctuation("@");
}

ParsedInstruction parse_instruction(TokenStream& tokens) {
  if (tokens.peek().kind != TokenKind::Name) tokens.fail_expecting("an instruction");
  const Token& token = tokens.take();
  std::string mnemonic = to_lower(token.text);
  std::vector<Operand> operands;
  if (!at_end_of_operands(tokens)) {
    do {
      operands.push_back(parse_operand(tokens));
    } while (tokens.accept(","));
  }
  if (mnemonic == "mov") {
    check_dollars(operands);
    mnemonic = expand_mov(token, operands);
  }

  for (const Instruction& row : instruction_table()) {
    if (row.mnemonic != mnemonic) continue;
    if (auto values = match(row, operands)) {
      check_steps(row, operands);
      return {token.at, &row, std::move(*values)};
    }
  }
  std::string forms;
  for (const Instruction& row : instruction_table()) {
    if (row.mnemonic == mnemonic) forms += describe_form(row);
  }
  if (forms.empty()) fail_at(token.at, "unknown instruction '{}'", token.text);
  check_dollars(operands);
  if (!at_end_of_operands(tokens)) tokens.fail_expecting("','");
  fail_at(token.at, "'{}' does not take these operands; its forms are:{}", token.text, forms);
}

}  // namespace

Code parse_code(TokenStream& tokens) {
  if (!tokens.accept("{")) return {{parse_instruction(tokens)}};
  Code bundle;
  for (const Pipe pipe : {Pipe::Main, Pipe::Aux}) {
    tokens.skip_separators();
    const ParsedInstruction& half = bundle.instructions.emplace_back(parse_instruction(tokens));
    if (half.row->pipe != pipe) {
      fail_at(half.at, "a bundle is {{ main; aux }}, and this '{}' is not {} instruction",
              half.row->mnemonic, pipe == Pipe::Main ? "a main" : "an aux");
    }
  }
  tokens.skip_separators();
  tokens.expect("}");
  return bundle;
}

bool is_mnemonic(std::string_view name) {
  return name == "mov" || std::ranges::count(instruction_table(), name, &Instruction::mnemonic) > 0;
}

}  // namespace ipusim::assembly
