#include "sim/code_place.h"

#include <fmt/core.h>

#include <cstring>

#include "isa/disassembler.h"
#include "isa/instruction.h"
#include "support/text.h"

namespace ipusim {
namespace {

bool holds_word(const Blob& blob, size_t offset) {
  return offset + kInstructionBytes <= blob.bytes.size();
}

uint32_t word_at(const Blob& blob, uint32_t offset) {
  uint32_t word = 0;
  std::memcpy(&word, blob.bytes.data() + offset, sizeof word);
  return word;
}

std::string describe_word(uint32_t word) {
  const auto instruction = decode(word);
  return instruction ? format_instruction(*instruction) : fmt::format(".word {:#010x}", word);
}

}  // namespace

uint32_t CodePlace::bytes() const {
  const auto first = decode(word_at(*blob, offset));
  const bool is_bundle =
      first && first->starts_bundle && holds_word(*blob, offset + kInstructionBytes);
  return (is_bundle ? 2 : 1) * kInstructionBytes;
}

std::string CodePlace::text() const {
  std::string first = describe_word(word_at(*blob, offset));
  if (bytes() == kInstructionBytes) return first;
  return fmt::format("{{ {}; {} }}", first,
                     describe_word(word_at(*blob, offset + kInstructionBytes)));
}

std::string CodePlace::line(bool of_aux_half) const {
  const bool takes_second = bytes() > kInstructionBytes &&
                            (of_aux_half || decode(word_at(*blob, offset))->row->operands.empty());
  return blob->source.describe(offset + (takes_second ? kInstructionBytes : 0));
}

std::string CodePlace::codelet() const {
  if (!blob->name.empty() || blob->source.files.empty()) return printable(blob->name);
  const std::string& file = blob->source.files.front();
  return printable(file.substr(0, file.rfind('.')));
}

std::vector<std::string> CodePlace::labels() const {
  std::vector<std::string> names;
  for (const CodeLabel& label : blob->source.labels) {
    if (label.offset == offset) names.push_back(printable(label.name));
  }
  return names;
}

std::optional<CodePlace> find_code(const Executable& executable, int tile, uint32_t address) {
  for (const Segment& segment : executable.tiles[tile].segments) {
    const Blob& blob = executable.blobs[segment.blob];
    const uint32_t offset = address - segment.address;
    if (blob.is_code && holds_word(blob, offset)) return CodePlace{&blob, offset};
  }
  return std::nullopt;
}

std::vector<CodePlace> places_in(const Blob& blob) {
  std::vector<CodePlace> places;
  for (uint32_t offset = 0; holds_word(blob, offset); offset += places.back().bytes()) {
    places.push_back({&blob, offset});
  }
  return places;
}

}  // namespace ipusim
