#include "sim/tile_guide.h"

#include <algorithm>

#include "sim/code_place.h"
#include "support/text.h"

namespace ipusim {

TileGuide::TileGuide(const Executable& executable, int tile)
    : executable_(executable), tile_(tile), symbols_(unpack_symbols(executable, tile)) {
  const std::vector<uint32_t>& entries = executable.tiles[tile].entries;
  if (entries.empty()) return;
  if (const std::optional<CodePlace> start = find_code(executable, tile, entries.front())) {
    main_.begin = entries.front() - start->offset;
    main_.end = main_.begin + static_cast<uint32_t>(start->blob->bytes.size());
  }
  restart();
}

std::optional<DType> TileGuide::type_of(const TileVariable& variable) const {
  const std::string_view name = name_of(variable);
  const size_t space = name.rfind(' ');
  if (space == std::string_view::npos || !name.ends_with(']')) return std::nullopt;
  const std::string_view type = name.substr(space + 1);
  const std::optional<DType> dtype = dtype_named(type.substr(0, type.find('[')));
  return dtype ? std::optional(device_type(*dtype)) : std::nullopt;
}

std::string_view TileGuide::short_name_of(const TileVariable& variable) const {
  const std::string_view name = name_of(variable);
  return type_of(variable) ? name.substr(0, name.rfind(' ')) : name;
}

void TileGuide::restart() {
  position_ = main_.begin;
  step_.reset();
}

bool TileGuide::follow(uint32_t pc) {
  if (main_.contains(pc)) position_ = pc;
  const auto marks =
      std::ranges::equal_range(executable_.tiles[tile_].marks, pc, {}, &StepMark::address);
  if (!marks.empty()) step_ = marks.back().step;
  return !marks.empty();
}

void TileGuide::skip_to(uint32_t pc) {
  if (!main_.contains(pc)) return;
  position_ = pc;
  const std::vector<StepMark>& marks = executable_.tiles[tile_].marks;
  const auto ahead = std::ranges::lower_bound(marks, pc, {}, &StepMark::address);
  if (ahead != marks.begin()) step_ = std::prev(ahead)->step;
}

std::string TileGuide::describe(uint32_t address, uint32_t position) const {
  for (const TileVariable& variable : symbols_.variables) {
    if (!variable.contains(address) || !variable.live.contains(position)) continue;
    if (name_of(variable).empty()) break;
    const uint32_t offset = address - variable.address;
    return fmt::format("{:#x} ({}{})", address, printable(short_name_of(variable)),
                       offset == 0 ? "" : fmt::format("+{}", offset));
  }
  return fmt::format("{:#x}", address);
}

}  // namespace ipusim
