// The presets, the rules that derive one field from another, and the limits of each.
#include "isa/target.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <type_traits>

#include "isa/target_fields.h"
#include "isa/wide_constants.h"
#include "support/arithmetic.h"
#include "support/error.h"
#include "support/text.h"

namespace ipusim {
namespace {

constexpr int64_t kKiB = 1024;
constexpr int64_t kLargestBank = 16 * kKiB;
constexpr int64_t kFewestBanks = 16;
constexpr int64_t kWidestAccess = 16;
constexpr int64_t kRoomForCode = 128 * kKiB;
constexpr int kMaxTotalTiles = 1 << 17;  // each costs the host some KiB, even when it is idle
constexpr int64_t kImmediateLimit = 1 << kSetziBits;  // one `setzi` loads an address below this

const TargetField kFields[] = {
    {"ipus", &Target::ipus, 1, kMaxIpus},
    {"tiles", &Target::tiles, 1, kMaxTiles},
    {"clock_hz", &Target::clock_hz, 1e6, 1e11},
    {"workers", &Target::workers, 1, 6},
    {"amp_units", &Target::amp_units, 8, 16},
    {"max_repeat", &Target::max_repeat, 4095, 65535},
    {"supervisor_latency", &Target::supervisor_latency, 1, 64},
    {"tile_bytes", &Target::tile_bytes, 16 * kKiB, kAddressLimit - 2 * kLargestBank},
    {"bank_bytes", &Target::bank_bytes, kKiB, 64 * kKiB},
    {"memory_base", &Target::memory_base, kKiB, kImmediateLimit},
    {"interleaved_base", &Target::interleaved_base, kKiB, kImmediateLimit},
    {"exchange_bytes_per_cycle", &Target::exchange_bytes_per_cycle, 1, 256},
    {"sync_cycles", &Target::sync_cycles, 0, 1e6},
    {"exchange_latency", &Target::exchange_latency, 1, 1e5},
    {"exchange_columns", &Target::exchange_columns, 2, 256},
    {"column_cycles", &Target::column_cycles, 0, 1000},
    {"turn_cycles", &Target::turn_cycles, 0, 1000},
    {"left_skew_cycles", &Target::left_skew_cycles, -1000, 1000},
    {"right_skew_cycles", &Target::right_skew_cycles, -1000, 1000},
    {"row_cycles", &Target::row_cycles, 0, 1000},
    {"multiplexer_lead", &Target::multiplexer_lead, 0, 1000},
    {"host_latency_cycles", &Target::host_latency_cycles, 0, 1e9},
    {"host_bytes_per_second", &Target::host_bytes_per_second, 1e6, 1e15},
    {"global_sync_cycles", &Target::global_sync_cycles, 0, 1e6},
    {"link_latency_cycles", &Target::link_latency_cycles, 0, 1e9},
    {"link_hop_cycles", &Target::link_hop_cycles, 0, 1e9},
    {"link_bytes_per_second", &Target::link_bytes_per_second, 1e6, 1e15},
    {"link_packets_per_second", &Target::link_packets_per_second, 1e6, 1e15},
};

Target mk1() {
  return {.name = "mk1",
          .tiles = 1216,
          .clock_hz = 1.6e9,
          .workers = 6,
          .amp_units = 8,
          .max_repeat = 4095,
          .supervisor_latency = 6,
          .tile_bytes = 256 * kKiB,
          .bank_bytes = kLargestBank,
          .memory_base = 0x40000,
          .interleaved_base = 0x60000,
          .exchange_bytes_per_cycle = 4,
          .sync_cycles = 110,
          .exchange_latency = 59,
          .exchange_columns = 16,
          .column_cycles = 6,
          .turn_cycles = 2,
          .left_skew_cycles = 5,
          .right_skew_cycles = -3,
          .row_cycles = 2,
          .multiplexer_lead = 52,
          .host_latency_cycles = 14096,
          .host_bytes_per_second = 32e9,
          .global_sync_cycles = 600,
          .link_latency_cycles = 237,
          .link_hop_cycles = 256,
          .link_bytes_per_second = 80e9,
          .link_packets_per_second = 458e6};
}

Target mk2_family(std::string name, double clock_hz, double host_bytes_per_second,
                  double link_bytes_per_second) {
  Target target = with_clock(mk1(), clock_hz);
  target.name = std::move(name);
  target.tiles = 1472;
  target.amp_units = 16;
  target.max_repeat = 65535;
  target.tile_bytes = 624 * kKiB;
  target.memory_base = 0x4C000;
  target.interleaved_base = 0x80000;
  target.sync_cycles = 150;
  target.exchange_latency = 24;
  target.host_bytes_per_second = host_bytes_per_second;
  target.link_bytes_per_second = link_bytes_per_second;
  return target;
}

const std::vector<Target>& presets() {
  static const std::vector<Target> all = {mk1(), mk2_family("mk2", 1.33e9, 32e9, 80e9),
                                          mk2_family("bow", 1.85e9, 32e9, 80e9),
                                          mk2_family("c600", 1.5e9, 16e9, 31.25e9)};
  return all;
}

/// The fewest columns that leave a chip no taller, for its width, than Mk2's 16 by 23 supertiles.
int columns_for(int64_t tiles) {
  int columns = 2;
  while (int64_t{columns} * columns * 23 * kTilesPerSupertile < 16 * tiles) columns += 2;
  return columns;
}

void validate_size(const Target& target) {
  if (target.total_tiles() <= kMaxTotalTiles) return;
  fail("{} IPUs of {} tiles make {} tiles, but a machine can have at most {}", target.ipus,
       with_commas(target.tiles), with_commas(target.total_tiles()), with_commas(kMaxTotalTiles));
}

void validate_memory(const Target& target) {
  constexpr std::string_view kAdvice =
      "leave out bank_bytes, memory_base and interleaved_base to have them derived";
  const uint32_t bank = target.bank_bytes;
  if (target.tile_bytes % kWidestAccess != 0) {
    fail("tile_bytes is {}, but must be a multiple of {}; try {}", target.tile_bytes, kWidestAccess,
         round_down(target.tile_bytes, kWidestAccess));
  }
  if (!std::has_single_bit(bank)) fail("bank_bytes is {}, but must be a power of two", bank);
  if (target.memory_base % bank != 0 || target.interleaved_base % (2 * bank) != 0) {
    fail("memory_base ({}) must start a bank of {} bytes, and interleaved_base ({}) a pair; {}",
         target.memory_base, bank, target.interleaved_base, kAdvice);
  }
  if (target.interleaved_base < target.memory_base + 2 * bank ||
      target.memory_end() < target.interleaved_base + 2 * bank) {
    fail(
        "interleaved_base ({}) must leave two banks of {} bytes on each side, within the {} "
        "tile_bytes from memory_base ({}); {}",
        target.interleaved_base, bank, target.tile_bytes, target.memory_base, kAdvice);
  }
  if (target.memory_end() > kAddressLimit) {
    fail("{} tile_bytes from memory_base ({}) end past {}, the limit of an address; {}",
         target.tile_bytes, target.memory_base, kAddressLimit, kAdvice);
  }
}

void validate_exchange(const Target& target) {
  if (!std::has_single_bit(static_cast<unsigned>(target.exchange_bytes_per_cycle))) {
    fail("exchange_bytes_per_cycle is {}, but must be a power of two",
         target.exchange_bytes_per_cycle);
  }
  if (target.exchange_columns % 2 != 0) {
    fail("exchange_columns is {}, but must be even: columns face each other in pairs",
         target.exchange_columns);
  }
  if (std::max(std::abs(target.left_skew_cycles), std::abs(target.right_skew_cycles)) >
      target.column_cycles) {
    fail("left_skew_cycles ({}) and right_skew_cycles ({}) cannot exceed column_cycles ({})",
         target.left_skew_cycles, target.right_skew_cycles, target.column_cycles);
  }
}

}  // namespace

double TargetField::get(const Target& target) const {
  return std::visit([&](auto field) { return static_cast<double>(target.*field); }, member);
}

void TargetField::check(double value) const {
  if (!(value >= min && value <= max)) {
    fail("{} is {}, but must be from {} to {}", name, value, min, max);
  }
  if (is_integer() && value != std::floor(value)) {
    fail("{} is {}, but must be a whole number", name, value);
  }
}

void TargetField::set(Target& target, double value) const {
  check(value);
  std::visit(
      [&](auto field) {
        target.*field = static_cast<std::remove_reference_t<decltype(target.*field)>>(value);
      },
      member);
}

std::span<const TargetField> target_fields() { return kFields; }

const TargetField* find_target_field(std::string_view name) {
  const auto found = std::ranges::find(kFields, name, &TargetField::name);
  return found == std::end(kFields) ? nullptr : found;
}

const Target* find_target_preset(std::string_view name) {
  const auto found = std::ranges::find(presets(), name, &Target::name);
  return found == presets().end() ? nullptr : &*found;
}

std::vector<std::string> target_presets() {
  std::vector<std::string> names;
  for (const Target& preset : presets()) names.push_back(preset.name);
  return names;
}

Target with_clock(Target target, double clock_hz) {
  const double old_hz = target.clock_hz;
  find_target_field("clock_hz")->set(target, clock_hz);
  for (const char* name : {"host_latency_cycles", "link_latency_cycles", "link_hop_cycles"}) {
    const TargetField& latency = *find_target_field(name);
    latency.set(target, std::round(latency.get(target) / old_hz * clock_hz));
  }
  return target;
}

Target with_ipus(Target target, int64_t ipus) {
  find_target_field("ipus")->set(target, static_cast<double>(ipus));
  validate_size(target);
  return target;
}

Target with_tiles(Target target, int64_t tiles) {
  if (tiles == target.tiles) return target;
  find_target_field("tiles")->set(target, static_cast<double>(tiles));
  target.exchange_columns = columns_for(tiles);
  validate_size(target);
  return target;
}

Target with_tile_bytes(Target target, int64_t tile_bytes) {
  if (tile_bytes == target.tile_bytes) return target;
  find_target_field("tile_bytes")->set(target, static_cast<double>(tile_bytes));
  const int64_t bank =
      std::min<int64_t>(kLargestBank, std::bit_floor<uint64_t>(tile_bytes / kFewestBanks));
  const int64_t plain =
      round_down(std::max(tile_bytes / 3, std::min(tile_bytes / 2, kRoomForCode)), bank);
  // The regions meet where they did, or as much lower as keeps addresses short; 0 stays invalid.
  const int64_t preferred =
      std::min<int64_t>(target.interleaved_base, kImmediateLimit - (tile_bytes - plain));
  const int64_t boundary =
      std::max(round_down(preferred, 2 * bank), round_up(plain + bank, 2 * bank));
  target.bank_bytes = static_cast<uint32_t>(bank);
  target.interleaved_base = static_cast<uint32_t>(boundary);
  target.memory_base = static_cast<uint32_t>(boundary - plain);
  validate_memory(target);
  return target;
}

std::string describe_tile(const Target& target, int64_t tile) {
  if (target.ipus == 1) return fmt::format("tile {}", tile);
  return fmt::format("tile {} (IPU {})", tile, target.ipu_of(tile));
}

void validate(const Target& target) {
  for (const TargetField& field : kFields) field.check(field.get(target));
  if (target.amp_units % 8 != 0) fail("amp_units is {}, but must be 8 or 16", target.amp_units);
  validate_size(target);
  validate_memory(target);
  validate_exchange(target);
}

}  // namespace ipusim
