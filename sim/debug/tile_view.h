// What the debugger shows of a tile that stands still.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "sim/core/supervisor.h"
#include "sim/debug/words.h"
#include "sim/tile_guide.h"

namespace ipusim::debug {

/// Memory that a command names. It is that variable's only while `live`.
struct Stretch {
  uint32_t address = 0;
  uint32_t bytes = 0;
  CodeRange live;
  std::optional<DType> type;

  bool overlaps(uint32_t first, uint32_t count) const {
    return first < address + bytes && address < uint64_t{first} + count;
  }
};

/// One thread of a tile is in focus. Functions that take Words take their arguments from them.
class TileView {
 public:
  TileView(const TileGuide& guide, const TileState& tile, const Supervisor& supervisor, int worker)
      : guide_(guide), tile_(tile), supervisor_(supervisor), worker_(worker) {}

  std::string where() const;
  std::string threads() const;
  std::string code() const;
  std::string registers() const;
  std::string accumulators() const;
  std::string variables() const;
  std::string weights(Words& words) const;
  std::string memory(Words& words) const;
  std::string print(Words& words) const;

  /// Of a number, a main register or a variable, perhaps with "+BYTES". A variable by itself gives
  /// all of each one that has the name, and the others give 4 bytes.
  std::vector<Stretch> locate(const std::string& name) const;

  /// Throws Error if they are not all in memory.
  std::span<const std::byte> bytes_at(int64_t address, int64_t count) const;

 private:
  const Context& context() const;
  const Context& worker_context(std::string_view what) const;
  std::string describe_next(int worker) const;
  std::optional<uint32_t> register_named(const std::string& name) const;
  Stretch locate_now(const std::string& name) const;
  std::optional<DType> type_of(const Stretch& stretch) const;

  const TileGuide& guide_;
  const TileState& tile_;
  const Supervisor& supervisor_;
  int worker_;
};

}  // namespace ipusim::debug
