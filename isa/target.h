#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace ipusim {

/// What the instruction set can name.
inline constexpr uint32_t kAddressLimit = 1u << 21;
inline constexpr int kMaxTiles = 16383;  ///< on one chip
inline constexpr int kMaxIpus = 64;
inline constexpr int kTilesPerSupertile = 4;

/// Every hardware number. The compiler and the simulator both obey it.
struct Target {
  std::string name;
  int ipus = 1;
  int tiles = 0;  ///< per chip
  double clock_hz = 0;

  // The tile.
  int workers = 0;
  int amp_units = 0;
  int max_repeat = 0;          ///< the largest `rpt` count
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
  int exchange_columns = 0;  ///< half of them on each side of the spine
  int column_cycles = 0;     ///< to cross one column
  int turn_cycles = 0;       ///< saved by a word that heads for a lower column
  int left_skew_cycles = 0;  ///< how much later each column leaves a barrier than the one before
  int right_skew_cycles = 0;
  int row_cycles = 0;        ///< for each row between a tile and the spine
  int multiplexer_lead = 0;  ///< from a multiplexer to its tile's memory, in row 0
  int host_latency_cycles = 0;
  double host_bytes_per_second = 0;  ///< each way

  // IPU-Links join the chips in a ring.
  int global_sync_cycles = 0;
  int link_latency_cycles = 0;         ///< between neighbours
  int link_hop_cycles = 0;             ///< for each further hop
  double link_bytes_per_second = 0;    ///< each way, between two neighbours
  double link_packets_per_second = 0;  ///< likewise; every copy is at least one

  uint32_t memory_end() const { return memory_base + tile_bytes; }

  /// Tiles are numbered across the machine, chip by chip.
  int total_tiles() const { return ipus * tiles; }
  int ipu_of(int64_t tile) const { return static_cast<int>(tile / tiles); }

  bool operator==(const Target&) const = default;
};

std::vector<std::string> target_presets();

/// A preset by name, or else a JSON target file by path.
Target load_target(const std::string& name_or_path);

/// Parses a target file's text. `source` names it in errors.
Target parse_target(std::string_view json, const std::string& source);

/// `target` with another number of chips.
Target with_ipus(Target target, int64_t ipus);

/// `target` with another tile count, and all that derives from it.
Target with_tiles(Target target, int64_t tiles);

/// `target` with another memory size, and the banks and regions that derive from it.
Target with_tile_bytes(Target target, int64_t tile_bytes);

/// "tile 7", or with several chips, "tile 7 (IPU 1)".
std::string describe_tile(const Target& target, int64_t tile);

/// Throws Error if a field is out of range or contradicts another.
void validate(const Target& target);

/// Every field, resolved. `parse_target` reads it back to an equal Target.
std::string to_json(const Target& target);

}  // namespace ipusim
