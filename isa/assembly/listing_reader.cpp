#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <set>
#include <utility>

#include "isa/assembly/encoder.h"
#include "isa/assembly/listing.h"
#include "isa/executable_fields.h"
#include "isa/target_fields.h"
#include "support/text.h"

namespace ipusim::assembly {
namespace {

/// A line may end after a comma.
bool accept_comma(TokenStream& tokens) {
  if (!tokens.accept(",")) return false;
  while (tokens.peek().kind == TokenKind::EndOfLine) tokens.take();
  return true;
}

/// Reads the values of fields.
class RecordReader {
 public:
  explicit RecordReader(TokenStream& tokens) : tokens_(tokens) {}

  template <typename T>
  void read_statement(T& value) {
    if constexpr (Record<T>) {
      if (!tokens_.at_end_of_statement()) read_named_fields(value);
    } else {
      read(value, "the value");
    }
  }

  template <typename T>
  void read(T& value, std::string_view name) {
    if constexpr (std::same_as<T, DType>) {
      value = parse_dtype(tokens_, "a type such as f32");
    } else if constexpr (std::same_as<T, StepKind>) {
      value = parse_step_kind(tokens_, "compute, exchange or host");
    } else if constexpr (std::integral<T>) {
      value = static_cast<T>(
          read_integer(name, std::numeric_limits<T>::min(), std::numeric_limits<T>::max()));
    } else if constexpr (ByteString<T>) {
      const std::string text = tokens_.take_name("a string");
      const auto* first = reinterpret_cast<const typename T::value_type*>(text.data());
      value.assign(first, first + text.size());
    } else if constexpr (List<T>) {
      tokens_.expect("[");
      for (bool more = !tokens_.at_punctuation("]"); more; more = accept_comma(tokens_)) {
        read(value.emplace_back(), name);
      }
      tokens_.expect("]");
    } else {
      tokens_.expect("(");
      tokens_.at_punctuation("=", 1) ? read_named_fields(value) : read_bare_fields(value);
      tokens_.expect(")");
    }
  }

 private:
  int64_t read_integer(std::string_view name, int64_t least, int64_t most) {
    return no_symbols_.evaluate_in(parse_expression(tokens_), std::nullopt, least, most, name);
  }

  /// Returns the key, which is not one of those `given`.
  std::string_view take_key(const std::vector<std::string_view>& names,
                            std::set<std::string_view>& given) {
    const Location at = tokens_.peek().at;
    for (const std::string_view name : names) {
      if (!tokens_.accept_key(name)) continue;
      if (!given.insert(name).second) fail_at(at, "{}= is given twice", name);
      return name;
    }
    tokens_.fail_expecting(fmt::format("one of {}=", fmt::join(names, "=, ")));
  }

  template <typename T>
  void read_named_fields(T& record) {
    std::vector<std::string_view> names;
    for_each_field(record, [&](std::string_view name, auto&) { names.push_back(name); });
    std::set<std::string_view> given;
    do {
      const std::string_view key = take_key(names, given);
      for_each_field(record, [&](std::string_view name, auto& field) {
        if (name == key) read(field, name);
      });
    } while (accept_comma(tokens_));
  }

  void expect_comma_before(std::string_view name) {
    if (!accept_comma(tokens_)) tokens_.fail_expecting(fmt::format("',' and then {}", name));
  }

  template <typename T>
  void read_bare_fields(T& record) {
    bool is_first = true;
    for_each_field(record, [&](std::string_view name, auto& field) {
      if (!std::exchange(is_first, false)) expect_comma_before(name);
      read(field, name);
    });
  }

  TokenStream& tokens_;
  Scope no_symbols_;
};

/// Reads the statements after a `.blobs`. Addresses count from the start of the blob.
class BlobReader {
 public:
  BlobReader(TokenStream& tokens, Blob& blob) : tokens_(tokens), blob_(blob) {
    scope_.make_relocatable();
  }

  /// Stops at the next record.
  void read() {
    while (tokens_.next_statement()) {
      if (tokens_.at_punctuation(":", 1)) {
        read_label();
      } else if (tokens_.accept_word(".word")) {
        read_values(4);
      } else if (tokens_.accept_word(".byte")) {
        read_values(1);
      } else if (tokens_.peek().text.starts_with('.')) {
        break;
      } else {
        read_code();
      }
    }
    for (const auto& [offset, code] : waiting_) {
      std::vector<std::byte> words;
      append_code(words, code, scope_, offset);
      std::ranges::copy(words, blob_.bytes.begin() + offset);
    }
  }

