#include "isa/disassembler.h"

#include <fmt/format.h>

#include <iterator>

#include "isa/assembly/blob_writer.h"
#include "isa/assembly/listing.h"
#include "isa/csr.h"
#include "support/error.h"
#include "support/text.h"

namespace ipusim {
namespace {

using assembly::string_literal;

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

template <typename... Args>
void add_line(std::string& text, fmt::format_string<Args...> format, Args&&... args) {
  fmt::format_to(std::back_inserter(text), format, std::forward<Args>(args)...);
  text += '\n';
}

void add_summary(const Executable& executable, std::string& text) {
  const Target& target = executable.target;
  add_line(text, "// target {}, {}{}", string_literal(target.name),
           counted(target.total_tiles(), "tile"),
           target.ipus > 1 ? fmt::format(" on {} IPUs", target.ipus) : "");
  const auto add_mapping = [&](std::string_view role, const HostMapping& mapping) {
    add_line(text, "// {} {} {}, in {}", role, string_literal(mapping.name),
             to_string(mapping.type), counted(std::ssize(mapping.blocks), "block"));
  };
  for (const Stream& stream : executable.streams) {
    add_mapping(stream.is_input ? "input" : "output", stream.mapping);
  }
  for (const HostMapping& variable : executable.variables) add_mapping("variable", variable);
  for (const OpLabel& op : executable.ops) {
    add_line(text, "// op {} {}{}{}", string_literal(op.name), string_literal(op.type),
             op.plan.empty() ? "" : ": ", op.plan.empty() ? "" : string_literal(op.plan));
  }
}

void add_links(const Executable& executable, uint32_t tile, std::string& text) {
  for (size_t transfer = 0; transfer < executable.link_transfers.size(); ++transfer) {
    for (const LinkCopy& copy : executable.link_transfers[transfer].copies) {
      if (copy.from_tile != tile || copy.words == 0) continue;
      add_line(text, ".link {:#x}, {}, {}, {:#x}, transfer={}", copy.from_address, copy.words,
               copy.to_tile, copy.to_address, transfer);
    }
  }
}

void add_tile(const Executable& executable, int tile, std::string& text) {
  const TileImage& image = executable.tiles[tile];
  add_line(text, "\n.tiles {}  // at most {} are live", tile, counted(image.peak_bytes, "byte"));
  for (const TileVariable& variable : unpack_symbols(executable, tile).variables) {
    add_line(text, "// {:#x}: {}, {}", variable.address,
             string_literal(executable.symbol_names[variable.name]),
             counted(variable.bytes, "byte"));
  }
  add_links(executable, tile, text);
  const assembly::Notes notes = assembly::notes_of(executable, image, "");
  std::set<std::string> labels;
  for (const Segment& segment : image.segments) {
    const Blob& blob = executable.blobs[segment.blob];
    add_line(text, "{}\n.org {:#x}{}", blob.is_code ? ".text" : ".data", segment.address,
             blob.name.empty() ? "" : "  // " + string_literal(blob.name));
    assembly::append_blob(blob, {segment.address, notes, labels}, text);
  }
}

}  // namespace

std::string format_instruction(const DecodedInstruction& instruction, std::string_view label) {
  std::string text(instruction.row->mnemonic);
  for (size_t i = 0; i < instruction.row->operands.size(); ++i) {
    const OperandKind kind = instruction.row->operands[i].kind;
    text += i == 0 ? " " : ", ";
    text += kind == OperandKind::Branch && !label.empty()
                ? std::string(label)
                : format_operand(kind, instruction.operands[i]);
  }
  return text;
}

std::string disassemble(const Executable& executable, std::optional<int> tile) {
  if (tile && (*tile < 0 || *tile >= std::ssize(executable.tiles))) {
    fail("there is no tile {}: the program has tiles 0 to {}", *tile, executable.tiles.size() - 1);
  }
  std::string text;
  add_summary(executable, text);
  if (tile) {
    add_tile(executable, *tile, text);
  } else {
    assembly::append_listing(executable, text);
  }
  return text;
}

}  // namespace ipusim
