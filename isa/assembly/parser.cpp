#include <charconv>
#include <map>

#include "isa/assembly/syntax.h"
#include "support/text.h"

namespace ipusim::assembly {
namespace {

class Parser {
 public:
  explicit Parser(TokenStream& tokens) : tokens_(tokens), groups_(1) {}

  std::vector<TileGroup> parse() && {
    while (skip_separators()) {
      at_ = tokens_.peek().at;
      if (tokens_.peek().kind == TokenKind::Name && tokens_.at_punctuation(":", 1)) {
        add(Definition{tokens_.take()});
        tokens_.take();
        continue;
      }
      parse_statement();
      if (!tokens_.at_end_of_statement()) tokens_.fail_expecting("the end of the line");
    }
    return std::move(groups_);
  }

 private:
  /// False at the end of the file.
  bool skip_separators() {
    while (tokens_.peek().kind != TokenKind::EndOfFile && tokens_.at_end_of_statement()) {
      tokens_.take();
    }
    return tokens_.peek().kind != TokenKind::EndOfFile;
  }

  template <typename Content>
  void add(Content content) {
    groups_.back().statements.push_back({at_, section_, std::move(content)});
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
    } while (tokens_.accept(","));
  }

  void parse_statement() {
    const Token& first = tokens_.peek();
    if (tokens_.accept("{")) {
      parse_bundle();
    } else if (first.kind == TokenKind::Name && tokens_.at_punctuation("=", 1)) {
      parse_constant("=");
    } else if (first.kind == TokenKind::Name && first.text.starts_with('.')) {
      parse_directive(to_lower(tokens_.take().text));
    } else {
      add_to_text(Code{{parse_instruction(tokens_)}});
    }
  }

  void parse_bundle() {
    Code bundle;
    for (const Pipe pipe : {Pipe::Main, Pipe::Aux}) {
      skip_separators();
      const ParsedInstruction& half = bundle.instructions.emplace_back(parse_instruction(tokens_));
      if (half.row->pipe != pipe) {
        fail_at(half.at, "a bundle is {{ main; aux }}, and this '{}' is not {} instruction",
                half.row->mnemonic, pipe == Pipe::Main ? "a main" : "an aux");
      }
    }
    skip_separators();
    tokens_.expect("}");
    add_to_text(std::move(bundle));
  }

  void parse_directive(const std::string& name) {
    using Handler = void (*)(Parser&);
    static const std::map<std::string, Handler> handlers{
        {".tiles", [](Parser& p) { p.parse_tiles(); }},
        {".text", [](Parser& p) { p.section_ = Section::Text; }},
        {".data", [](Parser& p) { p.section_ = Section::Data; }},
        {".interleaved", [](Parser& p) { p.section_ = Section::Interleaved; }},
        {".equ", [](Parser& p) { p.parse_constant(","); }},
        {".byte", [](Parser& p) { p.parse_integers(1); }},
        {".short", [](Parser& p) { p.parse_integers(2); }},
        {".word", [](Parser& p) { p.parse_integers(4); }},
        {".f16", [](Parser& p) { p.parse_floats(DType::F16); }},
        {".f32", [](Parser& p) { p.parse_floats(DType::F32); }},
        {".zero", [](Parser& p) { p.parse_gap(Gap::Until::Bytes); }},
        {".align", [](Parser& p) { p.parse_gap(Gap::Until::Multiple); }},
        {".org", [](Parser& p) { p.parse_gap(Gap::Until::Address); }},
        {".entry", [](Parser& p) { p.parse_entry(); }},
        {".step", [](Parser& p) { p.parse_step(); }},
        {".input", [](Parser& p) { p.parse_mapping(Mapping::Role::Input); }},
        {".output", [](Parser& p) { p.parse_mapping(Mapping::Role::Output); }},
        {".variable", [](Parser& p) { p.parse_mapping(Mapping::Role::Variable); }},
        {".link", [](Parser& p) { p.parse_link(); }},
        {".owns", [](Parser& p) { p.parse_owns(); }},
    };
    if (handlers.contains(name)) return handlers.at(name)(*this);
    std::string known;
    for (const auto& [directive, handler] : handlers) known.append(" ").append(directive);
    fail_at(at_, "unknown directive '{}'; the directives are{}", name, known);
  }

  void parse_tiles() {
    TileGroup& group = groups_.emplace_back();
    section_ = Section::Text;
    if (to_lower(tokens_.peek().text) == "all") {
      tokens_.take();
      return;
    }
    parse_list([&] {
      const Expression first = parse_expression(tokens_);
      group.ranges.push_back({first, tokens_.accept("..") ? parse_expression(tokens_) : first});
    });
  }

  void parse_constant(std::string_view separator) {
    if (tokens_.peek().kind != TokenKind::Name) tokens_.fail_expecting("a name");
    const Token& name = tokens_.take();
    tokens_.expect(separator);
    add(Definition{name, parse_expression(tokens_)});
  }

