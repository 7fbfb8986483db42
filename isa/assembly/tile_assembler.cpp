#include "isa/assembly/tile_assembler.h"

#include <algorithm>
#include <bit>
#include <map>

#include "isa/assembly/encoder.h"
#include "isa/exchange_limits.h"
#include "isa/tile_symbols.h"
#include "support/arithmetic.h"

namespace ipusim::assembly {
namespace {

constexpr int64_t kMostTransfers = 1 << 16;
constexpr int64_t kWordBytes = sizeof(uint32_t);
constexpr int64_t kWidestAccessBytes = 16;
constexpr int64_t kCodeletAlignment = 8;

uint32_t nop_word() { return encode(*find_instruction("nop", {}), {}); }

class TileAssembler {
 public:
  TileAssembler(std::vector<TileStatement> statements, int tile, const Target& target, Scope scope,
                const std::vector<std::string>& entry_points, ProgramBuilder& program)
      : statements_(std::move(statements)),
        tile_(tile),
        target_(target),
        entry_points_(entry_points),
        program_(program),
        image_(program.tile(tile)),
        scope_(std::move(scope)),
        starts_(std::max<size_t>(entry_points.size(), 1)) {}

  void run() {
    declare_symbols();
    reads_ahead_ = std::ranges::any_of(statements_, [](const TileStatement& item) {
      return std::holds_alternative<ReadsAhead>(item.statement->content);
    });
    std::ranges::stable_sort(statements_, {},
                             [](const TileStatement& item) { return item.statement->section; });
    lay_out();
    describe_variables();
    for (const TileStatement& item : statements_) {
      item_ = &item;
      std::visit([this](const auto& content) { emit(content); }, item.statement->content);
    }
    close_segment();
    set_entries();
    image_.symbols = pack_symbols(symbols_);
  }

 private:
  const Location& at() const { return item_->statement->at; }
  bool in_text() const { return item_->statement->section == Section::Text; }

  int64_t value(const Expression& expression) {
    return scope_.evaluate(expression, item_->address);
  }

  int64_t value_in(const Expression& expression, int64_t least, int64_t most,
                   std::string_view what) {
    return scope_.evaluate_in(expression, item_->address, least, most, what);
  }

  void declare_symbols() {
    for (const TileStatement& item : statements_) {
      if (const auto* definition = std::get_if<Definition>(&item.statement->content)) {
        scope_.declare(definition->name, definition->value ? &*definition->value : nullptr);
      }
    }
  }

  // Layout.

  /// Data starts in a bank of its own, so that it never clashes with the fetching of code.
  int64_t section_start(Section section, int64_t used_to) const {
    const int64_t start =
        section == Section::Data
            ? target_.memory_base + round_up(used_to - target_.memory_base, target_.bank_bytes)
            : std::max<int64_t>(round_up(used_to, kWidestAccessBytes), target_.interleaved_base);
    return std::min<int64_t>(start, target_.memory_end());
  }

  void lay_out() {
    Section section = Section::Text;
    int64_t address = target_.memory_base;
    int64_t used_to = address;
    for (TileStatement& item : statements_) {
      item_ = &item;
      if (item.statement->section != section) {
        section = item.statement->section;
        address = section_start(section, used_to);
      }
      item.address = address;
      const auto& content = item.statement->content;
      if (const auto* definition = std::get_if<Definition>(&content)) {
        scope_.place(definition->name, address);
      } else if (const auto* code = std::get_if<Code>(&content)) {
        item.bytes = std::ssize(code->instructions) * kInstructionBytes;
      } else if (const auto* values = std::get_if<Values>(&content)) {
        item.bytes = std::ssize(values->values) * values->bytes_each;
      } else if (const auto* gap = std::get_if<Gap>(&content)) {
        if (gap->until == Gap::Until::Address) item.address = origin(*gap, used_to);
        item.bytes = gap_bytes(*gap);
      }
      address = item.address + item.bytes;
      check_fits(address);
      if (item.bytes > 0) used_to = address;
      image_.peak_bytes += item.bytes;
    }
  }

  int64_t origin(const Gap& gap, int64_t used_to) {
    const int64_t address = value(gap.amount);
    if (address < used_to || address > target_.memory_end()) {
      fail_at(gap.amount.at, "the address is {:#x}, but the free memory is from {:#x} to {:#x}",
              address, used_to, target_.memory_end());
    }
    return address;
  }

