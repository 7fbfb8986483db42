// A tile's variables and vertices, for debuggers and checkers. An ordinary run never unpacks them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "isa/executable.h"

namespace ipusim {

/// A stretch of the supervisor's program, by address.
struct CodeRange {
  uint32_t begin = 0;
  uint32_t end = UINT32_MAX;

  bool contains(uint32_t pc) const { return begin <= pc && pc < end; }
  bool operator==(const CodeRange&) const = default;
};

struct TileVariable {
  uint32_t name = 0;  ///< in Executable::symbol_names
  uint32_t address = 0;
  uint32_t bytes = 0;
  bool is_preset = false;  ///< it holds a value before the run starts
  CodeRange live;          ///< at its beginning, the memory passes to this variable

  bool contains(uint32_t byte) const { return byte - address < bytes; }
  bool operator==(const TileVariable&) const = default;
};

/// What the code that is called or launched from `launch` may write.
struct TileVertex {
  CodeRange launch;
  uint32_t state_address = 0;
  uint32_t state_bytes = 0;
  std::vector<uint32_t> variables;  ///< in TileSymbols::variables

  bool operator==(const TileVertex&) const = default;
};

struct TileSymbols {
  std::vector<TileVariable> variables;
  std::vector<TileVertex> vertices;  ///< by address

  bool operator==(const TileSymbols&) const = default;
};

/// For TileImage::symbols. Names count from the image's `first_name`.
std::vector<std::byte> pack_symbols(const TileSymbols& symbols);

/// Throws Error if they are out of range.
TileSymbols unpack_symbols(const Executable& executable, int tile);

}  // namespace ipusim