  void parse_integers(int bytes_each) {
    Values values{bytes_each};
    parse_list([&] { values.values.push_back(parse_expression(tokens_)); });
    add(std::move(values));
  }

  double parse_float() {
    const bool negative = tokens_.accept("-");
    if (!negative) tokens_.accept("+");
    const std::string_view text = tokens_.peek().text;
    double value = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (error != std::errc{} || end != text.data() + text.size()) {
      tokens_.fail_expecting("a decimal number, inf or nan");
    }
    tokens_.take();
    return negative ? -value : value;
  }

  void parse_floats(DType dtype) {
    Values values{size_of(dtype)};
    parse_list([&] {
      HostTensor number = HostTensor::zeros({DType::F64, {}});
      number.as<double>()[0] = parse_float();
      number = convert(std::move(number), dtype, "a number");
      const uint32_t bits =
          dtype == DType::F16 ? number.as<uint16_t>()[0] : number.as<uint32_t>()[0];
      values.values.push_back(constant_expression(bits, at_));
    });
    add(std::move(values));
  }

  void parse_gap(Gap::Until until) { add(Gap{until, parse_expression(tokens_)}); }

  void parse_entry() {
    add_to_text(Entry{tokens_.at_end_of_statement() ? "main" : tokens_.take_name("a name")});
  }

  /// Takes "key =" if it comes next.
  bool accept_key(std::string_view key) {
    if (to_lower(tokens_.peek().text) != key || !tokens_.at_punctuation("=", 1)) return false;
    tokens_.take();
    tokens_.take();
    return true;
  }

  StepKind parse_step_kind() {
    for (const StepKind kind : {StepKind::Compute, StepKind::Exchange, StepKind::Host}) {
      if (to_lower(tokens_.peek().text) != to_string(kind)) continue;
      tokens_.take();
      return kind;
    }
    tokens_.fail_expecting("compute, exchange, host, op= or flops=");
  }

  void parse_step() {
    Step step{tokens_.take_name("the step's name")};
    while (tokens_.accept(",")) {
      if (accept_key("op")) {
        step.op = tokens_.take_name("the op's name");
      } else if (accept_key("flops")) {
        step.flops = parse_expression(tokens_);
      } else {
        step.kind = parse_step_kind();
      }
    }
    add_to_text(std::move(step));
  }

  void parse_tensor_type(Mapping& mapping) {
    const std::optional<DType> dtype = dtype_named(to_lower(tokens_.peek().text));
    if (!dtype) tokens_.fail_expecting("a type such as f32[2,3]");
    mapping.dtype = *dtype;
    tokens_.take();
    tokens_.expect("[");
    if (tokens_.accept("]")) return;
    parse_list([&] { mapping.shape.push_back(parse_expression(tokens_)); });
    tokens_.expect("]");
  }

  void parse_mapping_option(Mapping& mapping) {
    const bool is_stream = mapping.role != Mapping::Role::Variable;
    if (accept_key("first")) {
      mapping.first = parse_expression(tokens_);
    } else if (accept_key("count")) {
      mapping.count = parse_expression(tokens_);
    } else if (is_stream && accept_key("slices")) {
      mapping.slices = parse_expression(tokens_);
    } else if (is_stream && accept_key("transfer")) {
      mapping.transfer = parse_expression(tokens_);
    } else if (is_stream && accept_key("entry")) {
      mapping.entry = tokens_.take_name("an entry point's name");
    } else {
      tokens_.fail_expecting(is_stream ? "first=, count=, slices=, transfer= or entry="
                                       : "first= or count=");
    }
  }

  void parse_mapping(Mapping::Role role) {
    Mapping mapping{role, tokens_.take_name("the tensor's name")};
    tokens_.expect(",");
    parse_tensor_type(mapping);
    tokens_.expect(",");
    mapping.address = parse_expression(tokens_);
    while (tokens_.accept(",")) parse_mapping_option(mapping);
    if (mapping.first.has_value() != mapping.count.has_value()) {
      fail_at(at_, "give both first= and count=, or neither");
    }
    add(std::move(mapping));
  }

  void parse_owns() {
    Owns owns;
    parse_list([&] { owns.addresses.push_back(parse_expression(tokens_)); });
    add_to_text(std::move(owns));
  }

  void parse_link() {
    Link link{parse_expression(tokens_)};
    for (Expression* operand : {&link.words, &link.to_tile, &link.to_address}) {
      tokens_.expect(",");
      *operand = parse_expression(tokens_);
    }
    if (tokens_.accept(",")) {
      if (!accept_key("transfer")) tokens_.fail_expecting("transfer=");
      link.transfer = parse_expression(tokens_);
    }
    add(std::move(link));
  }

  TokenStream& tokens_;
  std::vector<TileGroup> groups_;
  Section section_ = Section::Text;
  Location at_;  ///< of the statement in hand
};

}  // namespace

std::vector<TileGroup> parse_source(TokenStream& tokens) { return Parser(tokens).parse(); }

}  // namespace ipusim::assembly
