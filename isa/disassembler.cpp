#include "isa/disassembler.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <iterator>
#include <map>

#include "isa/csr.h"
#include "support/error.h"
#include "support/text.h"

namespace ipusim {
namespace {

/// Larger immediates are likely addresses or masks, which read best in hexadecimal.
constexpr int32_t kLargestDecimal = 0xffff;

std::string format_operand(OperandKind kind, int32_t value) {
  switch (kind) {
    case OperandKind::Main:
      return fmt::format("$m{}", value);
    case OperandKind::MainPair:
      return fmt::format("$m{}:{}", value, value + 1);
    case OperandKind::Aux:
      return fmt::format("$a{}", value);
    case OperandKind::AuxPair:
      return fmt::format("$a{}:{}", value, value + 1);
    case OperandKind::AuxQuad:
      return fmt::format("$a{}:{}", value, value + 3);
    case OperandKind::AuxBroadcast:
      return fmt::format("$a{}:B", value);
    case OperandKind::AuxBroadcastLow:
      return fmt::format("$a{}:BL", value);
    case OperandKind::Immediate:
      return value > kLargestDecimal ? fmt::format("{:#x}", value) : std::to_string(value);
    case OperandKind::Branch:
      return fmt::format(". {} {}", value < 0 ? '-' : '+', std::abs(value) * kInstructionBytes);
    case OperandKind::Csr:
      return fmt::format("${}", to_string(static_cast<Csr>(value)));
    case OperandKind::Zone:
      return std::string(to_string(static_cast<Zone>(value)));
  }
  fail<InternalError>("an operand has an unknown kind");
}

std::string quoted(std::string_view name) {
  std::string text = "\"";
  for (const char c : printable(name)) {
    if (c == '"' || c == '\\') text += '\\';
    text += c;
  }
  return text + '"';
}

uint32_t word_at(const Blob& blob, size_t offset) {
  uint32_t word = 0;
  if (offset + sizeof word <= blob.bytes.size())
    std::memcpy(&word, &blob.bytes[offset], sizeof word);
  return word;
}

/// An instruction or a bundle.
struct CodeLine {
  std::string text;
  size_t bytes = kInstructionBytes;
};

CodeLine code_line(const Blob& blob, size_t offset) {
  const uint32_t word = word_at(blob, offset);
  const std::optional<DecodedInstruction> first = decode(word);
  if (first && !first->starts_bundle) return {format_instruction(*first)};
  const std::optional<DecodedInstruction> second =
      decode(word_at(blob, offset + kInstructionBytes));
  if (!first || !second || second->row->pipe != Pipe::Aux)
    return {fmt::format(".word {:#010x}", word)};
  return {fmt::format("{{ {}; {} }}", format_instruction(*first), format_instruction(*second)),
          2 * kInstructionBytes};
}

class Listing {
 public:
  explicit Listing(const Executable& executable) : executable_(executable) {}

  std::string text() && { return std::move(text_); }

  void add_interface() {
    const Target& target = executable_.target;
    line("// target {}, {}{}", quoted(target.name), counted(target.total_tiles(), "tile"),
         target.ipus > 1 ? fmt::format(" on {} IPUs", target.ipus) : "");
    for (const Stream& stream : executable_.streams) {
      add_mapping(stream.is_input ? "input" : "output", stream.mapping);
    }
    for (const HostMapping& variable : executable_.variables) add_mapping("variable", variable);
    for (const OpLabel& op : executable_.ops) {
      line("// op {} {}{}{}", quoted(op.name), printable(op.type), op.plan.empty() ? "" : ": ",
           printable(op.plan));
    }
  }

  /// Each piece of code once, as the first tile to hold it has it.
  void add_all_code() {
    std::vector<int> holders(executable_.blobs.size());
    for (const TileImage& image : executable_.tiles) {
      for (const Segment& segment : image.segments) ++holders[segment.blob];
    }
    for (size_t tile = 0; tile < executable_.tiles.size(); ++tile) {
      const Notes notes = notes_of(executable_.tiles[tile]);
      for (const Segment& segment : executable_.tiles[tile].segments) {
        const int count = std::exchange(holders[segment.blob], 0);
        if (count == 0 || !executable_.blobs[segment.blob].is_code) continue;
        line("\n.tiles {}{}", tile,
             count > 1 ? fmt::format("  // and {} more hold this code", count - 1) : "");
        add_segment(segment, notes);
      }
    }
  }

