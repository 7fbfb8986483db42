// Estimates of what a Redistribution takes, from one typical piece on each side.
#pragma once

#include <cstdint>
#include <span>

#include "codegen/layout/lie.h"
#include "isa/target.h"

namespace ipusim {

/// In cycles, without what every exchange and every vertex costs.
struct MoveCost {
  int64_t pack = 0;
  int64_t send = 0;
  int64_t receive = 0;
  int64_t unpack = 0;
  int64_t messages = 0;  ///< that a tile receives

  MoveCost operator+(const MoveCost& other) const {
    return {pack + other.pack, send + other.send, receive + other.receive, unpack + other.unpack,
            messages + other.messages};
  }
  // With the fixed costs.
  int64_t exchange_cycles(const Target& target) const;
  int64_t copy_cycles() const;
};

/// To start and end a vertex with a few tasks.
inline constexpr int64_t kVertexCycles = 130;

/// To fill `blocks` different blocks like `wanted`, of elements of `size` bytes.
MoveCost estimate_move(const Target& target, const Lie& source, std::span<const Piece> wanted,
                       int64_t blocks, int64_t size);

/// To copy within a tile what two pieces share. A source with no variable is zeros.
int64_t estimate_copy(const Target& target, const Piece& from, const Piece& to, int64_t size);

/// Roughly the same, from less: `run` elements are contiguous at the destination, and `transposes`
/// says that they are not at the source.
int64_t estimate_copy(int64_t elements, int64_t size, int64_t run, bool transposes);

}  // namespace ipusim
