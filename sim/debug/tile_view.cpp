#include "sim/debug/tile_view.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "sim/code_place.h"
#include "support/text.h"

namespace ipusim::debug {
namespace {

constexpr int kSupervisor = TileFault::kSupervisor;
constexpr uint32_t kWordBytes = 4;
constexpr int64_t kValuesInRow = 8;
constexpr int64_t kMostPrinted = 256;

/// No type means words in hexadecimal.
using Format = std::optional<DType>;

int64_t size_in(Format format) { return format ? device_size_of(*format) : kWordBytes; }

Format take_format(Words& words, Format otherwise) {
  if (words.empty()) return otherwise;
  if (words.take_keyword("hex")) return std::nullopt;
  for (const DType dtype : {DType::F32, DType::F16, DType::I32, DType::U32}) {
    if (words.take_keyword(to_string(dtype))) return dtype;
  }
  fail("the type must be f32, f16, i32, u32 or hex, not '{}'", printable(words.peek()));
}

std::string format_value(uint32_t bits, Format format) {
  if (!format) return fmt::format("{:#010x}", bits);
  if (format == DType::F32) return fmt::format("{}", std::bit_cast<float>(bits));
  if (format == DType::F16) return fmt::format("{:.5g}", half_to_float(bits & 0xFFFF));
  return format == DType::I32 ? std::to_string(static_cast<int32_t>(bits)) : std::to_string(bits);
}

std::string format_rows(uint32_t address, std::span<const std::byte> bytes, Format format) {
  const int64_t size = size_in(format);
  std::string text;
  for (int64_t index = 0; (index + 1) * size <= std::ssize(bytes); ++index) {
    uint32_t bits = 0;
    std::memcpy(&bits, &bytes[index * size], size);
    if (index % kValuesInRow == 0) {
      text += fmt::format("{}{:#x}:", index == 0 ? "" : "\n", address + index * size);
    }
    text += " " + format_value(bits, format);
  }
  return text.empty() ? text : text + "\n";
}

}  // namespace

const Context& TileView::context() const {
  return worker_ == kSupervisor ? supervisor_.context() : tile_.workers[worker_].context;
}

const Context& TileView::worker_context(std::string_view what) const {
  if (worker_ == kSupervisor) fail("the supervisor has no {}; choose a worker: 'worker 0'", what);
  return context();
}

std::string TileView::describe_next(int worker) const {
  if (worker != kSupervisor && tile_.workers[worker].next_cycle == kNever) return "idle";
  const uint32_t pc = worker == kSupervisor ? supervisor_.pc() : tile_.workers[worker].pc;
  const std::optional<CodePlace> place = find_code(guide_.executable(), guide_.tile(), pc);
  if (!place) return fmt::format("{:#x}, where there is no code", pc);
  const std::string line = place->line();
  return fmt::format("{:#x} ({}+{:#x}{}): {}", pc, place->codelet(), place->offset,
                     line.empty() ? "" : ", " + line, place->text());
}

std::string TileView::where() const {
  const bool is_due = worker_ != kSupervisor && tile_.workers[worker_].next_cycle != kNever;
  const int64_t cycle = is_due ? tile_.workers[worker_].next_cycle : context().cycle;
  std::string text = fmt::format("{}, {}, cycle {}", describe_tile(tile_.target, guide_.tile()),
                                 describe_thread(worker_), std::max<int64_t>(cycle, 0));
  if (guide_.step()) text += ", step " + describe_step(guide_.executable(), *guide_.step());
  return fmt::format("{}\n  next: {}\n", text, describe_next(worker_));
}

std::string TileView::threads() const {
  std::string text;
  for (int worker = kSupervisor; worker < tile_.target.workers; ++worker) {
    text += fmt::format("{} {:<10}  {}\n", worker == worker_ ? '>' : ' ', describe_thread(worker),
                        describe_next(worker));
  }
  return text;
}

std::string TileView::code() const {
  constexpr int64_t kReach = 32;  // bytes
  const uint32_t pc = worker_ == kSupervisor ? supervisor_.pc() : tile_.workers[worker_].pc;
  const std::optional<CodePlace> here = find_code(guide_.executable(), guide_.tile(), pc);
  if (!here && worker_ != kSupervisor && tile_.workers[worker_].next_cycle == kNever) {
    fail("worker {} is idle; 'threads' shows which are running", worker_);
  }
  if (!here) fail("this thread is at {:#x}, where there is no code", pc);
  std::string text;
  for (const CodePlace& place : places_in(*here->blob)) {
    const int64_t ahead = int64_t{place.offset} - here->offset;
    if (std::abs(ahead) > kReach) continue;
    for (const std::string& label : place.labels()) text += label + ":\n";
    text += fmt::format("{} {:#x}  {:<20} {}\n", ahead == 0 ? '>' : ' ', pc + ahead, place.line(),
                        place.text());
  }
  return text;
}

std::string TileView::registers() const {
  const Context& own = context();
  std::string text;
  for (int reg = 0; reg <= kVertexBaseRegister; ++reg) {
    text += fmt::format("$m{:<3} {:#010x}  {}\n", reg, own.m.get(reg), own.m.get<int32_t>(reg));
  }
  if (worker_ == kSupervisor) return text;
  for (int reg = 0; reg < kGeneralAuxRegisters; ++reg) {
    const uint32_t bits = own.a.get(reg);
    text += fmt::format("$a{:<3} {:#010x}  f32 {}, f16 {} {}\n", reg, bits,
                        format_value(bits, DType::F32), format_value(bits, DType::F16),
                        format_value(bits >> 16, DType::F16));
  }
  return text + fmt::format("FP_CTL {:#x}, FP_STS {:#x}, TAS {}, rpt passes left {}\n",
                            own.fp.control, own.fp.status, own.tas,
                            tile_.workers[worker_].repeat.remaining);
}

std::string TileView::accumulators() const {
  const auto& [working, staging] = worker_context("accumulators").accumulators;
  std::string text;
  for (int unit = 0; unit < tile_.target.amp_units; ++unit) {
    text += fmt::format("{:<5} {:<16} {:<5} {}\n", fmt::format("W[{}]", unit), working[unit],
                        fmt::format("S[{}]", unit), staging[unit]);
  }
  return text;
}

std::string TileView::weights(Words& words) const {
  const auto held =
      std::span(tile_.weights.words).first(tile_.target.amp_units * size_t{kWeightWordsPerUnit});
  return format_rows(0, std::as_bytes(held), take_format(words, std::nullopt));
}

std::string TileView::variables() const {
  std::string text;
  for (const TileVariable& variable : guide_.symbols().variables) {
    if (!variable.live.contains(guide_.position()) || guide_.name_of(variable).empty()) continue;
    text += fmt::format("{:#x} {:>13}  {}\n", variable.address, counted(variable.bytes, "byte"),
                        printable(guide_.name_of(variable)));
  }
  return text.empty() ? "No variable is live.\n" : text;
}

std::optional<uint32_t> TileView::register_named(const std::string& name) const {
  const std::string lower = to_lower(name);
  if (!lower.starts_with('$')) return std::nullopt;
  if (lower == "$mvertex_base") return context().m.get(kVertexBaseRegister);
  if (lower == "$mworker_base") return context().m.get(kWorkerBaseRegister);
  for (int reg = 0; reg <= kVertexBaseRegister; ++reg) {
    if (lower == fmt::format("$m{}", reg)) return context().m.get(reg);
    if (lower == fmt::format("$a{}", reg) && reg < kGeneralAuxRegisters) {
      return worker_context("aux registers").a.get(reg);
    }
  }
  fail("there is no register '{}': they are $m0 to $m13, and $a0 to $a7", printable(name));
}

std::span<const std::byte> TileView::bytes_at(int64_t address, int64_t count) const {
  const TileMemory& memory = tile_.memory;
  if (address < memory.base() || address > memory.end() || count > memory.end() - address) {
    fail("{} at {:#x} would be outside memory, which is from {:#x} to {:#x}",
         counted(count, "byte"), address, memory.base(), memory.end() - 1);
  }
  return {memory.host(static_cast<uint32_t>(address)), static_cast<size_t>(count)};
}

std::vector<Stretch> TileView::locate(const std::string& name) const {
  std::vector<Stretch> found;
  std::vector<std::string> names;
  for (const TileVariable& variable : guide_.symbols().variables) {
    const std::string own(guide_.short_name_of(variable));
    if (own == name || guide_.name_of(variable) == name) {
      found.push_back({variable.address, variable.bytes, variable.live, guide_.type_of(variable)});
    }
    if (!own.empty() && std::ranges::count(names, own) == 0) names.push_back(own);
  }
  if (!found.empty()) return found;

  const auto word_at = [&](int64_t address, CodeRange live) {
    bytes_at(address, kWordBytes);
    return Stretch{static_cast<uint32_t>(address), kWordBytes, live};
  };
  const size_t plus = name.rfind('+');
  const std::optional<int64_t> offset =
      plus == std::string::npos ? std::nullopt : parse_integer(name.substr(plus + 1));
  if (offset && *offset >= 0 && *offset <= UINT32_MAX && name.find('+') == plus) {
    found = locate(name.substr(0, plus));
    for (Stretch& stretch : found) stretch = word_at(stretch.address + *offset, stretch.live);
    return found;
  }
  if (const std::optional<int64_t> address = parse_integer(name)) return {word_at(*address, {})};
  if (const std::optional<uint32_t> value = register_named(name)) return {word_at(*value, {})};
  fail("{} has no variable '{}'; it has {}", describe_tile(tile_.target, guide_.tile()),
       printable(name), quoted_list(names));
}

Stretch TileView::locate_now(const std::string& name) const {
  for (const Stretch& stretch : locate(name)) {
    if (stretch.live.contains(guide_.position())) return stretch;
  }
  fail("'{}' is not live now, so other variables may have its memory; 'watch' waits for it",
       printable(name));
}

Format TileView::type_of(const Stretch& stretch) const {
  // Memory with a short life serves many tensors.
  if (stretch.type || stretch.live != CodeRange{}) return stretch.type;
  const auto is_here = [&](const HostMapping& mapping) {
    return std::ranges::any_of(mapping.blocks, [&](const HostBlock& block) {
      return std::cmp_equal(block.tile, guide_.tile()) && stretch.overlaps(block.address, 1);
    });
  };
  for (const Stream& stream : guide_.executable().streams) {
    if (is_here(stream.mapping)) return stream.mapping.device_dtype;
  }
  for (const HostMapping& variable : guide_.executable().variables) {
    if (is_here(variable)) return variable.device_dtype;
  }
  return std::nullopt;
}

std::string TileView::memory(Words& words) const {
  const uint32_t address = locate_now(words.take("the address")).address;
  const int64_t count =
      words.take_optional_number("the count", 1, tile_.target.tile_bytes).value_or(1);
  const Format format = take_format(words, std::nullopt);
  return format_rows(address, bytes_at(address, count * size_in(format)), format);
}

std::string TileView::print(Words& words) const {
  const std::string name = words.take("the variable or register");
  if (name.starts_with('$') && name.find('+') == std::string::npos) {
    const uint32_t bits = *register_named(name);
    const bool is_aux = to_lower(name).starts_with("$a");
    const Format format = take_format(words, is_aux ? DType::F32 : DType::I32);
    const std::string high = format == DType::F16 ? " " + format_value(bits >> 16, format) : "";
    return fmt::format("{} = {}{} ({:#x})\n", name, format_value(bits, format), high, bits);
  }
  locate_now(name);
  std::vector<Stretch> stretches = locate(name);
  std::erase_if(stretches, [&](const Stretch& s) { return !s.live.contains(guide_.position()); });
  const Format format = take_format(words, type_of(stretches.front()));
  std::string text;
  for (const auto& [address, bytes, live, type] : stretches) {
    const int64_t shown = std::min<int64_t>(bytes, kMostPrinted * size_in(format));
    text += format_rows(address, bytes_at(address, shown), format);
    if (shown == bytes) continue;
    text += fmt::format("... and {} more, which 'memory' shows\n",
                        with_commas((bytes - shown) / size_in(format)));
  }
  return text;
}

}  // namespace ipusim::debug