  int64_t gap_bytes(const Gap& gap) {
    if (gap.until == Gap::Until::Address) return 0;
    if (gap.until == Gap::Until::Bytes) return value_in(gap.amount, 0, INT32_MAX, "the size");
    const int64_t alignment =
        scope_.is_relocatable()
            ? value_in(gap.amount, 1, kCodeletAlignment, "a codelet's alignment")
            : value_in(gap.amount, 1, kAddressLimit, "the alignment");
    if (!std::has_single_bit(static_cast<uint64_t>(alignment))) {
      fail_at(gap.amount.at, "the alignment is {} bytes, but must be a power of two", alignment);
    }
    return round_up(item_->address, alignment) - item_->address;
  }

  void check_fits(int64_t end) const {
    if (end > target_.memory_end()) {
      fail_at(at(), "this does not fit: the tile needs {} bytes but has {}",
              end - target_.memory_base, target_.tile_bytes);
    }
    if (!in_text()) return;
    if (end > target_.interleaved_base) {
      fail_at(at(), "this does not fit: there are {} bytes of code, and room for {}",
              end - target_.memory_base, target_.interleaved_base - target_.memory_base);
    }
    if (end % kInstructionBytes != 0) {
      fail_at(at(), "code is made of whole words; put .data before data");
    }
  }

  /// A variable reaches from its label to the end of the last data before the next one.
  void describe_variables() {
    std::vector<TileVariable>& variables = symbols_.variables;
    std::vector<std::pair<size_t, const TileStatement*>> zeros;  // with their variables
    bool is_open = false;
    Section section = Section::Text;
    for (const TileStatement& item : statements_) {
      if (item.statement->section == Section::Text) continue;
      const auto address = static_cast<uint32_t>(item.address);
      const auto* definition = std::get_if<Definition>(&item.statement->content);
      const auto* gap = std::get_if<Gap>(&item.statement->content);
      if (std::exchange(section, item.statement->section) != item.statement->section)
        is_open = false;
      if (definition && !definition->value) {
        variables.push_back({program_.add_name(definition->name.text), address});
        is_open = true;
      } else if (gap && gap->until != Gap::Until::Bytes) {
        is_open &= gap->until == Gap::Until::Multiple;
      } else if (item.bytes > 0) {
        if (!std::exchange(is_open, true)) variables.push_back({program_.add_name(""), address});
        variables.back().bytes = address + item.bytes - variables.back().address;
        if (gap && gap->holds_zeros) zeros.emplace_back(variables.size() - 1, &item);
      }
    }
    for (size_t i = 0; i < variables.size(); ++i) {
      if (variables[i].bytes > 0) variable_by_end_[variables[i].address + variables[i].bytes] = i;
    }
    // Zeros that are only part of a variable say nothing of the rest, so they get a nameless one.
    for (const auto& [index, item] : zeros) {
      if (variables[index].bytes == item->bytes) {
        variables[index].is_preset = true;
      } else {
        variables.push_back({program_.add_name(""), static_cast<uint32_t>(item->address),
                             static_cast<uint32_t>(item->bytes), true});
      }
    }
  }

  std::optional<size_t> variable_at(uint32_t address) const {
    const auto next = variable_by_end_.upper_bound(address);
    if (next == variable_by_end_.end()) return {};
    if (!symbols_.variables[next->second].contains(address)) return {};
    return next->second;
  }

  /// The address of `count` aligned items of `size` bytes, in the memory of any tile.
  uint32_t span_address(const Expression& expression, int64_t count, int64_t size,
                        std::string_view items) {
    const int64_t address = value(expression);
    if (address < target_.memory_base || address % size != 0 ||
        count > (target_.memory_end() - address) / size) {
      fail_at(expression.at, "{} {} at {:#x} are misaligned or outside memory", count, items,
              address);
    }
    return static_cast<uint32_t>(address);
  }

  /// The same on this tile, where running past a variable would silently take in the next one.
  uint32_t own_span_address(const Expression& expression, int64_t count, int64_t size,
                            std::string_view items) {
    const uint32_t address = span_address(expression, count, size, items);
    const std::optional<size_t> index = variable_at(address);
    if (!index) return address;
    const TileVariable& variable = symbols_.variables[*index];
    const int64_t room = variable.address + variable.bytes - address;
    if (count * size > room) {
      fail_at(expression.at,
              "this takes {} bytes, but the variable here ends after {}; give it more .space",
              count * size, room);
    }
    return address;
  }

