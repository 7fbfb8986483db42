#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <map>

#include "isa/assembly/expander.h"
#include "isa/assembly/syntax.h"
#include "support/float_formats.h"
#include "support/text.h"

namespace ipusim::assembly {
namespace {

constexpr std::array<std::string_view, 10> kCodeletDirectives{
    ".text", ".equ", ".byte", ".short", ".word", ".f16", ".f32", ".zero", ".align", ".reads_ahead"};

std::vector<TileRange> merged(std::vector<TileRange> ranges) {
  std::ranges::sort(ranges, {}, &TileRange::first);
  std::vector<TileRange> result;
  for (const TileRange& range : ranges) {
    if (result.empty() || range.first > result.back().last) result.push_back(range);
    result.back().last = std::max(result.back().last, range.last);
  }
  return result;
}

class Parser {
 public:
  Parser(Expander& source, Scope predefined, int tile_count)
      : source_(source), known_(std::move(predefined)), tile_count_(tile_count) {
    known_.make_partial();
    if (!is_codelet()) known_.withhold_tile("this line is read once for all tiles; use .tiles");
    begin_group({{0, tile_count - 1}});
  }

  TileGroups parse() && {
    while (source_.next_statement(known_)) {
      at_ = tokens().peek().at;
      if (tokens().peek().kind == TokenKind::Name && tokens().at_punctuation(":", 1)) {
        define({tokens().take()});
        tokens().take();
        continue;
      }
      parse_statement();
      tokens().expect_end_of_statement();
    }
    return std::move(groups_);
  }

 private:
  TokenStream& tokens() { return source_.tokens(); }
  bool is_codelet() const { return known_.is_relocatable(); }

  template <typename Content>
  Content& add(Content content) {
    std::deque<Statement>& statements = groups_.back().statements;
    statements.push_back({at_, section_, std::move(content)});
    return std::get<Content>(statements.back().content);
  }

  void define(Definition definition) {
    const auto& [name, value] = add(std::move(definition));
    known_.declare(name, value ? &*value : nullptr);
  }

  template <typename Content>
  void add_to_text(Content content) {
    if (section_ != Section::Text) fail_at(at_, "this belongs among code; put .text before it");
    add(std::move(content));
  }

  template <typename ParseItem>
  void parse_list(ParseItem parse_item) {
    do {
      parse_item();
    } while (tokens().accept(","));
  }

  void parse_statement() {
    const Token& first = tokens().peek();
    if (first.kind == TokenKind::Name && tokens().at_punctuation("=", 1)) {
      parse_constant("=");
    } else if (first.kind == TokenKind::Name && first.text.starts_with('.')) {
      parse_directive(to_lower(tokens().take().text));
    } else {
      add_to_text(parse_code(tokens()));
    }
  }

  void parse_directive(const std::string& name) {
    using Handler = void (*)(Parser&);
    static const std::map<std::string, Handler> handlers{
        {".tiles", [](Parser& p) { p.parse_tiles(); }},
        {".text", [](Parser& p) { p.section_ = Section::Text; }},
        {".data", [](Parser& p) { p.section_ = Section::Data; }},
        {".interleaved", [](Parser& p) { p.section_ = Section::Interleaved; }},
        {".equ", [](Parser& p) { p.parse_constant(","); }},
        {".byte", [](Parser& p) { p.add(parse_integers(p.tokens(), 1)); }},
        {".short", [](Parser& p) { p.add(parse_integers(p.tokens(), 2)); }},
        {".word", [](Parser& p) { p.add(parse_integers(p.tokens(), 4)); }},
        {".f16", [](Parser& p) { p.parse_floats(DType::F16); }},
        {".f32", [](Parser& p) { p.parse_floats(DType::F32); }},
        {".zero",
         [](Parser& p) { p.add(Gap{Gap::Until::Bytes, parse_expression(p.tokens()), true}); }},
        {".space", [](Parser& p) { p.parse_gap(Gap::Until::Bytes); }},
        {".align", [](Parser& p) { p.parse_gap(Gap::Until::Multiple); }},
        {".org", [](Parser& p) { p.parse_gap(Gap::Until::Address); }},
        {".entry", [](Parser& p) { p.parse_entry(); }},
        {".step", [](Parser& p) { p.parse_step(); }},
        {".input", [](Parser& p) { p.parse_mapping(Mapping::Role::Input); }},
        {".output", [](Parser& p) { p.parse_mapping(Mapping::Role::Output); }},
        {".variable", [](Parser& p) { p.parse_mapping(Mapping::Role::Variable); }},
        {".link", [](Parser& p) { p.parse_link(); }},
        {".owns", [](Parser& p) { p.parse_owns(); }},
        {".reads_ahead", [](Parser& p) { p.add_to_text(ReadsAhead{}); }},
    };
    if (!handlers.contains(name)) {
      std::vector<std::string> known = Expander::directives();
      for (const auto& [directive, handler] : handlers) known.push_back(directive);
      std::ranges::sort(known);
      fail_at(at_, "unknown directive '{}'; the directives are {}", name, fmt::join(known, " "));
    }
    if (is_codelet() && std::ranges::count(kCodeletDirectives, name) == 0) {
      fail_at(at_,
              "a codelet cannot have {}: it is only code, which tiles share and load anywhere. Its "
              "data comes through the vertex's fields",
              name);
    }
    handlers.at(name)(*this);
  }

