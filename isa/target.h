#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace ipusim {

/// Every hardware number. The compiler and the simulator both obey it.
struct Target {
  std::string name;
  int ipus = 1;
  int tiles = 0;  ///< per chip
  double clock_hz = 0;

  // The tile.
  int workers = 0;
  int amp_units = 0;
  int max_repeat = 0;         ///< the largest `rpt` count
  int supervisor_latency = 0;  ///< cycles until the supervisor sees a result or a taken branch

  // Tile memory: a plain region, the only executable one, then an interleaved one.
  uint32_t tile_bytes = 0;
  uint32_t bank_bytes = 0;
  uint32_t memory_base = 0;
  uint32_t interleaved_base = 0;

  // Exchange, sync and host link.
  int exchange_bytes_per_cycle = 0;
  int sync_cycles = 0;
  int exchange_latency = 0;  ///< from a send to its arrival, between neighbours
  int host_latency_cycles = 0;
  double host_bytes_per_second = 0;  ///< each way

  uint32_t memory_end() const { return memory_base + tile_bytes; }

  bool operator==(const Target&) const = default;
};

std::vector<std::string> target_presets();

/// A preset by name, or else a JSON target file by path.
Target load_target(const std::string& name_or_path);

/// Parses a target file's text. `source` names it in errors.
Target parse_target(std::string_view json, const std::string& source);

/// `target` with another tile count, and all that derives from it.
Target with_tiles(Target target, int64_t tiles);

/// Every field, resolved. `parse_target` reads it back to an equal Target.
std::string to_json(const Target& target);

}  // namespace ipusim