  // Emission.

  void close_segment() {
    Blob blob = std::exchange(open_, {});
    if (blob.bytes.empty()) return;
    blob.source.reads_ahead = blob.is_code && reads_ahead_;
    image_.segments.push_back({open_address_, program_.add_blob(std::move(blob))});
  }

  /// Makes the open segment end at the statement in hand.
  void begin_bytes() {
    if (open_.is_code != in_text() || open_address_ + std::ssize(open_.bytes) != item_->address) {
      close_segment();
      open_.is_code = in_text();
      open_address_ = item_->address;
    }
  }

  /// What lies beside a codelet is not known.
  void check_stays_inside(const ParsedInstruction& instruction) {
    for (size_t i = 0; i < instruction.operands.size(); ++i) {
      if (instruction.row->operands[i].kind != OperandKind::Branch) continue;
      const Expression& operand = instruction.operands[i];
      const int64_t destination = scope_.evaluate_destination(operand, item_->address);
      if (destination < target_.memory_base ||
          destination >= target_.memory_base + int64_t{image_.peak_bytes}) {
        fail_at(operand.at, "this branch leaves the codelet");
      }
    }
  }

  void emit(const Code& code) {
    begin_bytes();
    size_t offset = open_.bytes.size();
    for (const ParsedInstruction& instruction : code.instructions) {
      if (scope_.is_relocatable()) check_stays_inside(instruction);
      open_.source.add_line(offset, instruction.at.file, instruction.at.line);
      offset += kInstructionBytes;
    }
    append_code(open_.bytes, code, scope_, item_->address);
  }

  /// Words among code may be run, so they have a source line too.
  void begin_data() {
    begin_bytes();
    if (in_text()) open_.source.add_line(open_.bytes.size(), at().file, at().line);
  }

  void emit(const Definition& definition) {
    if (definition.value) scope_.check(definition.name);  // an unused constant must make sense too
    if (definition.value || !in_text()) return;
    begin_bytes();
    open_.source.labels.push_back(
        {std::string(definition.name.text), static_cast<uint32_t>(open_.bytes.size())});
  }

  void emit(const Owns& owns) {
    const auto here = static_cast<uint32_t>(item_->address);
    if (!symbols_.vertices.empty()) symbols_.vertices.back().launch.end = here;
    TileVertex& vertex = symbols_.vertices.emplace_back(TileVertex{{here}});
    for (const Expression& expression : owns.addresses) {
      const auto address =
          static_cast<uint32_t>(value_in(expression, 0, UINT32_MAX, "the address"));
      const std::optional<size_t> variable = variable_at(address);
      if (!variable) {
        fail_at(expression.at, "there is no data at {:#x}; .owns takes labels of data", address);
      }
      vertex.variables.push_back(*variable);
    }
  }

  /// It holds for all the code, so `run` has seen to it.
  void emit(const ReadsAhead& /*directive*/) {}

  void emit(const Values& values) {
    begin_data();
    append_values(open_.bytes, values, scope_, item_->address);
  }

  /// Memory starts as zero, so only gaps in code need bytes.
  void emit(const Gap& gap) {
    if (!in_text() || item_->bytes == 0) return;
    begin_data();
    const uint32_t filler = gap.until == Gap::Until::Multiple ? nop_word() : 0;
    for (int64_t i = 0; i < item_->bytes; i += kInstructionBytes) {
      append_bits(open_.bytes, filler, kInstructionBytes);
    }
  }

  void emit(const Entry& entry) {
    auto& start = starts_[std::ranges::find(entry_points_, entry.name) - entry_points_.begin()];
    if (start) fail_at(at(), "the entry point '{}' is already defined", entry.name);
    start = item_->address;
    last_entry_ = at();
  }

  void emit(const Step& step) {
    const int64_t flops = step.flops ? value_in(*step.flops, 0, INT64_MAX, "flops") : 0;
    const auto address = static_cast<uint32_t>(item_->address);
    if (!image_.marks.empty() && image_.marks.back().address == address) {
      fail_at(at(), "the step before this one has no instructions");
    }
    image_.marks.push_back({address, program_.add_step(at(), step, flops)});
  }

  /// The elements that one transfer moves.
  int64_t slice_elements(const PlacedMapping& placed) const {
    const int64_t elements = attributed_to(at(), [&] { return element_count(placed.type.shape); });
    if (elements % placed.slices != 0) {
      fail_at(at(), "{} elements do not make {} equal slices", elements, placed.slices);
    }
    return elements / placed.slices;
  }