 private:
  uint32_t here() const { return blob_.bytes.size(); }

  void read_label() {
    const Token& token = tokens_.peek();
    std::string name = tokens_.take_name("a label");
    tokens_.take();
    if (token.kind == TokenKind::Name) {
      scope_.declare(token, nullptr);
      scope_.place(token, here());
    }
    if (!token.text.starts_with('.')) blob_.source.labels.push_back({std::move(name), here()});
  }

  void read_values(int bytes_each) {
    const uint32_t offset = here();
    append_values(blob_.bytes, parse_integers(tokens_, bytes_each), scope_, offset);
    read_source_lines(offset);
  }

  void read_code() {
    const auto& [offset, code] = waiting_.emplace_back(here(), parse_code(tokens_));
    blob_.bytes.resize(offset + code.instructions.size() * kInstructionBytes);
    read_source_lines(offset);
  }

  /// One for each word from `offset`, or fewer.
  void read_source_lines(uint32_t offset) {
    for (bool more = tokens_.accept("@"); more; more = offset < here() && tokens_.accept(",")) {
      const std::string file = tokens_.take_name("a file's name");
      tokens_.expect(":");
      const int64_t line =
          scope_.evaluate_in(parse_expression(tokens_), std::nullopt, 0, UINT32_MAX, "the line");
      blob_.source.add_line(offset, file, static_cast<uint32_t>(line));
      offset += kInstructionBytes;
    }
    tokens_.expect_end_of_statement();
  }

  TokenStream& tokens_;
  Blob& blob_;
  Scope scope_;
  std::vector<std::pair<uint32_t, Code>> waiting_;  ///< for the labels that come later
};

Target read_target(TokenStream& tokens) {
  const Location at = tokens.peek().at;
  Target target{.name = tokens.take_name("the target's name")};
  for (const TargetField& field : target_fields()) {
    if (!accept_comma(tokens) || !tokens.accept_key(field.name)) {
      tokens.fail_expecting(fmt::format("{}=", field.name));
    }
    const Location value_at = tokens.peek().at;
    const double value = parse_float(tokens);
    attributed_to(value_at, [&] { field.set(target, value); });
  }
  attributed_to(at, [&] { validate(target); });
  return target;
}

void expect_index(TokenStream& tokens, size_t next) {
  tokens.expect("[");
  if (!tokens.accept_word(std::to_string(next))) {
    tokens.fail_expecting(fmt::format("{}, the next number in this list", next));
  }
  tokens.expect("]");
}

void read_record(TokenStream& tokens, Executable& program) {
  bool is_found = false;
  for_each_field(program, [&]<typename T>(std::string_view name, T& list) {
    if constexpr (List<T>) {
      if (is_found || !tokens.accept_word(fmt::format(".{}", name))) return;
      is_found = true;
      expect_index(tokens, list.size());
      RecordReader(tokens).read_statement(list.emplace_back());
      tokens.expect_end_of_statement();
      if constexpr (std::same_as<T, std::vector<Blob>>) BlobReader(tokens, list.back()).read();
    }
  });
  if (!is_found) tokens.fail_expecting("a record of the listing, such as .blobs[0] or .tiles[0]");
}

}  // namespace

Executable read_listing(TokenStream& tokens) {
  Executable program{.target = read_target(tokens)};
  tokens.expect_end_of_statement();
  while (tokens.next_statement()) {
    if (program.tiles.empty() || !tokens.accept_word(".symbols")) {
      read_record(tokens, program);
      continue;
    }
    TileSymbols symbols;
    RecordReader(tokens).read_statement(symbols);
    tokens.expect_end_of_statement();
    program.tiles.back().symbols = pack_for_tile(std::move(symbols), program.tiles.back());
  }
  return program;
}

std::vector<std::byte> pack_for_tile(TileSymbols symbols, const TileImage& image) {
  for (TileVariable& variable : symbols.variables) variable.name -= image.first_name;
  return pack_symbols(symbols);
}

}  // namespace ipusim::assembly