  void begin_group(std::vector<TileRange> ranges) {
    TileGroup& group = groups_.emplace_back();
    group.ranges = merged(std::move(ranges));
    for (const TileRange& range : group.ranges) group.tile_count += range.last - range.first + 1;
    section_ = Section::Text;
  }

  /// The next group may define the same names for its own tiles.
  void forget_group() {
    for (const Statement& statement : groups_.back().statements) {
      if (const auto* definition = std::get_if<Definition>(&statement.content)) {
        known_.forget(definition->name);
      }
    }
  }

  void parse_tile_range(std::vector<TileRange>& ranges) {
    const Expression from = parse_expression(tokens());
    const Expression to = tokens().accept("..") ? parse_expression(tokens()) : from;
    const int64_t first = known_.evaluate(from, std::nullopt);
    const int64_t last = known_.evaluate(to, std::nullopt);
    if (first < 0) fail_at(from.at, "there is no tile {}; write a range as 0..3", first);
    if (last >= tile_count_) {
      fail_at(to.at, "there is no tile {}: the target has {}", last, counted(tile_count_, "tile"));
    }
    if (first <= last) ranges.push_back({static_cast<int>(first), static_cast<int>(last)});
  }

  void parse_tiles() {
    const bool is_for_all = tokens().accept_word("all");
    std::vector<TileRange> ranges;
    if (is_for_all) {
      ranges.push_back({0, tile_count_ - 1});
    } else {
      parse_list([&] { parse_tile_range(ranges); });
    }
    if (!std::exchange(is_for_all_, is_for_all)) forget_group();
    begin_group(std::move(ranges));
  }

  void parse_constant(std::string_view separator) {
    if (tokens().peek().kind != TokenKind::Name) tokens().fail_expecting("a name");
    const Token& name = tokens().take();
    tokens().expect(separator);
    define({name, parse_expression(tokens())});
  }

  void parse_floats(DType dtype) {
    Values values{size_of(dtype)};
    parse_list([&] {
      HostTensor number = HostTensor::zeros({DType::F64, {}});
      const Location at = tokens().peek().at;
      const double value = number.as<double>()[0] = parse_float(tokens());
      number = attributed_to(at_, [&] { return convert(std::move(number), dtype, "a number"); });
      const uint32_t bits =
          dtype == DType::F16 ? number.as<uint16_t>()[0] : number.as<uint32_t>()[0];
      const float rounded = dtype == DType::F16 ? half_to_float(bits) : number.as<float>()[0];
      if (std::isinf(rounded) && !std::isinf(value)) {
        fail_at(at, "{} is too large for {}; write inf if that is meant", value, to_string(dtype));
      }
      values.values.push_back(constant_expression(bits, at_));
    });
    add(std::move(values));
  }

  void parse_gap(Gap::Until until) { add(Gap{until, parse_expression(tokens())}); }

  void parse_entry() {
    add_to_text(Entry{tokens().at_end_of_statement() ? "main" : tokens().take_name("a name")});
  }

