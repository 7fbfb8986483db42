// Carries out macros, repetitions, conditionals and includes, and leaves plain statements.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "isa/assembler.h"
#include "isa/assembly/expression.h"
#include "isa/assembly/macro.h"

namespace ipusim::assembly {

/// It owns the text and the expansions that tokens point to, so it must outlive them.
class Expander {
 public:
  Expander(TokenStream source, IncludeReader read_include);

  /// False at the end of the source. Counts and conditions may use the symbols in `known`.
  bool next_statement(Scope& known);

  /// At the statement that `next_statement` found.
  TokenStream& tokens() { return frames_.back().tokens; }

  static std::vector<std::string> directives();

 private:
  struct Conditional {
    Location at;
    bool is_decided = false;  ///< one of its branches has been taken
    bool has_else = false;
  };

  struct Repetition {
    Token directive;
    std::optional<Token> counter;
    Tokens body;
    int64_t passes = 0;
    int64_t next_pass = 0;
  };

  /// The file or body being read.
  struct Frame {
    TokenStream tokens;
    std::vector<Conditional> conditionals;
    std::optional<Repetition> repetition;  ///< that has begun in it, and has passes left
  };

  using Handler = void (Expander::*)(const Token& directive);
  static const std::map<std::string, Handler>& handlers();

  bool expand_statement();
  void refuse_stray_parameters();
  Expansion& begin_expansion(const Expansion& expansion);
  int64_t evaluate(int64_t least, int64_t most, std::string_view what);

  void define_macro(const Token& directive);
  void use_macro(const Macro& macro);
  void begin_repetition(const Token& directive);
  void begin_pass();
  void include(const Token& directive);
  const std::pair<const std::string, std::string>& file_named(const Token& directive);
  void begin_conditional(const Token& directive);
  void continue_conditional(const Token& directive);
  bool holds(const Token& directive);
  void skip_branch();
  void refuse_unopened(const Token& directive);
  void raise_error(const Token& directive);

  IncludeReader read_include_;
  Scope* known_ = nullptr;
  std::deque<Frame> frames_;
  std::map<std::string, Macro> macros_;       ///< by lower-case name
  std::map<std::string, std::string> files_;  ///< their text, by path
  std::deque<Expansion> expansions_;
  std::deque<std::string> numbers_;  ///< "0", "1" and so on, for counters
  TokenMaker maker_;
  int64_t included_bytes_ = 0;
  int64_t statements_ = 0;
};

}  // namespace ipusim::assembly
