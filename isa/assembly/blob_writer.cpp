#include "isa/assembly/blob_writer.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <iterator>
#include <optional>
#include <vector>

#include "isa/assembly/lexer.h"
#include "isa/disassembler.h"

namespace ipusim::assembly {
namespace {

uint32_t word_at(const Blob& blob, size_t offset) {
  uint32_t word = 0;
  std::memcpy(&word, &blob.bytes[offset], sizeof word);
  return word;
}

bool is_whole_code(const Blob& blob) {
  return blob.is_code && blob.bytes.size() % kInstructionBytes == 0;
}

/// Nothing for a word that no line of assembly gives, such as one with stray bits.
std::optional<DecodedInstruction> instruction_at(const Blob& blob, size_t offset) {
  if (offset >= blob.bytes.size()) return std::nullopt;
  const uint32_t word = word_at(blob, offset);
  std::optional<DecodedInstruction> decoded = decode(word);
  if (decoded && encode(*decoded->row, decoded->operands, decoded->starts_bundle) != word) {
    decoded.reset();
  }
  return decoded;
}

/// An instruction, a bundle, or a word that is neither.
struct CodeLine {
  uint32_t offset = 0;
  std::optional<DecodedInstruction> first;
  std::optional<DecodedInstruction> second;
  std::vector<SourceLine> sources;  ///< of its words, up to the last at which a new one begins
};

std::vector<CodeLine> split_into_lines(const Blob& blob) {
  std::vector<CodeLine> lines;
  const std::vector<SourceLine>& sources = blob.source.lines;
  for (uint32_t offset = 0; offset < blob.bytes.size(); offset += kInstructionBytes) {
    CodeLine& line = lines.emplace_back(CodeLine{offset, instruction_at(blob, offset)});
    if (line.first && line.first->starts_bundle) {
      line.second = instruction_at(blob, offset + kInstructionBytes);
      if (line.second && line.second->row->pipe == Pipe::Aux) {
        offset += kInstructionBytes;
      } else {
        line.first = line.second = std::nullopt;
      }
    }
    const auto after = std::ranges::upper_bound(sources, offset, {}, &SourceLine::offset);
    if (after == sources.begin() || after[-1].offset < line.offset) continue;
    const bool is_of_second = after[-1].offset > line.offset && after - 1 != sources.begin();
    line.sources.assign(after - (is_of_second ? 2 : 1), after);
  }
  return lines;
}

/// Whether a label can stand there.
bool is_between_lines(const Blob& blob, const std::vector<CodeLine>& lines, int64_t offset) {
  return offset == std::ssize(blob.bytes) ||
         std::ranges::binary_search(lines, offset, {},
                                    [](const CodeLine& line) { return int64_t{line.offset}; });
}

class CodeWriter {
 public:
  CodeWriter(const Blob& blob, const BlobPlace& place, std::string& text)
      : blob_(blob), place_(place), text_(text), lines_(split_into_lines(blob)) {
    for (const CodeLabel& label : blob.source.labels) add_label(label);
    for (const CodeLine& line : lines_) name_destination(line);
  }

  void write() {
    for (const CodeLine& line : lines_) {
      const uint32_t address = place_.address + line.offset;
      write_lines(place_.notes, address);
      write_lines(label_lines_, line.offset);
      const std::string source = source_of(line);
      fmt::format_to(std::back_inserter(text_), "  /* {:05x} */  {:<{}}{}\n", address,
                     statement_of(line), source.empty() ? 0 : kCodeColumns, source);
    }
    write_lines(label_lines_, blob_.bytes.size());
  }

 private:
  static constexpr int kCodeColumns = 44;

  void write_lines(const Notes& notes, uint32_t key) {
    for (auto [note, end] = notes.equal_range(key); note != end; ++note) {
      text_.append(note->second) += '\n';
    }
  }

  void add_label(const CodeLabel& label) {
    const bool is_usable = is_plain_name(label.name) && place_.form != SourceForm::Noted &&
                           is_between_lines(blob_, lines_, label.offset) &&
                           place_.labels.insert(label.name).second;
    if (is_usable) names_.try_emplace(label.offset, label.name);
    const std::string_view prefix = is_usable || place_.form == SourceForm::Kept ? "" : "// ";
    label_lines_.emplace(
        label.offset,
        fmt::format("{}{}:", prefix, is_usable ? label.name : string_literal(label.name)));
  }

  static std::optional<int64_t> destination_of(const CodeLine& line) {
    for (size_t i = 0; line.first && i < line.first->row->operands.size(); ++i) {
      if (line.first->row->operands[i].kind != OperandKind::Branch) continue;
      return line.offset + int64_t{line.first->operands[i]} * kInstructionBytes;
    }
    return std::nullopt;
  }