  void parse_step() {
    Step step{tokens().take_name("the step's name")};
    while (tokens().accept(",")) {
      if (tokens().accept_key("op")) {
        step.op = tokens().take_name("the op's name");
      } else if (tokens().accept_key("flops")) {
        step.flops = parse_expression(tokens());
      } else {
        step.kind = parse_step_kind(tokens(), "compute, exchange, host, op= or flops=");
      }
    }
    add_to_text(std::move(step));
  }

  void parse_tensor_type(Mapping& mapping) {
    mapping.dtype = parse_dtype(tokens(), "a type such as f32[2,3]");
    tokens().expect("[");
    if (tokens().accept("]")) return;
    parse_list([&] { mapping.shape.push_back(parse_expression(tokens())); });
    tokens().expect("]");
  }

  void parse_mapping_option(Mapping& mapping) {
    const bool is_stream = mapping.role != Mapping::Role::Variable;
    if (tokens().accept_key("first")) {
      mapping.first = parse_expression(tokens());
    } else if (tokens().accept_key("count")) {
      mapping.count = parse_expression(tokens());
    } else if (is_stream && tokens().accept_key("slices")) {
      mapping.slices = parse_expression(tokens());
    } else if (is_stream && tokens().accept_key("transfer")) {
      mapping.transfer = parse_expression(tokens());
    } else if (is_stream && tokens().accept_key("entry")) {
      mapping.entry = tokens().take_name("an entry point's name");
    } else {
      tokens().fail_expecting(is_stream ? "first=, count=, slices=, transfer= or entry="
                                        : "first= or count=");
    }
  }

  void parse_mapping(Mapping::Role role) {
    Mapping mapping{role, tokens().take_name("the tensor's name")};
    tokens().expect(",");
    parse_tensor_type(mapping);
    tokens().expect(",");
    mapping.address = parse_expression(tokens());
    while (tokens().accept(",")) parse_mapping_option(mapping);
    if (mapping.first.has_value() != mapping.count.has_value()) {
      fail_at(at_, "give both first= and count=, or neither");
    }
    add(std::move(mapping));
  }

  void parse_owns() {
    Owns owns;
    parse_list([&] { owns.addresses.push_back(parse_expression(tokens())); });
    add_to_text(std::move(owns));
  }

  void parse_link() {
    Link link{parse_expression(tokens())};
    for (Expression* operand : {&link.words, &link.to_tile, &link.to_address}) {
      tokens().expect(",");
      *operand = parse_expression(tokens());
    }
    if (tokens().accept(",")) {
      if (!tokens().accept_key("transfer")) tokens().fail_expecting("transfer=");
      link.transfer = parse_expression(tokens());
    }
    add(std::move(link));
  }

  Expander& source_;
  Scope known_;  ///< what is defined so far, for all tiles or for those of the group in hand
  int tile_count_;
  TileGroups groups_;
  bool is_for_all_ = true;
  Section section_ = Section::Text;
  Location at_;  ///< of the statement in hand
};

}  // namespace

TileGroups parse_source(Expander& source, const Scope& predefined, int tile_count) {
  return Parser(source, predefined, tile_count).parse();
}

Values parse_integers(TokenStream& tokens, int bytes_each) {
  Values values{bytes_each};
  do {
    values.values.push_back(parse_expression(tokens));
  } while (tokens.accept(","));
  return values;
}

double parse_float(TokenStream& tokens) {
  const bool negative = tokens.accept("-");
  if (!negative) tokens.accept("+");
  const std::string_view text = tokens.peek().text;
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc{} || end != text.data() + text.size()) {
    tokens.fail_expecting("a decimal number, inf or nan");
  }
  tokens.take();
  return negative ? -value : value;
}

DType parse_dtype(TokenStream& tokens, std::string_view expected) {
  const std::optional<DType> dtype = dtype_named(to_lower(tokens.peek().text));
  if (!dtype) tokens.fail_expecting(expected);
  tokens.take();
  return *dtype;
}

StepKind parse_step_kind(TokenStream& tokens, std::string_view expected) {
  for (const StepKind kind : {StepKind::Compute, StepKind::Exchange, StepKind::Host}) {
    if (tokens.accept_word(to_string(kind))) return kind;
  }
  tokens.fail_expecting(expected);
}

}  // namespace ipusim::assembly
