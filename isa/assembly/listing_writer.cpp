#include <fmt/format.h>

#include <iterator>
#include <optional>
#include <utility>

#include "isa/assembly/blob_writer.h"
#include "isa/assembly/listing.h"
#include "isa/executable_fields.h"
#include "isa/target_fields.h"
#include "support/text.h"

namespace ipusim::assembly {
namespace {

/// Whether a field is empty or zero, as it is when left out.
template <typename R, typename T>
bool can_be_left_out(std::string_view name, const T& field) {
  if (std::is_enum_v<T> || field != T{}) return false;
  static const R fresh{};
  bool is_default = false;
  for_each_field(fresh, [&]<typename F>(std::string_view other, const F& value) {
    if constexpr (std::same_as<F, T>) is_default |= other == name && value == field;
  });
  return is_default;
}

/// Writes one statement. Records have names for their fields, except within lists.
class RecordWriter {
 public:
  template <typename T>
  static void append(std::string& text, std::string_view directive, const T& value) {
    RecordWriter writer(text);
    text.append(directive) += ' ';
    if constexpr (Record<T>) {
      writer.write_named_fields(value);
    } else {
      writer.write(value, true);
    }
    if (text.back() == ' ') text.pop_back();
    text += '\n';
  }

 private:
  static constexpr size_t kLineLength = 72;

  explicit RecordWriter(std::string& text) : text_(text), line_start_(text.size()) {}

  template <typename T>
  void write(const T& value, bool named) {
    if constexpr (std::same_as<T, DType> || std::same_as<T, StepKind>) {
      text_ += to_string(value);
    } else if constexpr (std::integral<T>) {
      write_integer(value, std::same_as<T, uint32_t>);
    } else if constexpr (ByteString<T>) {
      text_ += string_literal({reinterpret_cast<const char*>(value.data()), value.size()});
    } else if constexpr (List<T>) {
      text_ += '[';
      for (size_t i = 0; i < value.size(); ++i) {
        if (i > 0) separate(true);
        write(value[i], false);
      }
      text_ += ']';
    } else {
      text_ += '(';
      named ? write_named_fields(value) : write_bare_fields(value);
      text_ += ')';
    }
  }

  void write_integer(int64_t value, bool may_be_address) {
    constexpr int64_t kLikelyAddress = 0x10000;
    if (value == INT64_MIN) {
      fmt::format_to(std::back_inserter(text_), "~{:#x}", INT64_MAX);
    } else if (may_be_address && value >= kLikelyAddress) {
      fmt::format_to(std::back_inserter(text_), "{:#x}", value);
    } else {
      text_ += std::to_string(value);
    }
  }

  template <typename T>
  void write_named_fields(const T& record) {
    bool is_first = true;
    for_each_field(record, [&](std::string_view name, const auto& field) {
      if (can_be_left_out<T>(name, field)) return;
      if (!std::exchange(is_first, false)) separate(true);
      text_.append(name) += '=';
      write(field, true);
    });
  }

  template <typename T>
  void write_bare_fields(const T& record) {
    bool is_first = true;
    for_each_field(record, [&](std::string_view, const auto& field) {
      if (!std::exchange(is_first, false)) separate(false);
      write(field, false);
    });
  }

  void separate(bool may_break) {
    const bool is_full = may_break && text_.size() - line_start_ >= kLineLength;
    if (is_full) line_start_ = text_.size();
    text_ += is_full ? ",\n    " : ", ";
  }