  void name_destination(const CodeLine& line) {
    const std::optional<int64_t> offset = destination_of(line);
    if (!offset || !is_between_lines(blob_, lines_, *offset) || names_.contains(*offset)) return;
    const std::string name = fmt::format(".L{:x}", place_.address + *offset);
    if (!place_.labels.insert(name).second) return;
    names_[*offset] = name;
    label_lines_.emplace(*offset, name + ':');
  }

  std::string statement_of(const CodeLine& line) const {
    if (!line.first) return fmt::format(".word {:#010x}", word_at(blob_, line.offset));
    const auto name = names_.find(destination_of(line).value_or(-1));
    std::string first =
        format_instruction(*line.first, name == names_.end() ? std::string_view() : name->second);
    if (!line.second) return first;
    return fmt::format("{{ {}; {} }}", first, format_instruction(*line.second));
  }

  std::string source_of(const CodeLine& line) const {
    std::string text;
    for (const SourceLine& source : line.sources) {
      text += text.empty() ? (place_.form == SourceForm::Kept ? " @ " : " // ") : ", ";
      text += fmt::format("{}:{}", string_literal(blob_.source.files[source.file]), source.line);
    }
    return text;
  }

  const Blob& blob_;
  const BlobPlace& place_;
  std::string& text_;
  std::vector<CodeLine> lines_;
  Notes label_lines_;                     ///< by offset
  std::map<int64_t, std::string> names_;  ///< for branches, by offset
};

void append_data(const Blob& blob, std::string& text) {
  constexpr size_t kLineBytes = 32;
  const size_t whole = blob.bytes.size() / 4 * 4;
  const auto out = std::back_inserter(text);
  for (size_t start = 0; start < whole; start += kLineBytes) {
    for (size_t at = start; at < std::min(whole, start + kLineBytes); at += 4) {
      fmt::format_to(out, "{}{:#010x}", at == start ? "  .word " : ", ", word_at(blob, at));
    }
    text += '\n';
  }
  for (size_t at = whole; at < blob.bytes.size(); ++at) {
    fmt::format_to(out, "  .byte {:#04x}\n", static_cast<int>(blob.bytes[at]));
  }
}

}  // namespace

Notes notes_of(const Executable& executable, const TileImage& image, const std::string& prefix) {
  Notes notes;
  for (size_t i = 0; i < image.entries.size(); ++i) {
    notes.emplace(image.entries[i],
                  prefix + ".entry " + string_literal(executable.entry_points[i].name));
  }
  // Source has one step at an address and one of a name, but the compiler may have more.
  std::map<std::string_view, uint32_t> steps_by_name;
  for (size_t i = 0; i < image.marks.size(); ++i) {
    const StepMark& mark = image.marks[i];
    const StepLabel& step = executable.steps[mark.step];
    const bool is_empty = i + 1 < image.marks.size() && image.marks[i + 1].address == mark.address;
    const bool is_comment =
        is_empty || steps_by_name.try_emplace(step.name, mark.step).first->second != mark.step;
    std::string note = fmt::format("{}.step {}, {}", is_comment ? "// " : prefix,
                                   string_literal(step.name), to_string(step.kind));
    if (step.op != StepLabel::kNoOp) note += ", op=" + string_literal(executable.ops[step.op].name);
    if (step.flops != 0) note += fmt::format(", flops={}", step.flops);
    notes.emplace(mark.address, std::move(note));
  }
  return notes;
}

bool can_keep_source(const Blob& blob) {
  const CodeSource& source = blob.source;
  if (source.files.empty() && source.labels.empty()) return true;
  if (!is_whole_code(blob)) return false;
  const std::vector<CodeLine> lines = split_into_lines(blob);
  CodeSource again;
  for (const CodeLine& line : lines) {
    uint32_t offset = line.offset;
    for (const SourceLine& known : line.sources) {
      again.add_line(offset, source.files[known.file], known.line);
      offset += kInstructionBytes;
    }
  }
  return again.files == source.files && again.lines == source.lines &&
         std::ranges::is_sorted(source.labels, {}, &CodeLabel::offset) &&
         std::ranges::all_of(source.labels, [&](const CodeLabel& label) {
           return is_between_lines(blob, lines, label.offset);
         });
}

void append_blob(const Blob& blob, const BlobPlace& place, std::string& text) {
  if (is_whole_code(blob)) {
    CodeWriter(blob, place, text).write();
  } else {
    append_data(blob, text);
  }
}

}  // namespace ipusim::assembly
