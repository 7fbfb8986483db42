#include "isa/assembly/expander.h"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "isa/assembly/limits.h"
#include "isa/assembly/syntax.h"
#include "support/text.h"

namespace ipusim::assembly {
namespace {

namespace fs = std::filesystem;

/// What an expansion counts for by itself, so that empty ones are bounded too.
constexpr size_t kExpansionTokens = 4;

bool are_alike(const Macro& one, const Macro& other) {
  const auto same_text = [](const Tokens& a, const Tokens& b) {
    return std::ranges::equal(a, b, {}, &Token::text, &Token::text);
  };
  const auto same_default = [&](const auto& a, const auto& b) {
    return a.first == b.first && same_text(a.second, b.second);
  };
  return one.parameters == other.parameters && same_text(one.body, other.body) &&
         std::ranges::equal(one.defaults, other.defaults, same_default);
}

/// Goes by names. A cycle through links ends at the limit on depth.
bool is_being_read(const fs::path& path, const Location& at) {
  const fs::path wanted = path.lexically_normal();
  for (const Location* place = &at;; place = &place->within->at) {
    const bool is_in_file = !place->within || place->within->kind == Expansion::Kind::Include;
    if (is_in_file && fs::path(place->file).lexically_normal() == wanted) return true;
    if (!place->within) return false;
  }
}

}  // namespace

Expander::Expander(TokenStream source, IncludeReader read_include)
    : read_include_(std::move(read_include)) {
  frames_.push_back({std::move(source)});
}

const std::map<std::string, Expander::Handler>& Expander::handlers() {
  static const std::map<std::string, Handler> table{
      {".macro", &Expander::define_macro},        {".endm", &Expander::refuse_unopened},
      {".rept", &Expander::begin_repetition},     {".endr", &Expander::refuse_unopened},
      {".if", &Expander::begin_conditional},      {".ifdef", &Expander::begin_conditional},
      {".ifndef", &Expander::begin_conditional},  {".elseif", &Expander::continue_conditional},
      {".else", &Expander::continue_conditional}, {".endif", &Expander::continue_conditional},
      {".include", &Expander::include},           {".error", &Expander::raise_error},
  };
  return table;
}

std::vector<std::string> Expander::directives() {
  std::vector<std::string> names;
  for (const auto& [name, handler] : handlers()) names.push_back(name);
  return names;
}

bool Expander::next_statement(Scope& known) {
  known_ = &known;
  while (true) {
    Frame& frame = frames_.back();
    if (frame.repetition) {
      begin_pass();
    } else if (frame.tokens.next_statement()) {
      refuse_stray_parameters();
      if (!expand_statement()) break;
    } else if (!frame.conditionals.empty()) {
      fail_at(frame.conditionals.back().at, "this .if has no .endif");
    } else if (frames_.size() == 1) {
      return false;
    } else {
      frames_.pop_back();
    }
  }
  if (frames_.size() > 1 && ++statements_ > kMostExpandedStatements) {
    fail_at(tokens().peek().at,
            "macros, repetitions and includes make more than {} statements; use a loop",
            with_commas(kMostExpandedStatements));
  }
  return true;
}

/// False if the statement is the parser's.
bool Expander::expand_statement() {
  if (tokens().peek().kind != TokenKind::Name || tokens().at_punctuation(":", 1) ||
      tokens().at_punctuation("=", 1)) {
    return false;
  }
  const std::string name = to_lower(tokens().peek().text);
  if (const auto handler = handlers().find(name); handler != handlers().end()) {
    (this->*handler->second)(tokens().take());
  } else if (const auto macro = macros_.find(name); macro != macros_.end()) {
    use_macro(macro->second);
  } else {
    return false;
  }
  return true;
}

void Expander::refuse_stray_parameters() {
  // A label is a statement by itself, and a line may hold many.
  const size_t most = tokens().at_punctuation(":", 1) ? 1 : SIZE_MAX;
  for (size_t ahead = 0; ahead < most && !tokens().at_end_of_statement(ahead); ++ahead) {
    const Token& token = tokens().peek(ahead);
    if (token.has_parameter()) {
      fail_at(token.at, "'{}' names no parameter of a macro or .rept around it", token.text);
    }
  }
}

Expansion& Expander::begin_expansion(const Expansion& expansion) {
  if (frames_.size() > kMostExpansionDepth) {
    fail_at(expansion.at, "macros, repetitions and includes are nested more than {} deep",
            kMostExpansionDepth);
  }
  maker_.count(expansion.at, kExpansionTokens);
  return expansions_.emplace_back(expansion);
}

int64_t Expander::evaluate(int64_t least, int64_t most, std::string_view what) {
  return known_->evaluate_in(parse_expression(tokens()), std::nullopt, least, most, what);
}

void Expander::define_macro(const Token& /*directive*/) {
  const Macro macro = parse_macro(tokens());
  const Token& name = macro.name;
  const std::string key = to_lower(name.text);
  if (is_mnemonic(key)) fail_at(name.at, "'{}' is an instruction; choose another name", name.text);

  // A file of macros may be included twice.
  const auto [known, is_new] = macros_.try_emplace(key, macro);
  if (!is_new && !are_alike(known->second, macro)) {
    fail_at(name.at, "macro '{}' is already defined, on {}", name.text,
            describe_line(known->second.name.at, name.at));
  }
}

void Expander::use_macro(const Macro& macro) {
  const Location at = tokens().take().at;
  const Arguments arguments = parse_arguments(macro, at, tokens());
  const Expansion& use = begin_expansion({Expansion::Kind::Macro, at, macro.name.text});
  for (const auto& [name, argument] : arguments) maker_.count(at, argument.size());
  Tokens result;
  for (Token token : macro.body) {
    token.at.within = token.scope = &use;
    maker_.append(token, arguments, use, result);
  }
  frames_.push_back({TokenStream(result, at)});
}

void Expander::begin_repetition(const Token& directive) {
  Repetition repetition{directive};
  repetition.passes = evaluate(0, kMostRepetitions, "the count");
  if (tokens().accept(",")) repetition.counter = take_plain_name(tokens(), "the counter's name");
  tokens().expect_end_of_statement();
  repetition.body = parse_body(tokens(), directive, ".endr");
  if (repetition.passes > 0) frames_.back().repetition = std::move(repetition);
}

void Expander::begin_pass() {
  std::optional<Repetition>& repetition = frames_.back().repetition;
  const Token directive = repetition->directive;
  const int64_t number = repetition->next_pass++;
  if (number == std::ssize(numbers_)) numbers_.push_back(std::to_string(number));
  const Expansion& pass = begin_expansion(
      {Expansion::Kind::Repetition, directive.at, numbers_[number], directive.scope});
  Arguments arguments;
  if (const std::optional<Token>& counter = repetition->counter) {
    arguments[counter->text] = {{TokenKind::Number, pass.name, counter->at, directive.scope}};
  }
  Tokens result;
  for (Token token : repetition->body) {
    // The other tokens are arguments, which belong to the user of the macro around it.
    if (token.at.within == directive.at.within) token.at.within = &pass;
    if (token.scope == directive.scope) token.scope = &pass;
    maker_.append(token, arguments, pass, result);
  }
  if (repetition->next_pass == repetition->passes) repetition.reset();
  frames_.push_back({TokenStream(result, directive.at)});
}

const std::pair<const std::string, std::string>& Expander::file_named(const Token& directive) {
  const Location at = tokens().peek().at;
  if (tokens().peek().kind != TokenKind::String) tokens().fail_expecting("a path in quotes");
  const std::string name = tokens().take_name("a path");
  tokens().expect_end_of_statement();
  if (!read_include_) fail_at(directive.at, "this source may not include files");
  if (name.empty() || name.find('\0') != std::string::npos) fail_at(at, "this is not a path");

  const std::string path = (fs::path(at.file).parent_path() / name).string();
  if (is_being_read(path, directive.at)) fail_at(at, "'{}' includes itself", printable(path));
  if (!files_.contains(path)) {
    files_[path] = attributed_to(at, [&] { return normalize_text(read_include_(path)); });
  }
  return *files_.find(path);
}

void Expander::include(const Token& directive) {
  const auto& [path, text] = file_named(directive);
  included_bytes_ += std::ssize(text);
  if (included_bytes_ > kMostIncludedBytes) {
    fail_at(directive.at, "the included files come to more than {} MiB", kMostIncludedBytes >> 20);
  }
  const Expansion& expansion = begin_expansion({Expansion::Kind::Include, directive.at});
  TokenStream file(text, {.file = path, .within = &expansion});
  Tokens result;
  while (file.peek().kind != TokenKind::EndOfFile) {
    maker_.count(directive.at, 1);
    result.emplace_back(file.take()).scope = directive.scope;
  }
  frames_.push_back({TokenStream(result, file.peek().at)});
}

bool Expander::holds(const Token& directive) {
  const std::string name = to_lower(directive.text);
  bool result = true;
  if (name == ".ifdef" || name == ".ifndef") {
    if (tokens().peek().kind != TokenKind::Name) tokens().fail_expecting("a name");
    result = known_->defines(tokens().take()) == (name == ".ifdef");
  } else if (name != ".else") {
    result = evaluate(INT64_MIN, INT64_MAX, "the condition") != 0;
  }
  tokens().expect_end_of_statement();
  return result;
}

/// Stops at the directive that ends the branch.
void Expander::skip_branch() {
  TokenStream& rest = tokens();
  for (int depth = 0; rest.peek().kind != TokenKind::EndOfFile; rest.take()) {
    if (rest.at_word(".if") || rest.at_word(".ifdef") || rest.at_word(".ifndef")) ++depth;
    if (depth == 0 && (rest.at_word(".elseif") || rest.at_word(".else"))) return;
    if (rest.at_word(".endif") && depth-- == 0) return;
    if (rest.at_word(".elif")) fail_at(rest.peek().at, "write .elseif for .elif");
  }
}

void Expander::begin_conditional(const Token& directive) {
  const bool is_taken = holds(directive);
  frames_.back().conditionals.push_back({directive.at, is_taken});
  if (!is_taken) skip_branch();
}

void Expander::continue_conditional(const Token& directive) {
  std::vector<Conditional>& open = frames_.back().conditionals;
  const std::string name = to_lower(directive.text);
  if (open.empty()) return refuse_unopened(directive);
  if (name == ".endif") {
    open.pop_back();
    return tokens().expect_end_of_statement();
  }
  Conditional& conditional = open.back();
  if (std::exchange(conditional.has_else, name == ".else")) {
    fail_at(directive.at, "the .if on line {} has had its .else", conditional.at.line);
  }
  if (conditional.is_decided || !holds(directive)) return skip_branch();
  conditional.is_decided = true;
}

void Expander::refuse_unopened(const Token& directive) {
  const std::string name = to_lower(directive.text);
  const std::string_view open = name == ".endm" ? ".macro" : name == ".endr" ? ".rept" : ".if";
  fail_at(directive.at, "this {} has no {} before it", name, open);
}

void Expander::raise_error(const Token& directive) {
  fail_at(directive.at, "{}", printable(tokens().take_name("a message in quotes")));
}

}  // namespace ipusim::assembly