  std::string& text_;
  size_t line_start_;
};

/// The names of a record's fields, as they stand within a list.
template <typename T>
std::string shape_of(std::string_view name) {
  if constexpr (List<T>) {
    if constexpr (Record<typename T::value_type>) {
      return fmt::format("{} [{}]", name, shape_of<typename T::value_type>(""));
    }
  } else if constexpr (Record<T>) {
    std::string fields;
    const T fresh{};
    for_each_field(fresh, [&]<typename F>(std::string_view field, const F&) {
      fields.append(fields.empty() ? "" : ", ").append(shape_of<F>(field));
    });
    return fmt::format("{}{}({})", name, name.empty() ? "" : " ", fields);
  }
  return std::string(name);
}

/// A comment for each list whose records have no names for their fields.
template <typename T>
void append_legend(std::string& text) {
  if constexpr (List<T>) {
    append_legend<typename T::value_type>(text);
  } else if constexpr (Record<T>) {
    const T fresh{};
    for_each_field(fresh, [&]<typename F>(std::string_view name, const F&) {
      if constexpr (Record<F>) {
        append_legend<F>(text);
      } else if (const std::string shape = shape_of<F>(name); shape != name) {
        text.append("// ").append(shape) += '\n';
      }
    });
  }
}

void append_target(const Target& target, std::string& text) {
  constexpr size_t kFieldsOnALine = 4;
  text += fmt::format("\n{} {}", kListingDirective, string_literal(target.name));
  size_t count = 0;
  for (const TargetField& field : target_fields()) {
    text += fmt::format("{}{}={}", count++ % kFieldsOnALine == 0 ? ",\n    " : ", ", field.name,
                        field.get(target));
  }
  text += '\n';
}

struct Holders {
  int count = 0;
  size_t first_tile = 0;
  uint32_t first_address = 0;
};

std::vector<Holders> holders_of_blobs(const Executable& executable) {
  std::vector<Holders> holders(executable.blobs.size());
  for (size_t tile = 0; tile < executable.tiles.size(); ++tile) {
    for (const Segment& segment : executable.tiles[tile].segments) {
      if (holders[segment.blob].count++ == 0) holders[segment.blob] = {1, tile, segment.address};
    }
  }
  return holders;
}

/// Each comes once, with the addresses and notes of the first tile that holds it.
void append_blobs(const Executable& executable, std::string& text) {
  const std::vector<Holders> holders = holders_of_blobs(executable);
  std::optional<size_t> noted_tile;
  Notes notes;
  for (size_t index = 0; index < executable.blobs.size(); ++index) {
    const Blob& blob = executable.blobs[index];
    const auto [count, tile, address] = holders[index];
    const bool keeps_source = can_keep_source(blob);
    Blob head = blob;
    head.bytes.clear();
    if (keeps_source) head.source = {.reads_ahead = blob.source.reads_ahead};
    text += '\n';
    RecordWriter::append(text, fmt::format(".blobs[{}]", index), head);
    if (count > 0) {
      text += fmt::format("// at {:#x} on tile {}{}\n", address, tile,
                          count > 1 ? ", and in " + counted(count - 1, "more place") : "");
    }
    if (blob.is_code && std::exchange(noted_tile, tile) != tile) {
      notes = notes_of(executable, executable.tiles[tile], "// ");
    }
    std::set<std::string> labels;
    append_blob(blob, {address, notes, labels, keeps_source ? SourceForm::Kept : SourceForm::Noted},
                text);
  }
}

/// Nothing if packing them again would not give the tile's bytes.
std::optional<TileSymbols> exact_symbols(const Executable& executable, int tile) {
  const TileImage& image = executable.tiles[tile];
  try {
    TileSymbols symbols = unpack_symbols(executable, tile);
    if (pack_for_tile(symbols, image) == image.symbols) return symbols;
    return std::nullopt;
  } catch (const Error&) {
    return std::nullopt;  // a damaged program is worth listing too
  }
}

void append_tiles(const Executable& executable, std::string& text) {
  text += '\n';
  append_legend<TileImage>(text);
  append_legend<TileSymbols>(text);
  for (int tile = 0; tile < std::ssize(executable.tiles); ++tile) {
    TileImage image = executable.tiles[tile];
    const std::optional<TileSymbols> symbols =
        image.symbols.empty() ? std::nullopt : exact_symbols(executable, tile);
    if (symbols) image.symbols.clear();
    RecordWriter::append(text, fmt::format(".tiles[{}]", tile), image);
    if (symbols) RecordWriter::append(text, ".symbols", *symbols);
  }
}

}  // namespace

void append_listing(const Executable& executable, std::string& text) {
  for_each_field(executable, [&]<typename T>(std::string_view name, const T& field) {
    if constexpr (std::same_as<T, Target>) {
      append_target(field, text);
    } else if constexpr (std::same_as<T, std::vector<Blob>>) {
      append_blobs(executable, text);
    } else if constexpr (std::same_as<T, std::vector<TileImage>>) {
      append_tiles(executable, text);
    } else if (!field.empty()) {
      text += '\n';
      append_legend<T>(text);
      for (size_t i = 0; i < field.size(); ++i) {
        RecordWriter::append(text, fmt::format(".{}[{}]", name, i), field[i]);
      }
    }
  });
}

}  // namespace ipusim::assembly