  void add_tile(int tile) {
    const TileImage& image = executable_.tiles[tile];
    const Notes notes = notes_of(image);
    line("\n.tiles {}  // at most {} are live", tile, counted(image.peak_bytes, "byte"));
    add_links(tile);
    for (const Segment& segment : image.segments) add_segment(segment, notes);
  }

 private:
  /// Directives by the address that they mark.
  using Notes = std::multimap<uint32_t, std::string>;

  template <typename... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    fmt::format_to(std::back_inserter(text_), format, std::forward<Args>(args)...);
    text_ += '\n';
  }

  void add_mapping(std::string_view role, const HostMapping& mapping) {
    line("// {} {} {}, in {}", role, quoted(mapping.name), to_string(mapping.type),
         counted(std::ssize(mapping.blocks), "block"));
  }

  void add_links(uint32_t tile) {
    for (size_t transfer = 0; transfer < executable_.link_transfers.size(); ++transfer) {
      for (const LinkCopy& copy : executable_.link_transfers[transfer].copies) {
        if (copy.from_tile != tile || copy.words == 0) continue;
        line(".link {:#x}, {}, {}, {:#x}, transfer={}", copy.from_address, copy.words, copy.to_tile,
             copy.to_address, transfer);
      }
    }
  }

  Notes notes_of(const TileImage& image) const {
    Notes notes;
    for (size_t i = 0; i < image.entries.size(); ++i) {
      notes.emplace(image.entries[i], ".entry " + quoted(executable_.entry_points[i].name));
    }
    for (const StepMark& mark : image.marks) {
      const StepLabel& step = executable_.steps[mark.step];
      std::string note = fmt::format(".step {}, {}", quoted(step.name), to_string(step.kind));
      if (step.op != StepLabel::kNoOp) note += ", op=" + quoted(executable_.ops[step.op].name);
      if (step.flops != 0) note += fmt::format(", flops={}", step.flops);
      notes.emplace(mark.address, std::move(note));
    }
    return notes;
  }

  void add_segment(const Segment& segment, const Notes& notes) {
    const Blob& blob = executable_.blobs[segment.blob];
    line("{}\n.org {:#x}{}{}", blob.is_code ? ".text" : ".data", segment.address,
         blob.name.empty() ? "" : "  // ", printable(blob.name));
    if (blob.is_code) {
      add_code(blob, segment.address, notes);
    } else {
      add_data(blob);
    }
  }

  void add_code(const Blob& blob, uint32_t address, const Notes& notes) {
    for (size_t offset = 0; offset < blob.bytes.size();) {
      for (auto [note, end] = notes.equal_range(address + offset); note != end; ++note) {
        line("{}", note->second);
      }
      const CodeLine code = code_line(blob, offset);
      line("  /* {:05x} */  {}", address + offset, code.text);
      offset += code.bytes;
    }
  }

  void add_data(const Blob& blob) {
    constexpr size_t kLineBytes = 32;
    const size_t whole = blob.bytes.size() / 4 * 4;
    for (size_t start = 0; start < whole; start += kLineBytes) {
      std::vector<uint32_t> words;
      for (size_t at = start; at < std::min(whole, start + kLineBytes); at += 4) {
        words.push_back(word_at(blob, at));
      }
      line("  .word {:#010x}", fmt::join(words, ", "));
    }
    for (size_t at = whole; at < blob.bytes.size(); ++at) {
      line("  .byte {:#04x}", static_cast<int>(blob.bytes[at]));
    }
  }

  const Executable& executable_;
  std::string text_;
};

}  // namespace

std::string format_instruction(const DecodedInstruction& instruction) {
  std::string text(instruction.row->mnemonic);
  for (size_t i = 0; i < instruction.row->operands.size(); ++i) {
    text += i == 0 ? " " : ", ";
    text += format_operand(instruction.row->operands[i].kind, instruction.operands[i]);
  }
  return text;
}

std::string disassemble(const Executable& executable, std::optional<int> tile) {
  if (tile && (*tile < 0 || *tile >= std::ssize(executable.tiles))) {
    fail("there is no tile {}: the program has tiles 0 to {}", *tile, executable.tiles.size() - 1);
  }
  Listing listing(executable);
  listing.add_interface();
  if (tile) {
    listing.add_tile(*tile);
  } else {
    listing.add_all_code();
  }
  return std::move(listing).text();
}

}  // namespace ipusim