  HostBlock place_block(const Mapping& mapping, int64_t elements) {
    int64_t count = elements / item_->peers;
    int64_t first = count * item_->rank;
    if (mapping.first && mapping.count) {
      first = value_in(*mapping.first, 0, elements, "first");
      count = value_in(*mapping.count, 0, elements - first, "count");
    } else if (elements % item_->peers != 0) {
      fail_at(at(),
              "{} elements do not split evenly over {} tiles; choose tiles with .tiles, or give "
              "first= and count=",
              elements, item_->peers);
    }
    const uint32_t address =
        own_span_address(mapping.address, count, device_size_of(mapping.dtype), "elements");
    return {static_cast<uint32_t>(tile_), address, first, {{count, 1, 1}}};
  }

  void emit(const Mapping& mapping) {
    PlacedMapping placed{{mapping.dtype}};
    for (const Expression& size : mapping.shape) placed.type.shape.push_back(value(size));
    if (mapping.slices) placed.slices = value_in(*mapping.slices, 1, INT64_MAX, "slices");
    placed.transfer = mapping.role == Mapping::Role::Output ? 1 : 0;
    if (mapping.transfer) {
      placed.transfer = value_in(*mapping.transfer, 0, kMostTransfers - 1, "transfer");
    }
    placed.block = place_block(mapping, slice_elements(placed));
    program_.add_mapping(at(), mapping, placed);
  }

  void emit(const Link& link) {
    const int64_t words = value_in(link.words, 1, target_.tile_bytes, "the number of words");
    const int64_t to_tile = value_in(link.to_tile, 0, target_.total_tiles() - 1, "the tile");
    if (target_.ipu_of(to_tile) == target_.ipu_of(tile_)) {
      fail_at(link.to_tile.at, "tile {} is on the same chip, and a link leads to another", to_tile);
    }
    const int64_t transfer =
        link.transfer ? value_in(*link.transfer, 0, kMostTransfers - 1, "transfer") : 0;
    const uint32_t from = own_span_address(link.address, words, kWordBytes, "words");
    const uint32_t to = span_address(link.to_address, words, kWordBytes, "words");
    program_.add_link_copy(transfer,
                           {static_cast<uint32_t>(tile_), from, static_cast<uint32_t>(to_tile), to,
                            static_cast<uint32_t>(words)});
  }

  void set_entries() {
    if (entry_points_.empty()) {
      const auto first = std::ranges::find_if(statements_, [](const TileStatement& item) {
        return item.statement->section == Section::Text && item.bytes > 0;
      });
      if (first != statements_.end()) image_.entries.push_back(first->address);
    }
    if (!last_entry_) return;
    for (size_t i = 0; i < starts_.size(); ++i) {
      if (!starts_[i]) {
        fail_at(*last_entry_, "a tile that runs needs every entry point, and '{}' is missing",
                entry_points_[i]);
      }
      image_.entries.push_back(*starts_[i]);
    }
  }

  std::vector<TileStatement> statements_;
  int tile_;
  const Target& target_;
  const std::vector<std::string>& entry_points_;
  ProgramBuilder& program_;
  TileImage& image_;
  Scope scope_;

  const TileStatement* item_ = nullptr;  ///< the statement in hand
  TileSymbols symbols_;
  std::map<uint32_t, size_t> variable_by_end_;
  bool reads_ahead_ = false;
  Blob open_;
  uint32_t open_address_ = 0;
  std::vector<std::optional<uint32_t>> starts_;  ///< of each entry point
  std::optional<Location> last_entry_;
};

}  // namespace

Scope target_scope(const Target& target) {
  Scope scope;
  scope.predefine("TILES", target.tiles);
  scope.predefine("IPUS", target.ipus);
  scope.predefine("WORKERS", target.workers);
  scope.predefine("NO_SOURCE", kNoSourceTile);
  scope.predefine("WIDE", kWideSource);
  return scope;
}

void assemble_tile(std::vector<TileStatement> statements, int tile, const Target& target,
                   Scope scope, const std::vector<std::string>& entry_points,
                   ProgramBuilder& program) {
  TileAssembler(std::move(statements), tile, target, std::move(scope), entry_points, program).run();
}

}  // namespace ipusim::assembly
