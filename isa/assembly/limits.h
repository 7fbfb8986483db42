// What keeps a small source from taking much time, memory or stack. docs/assembly.md lists them.
#pragma once

#include <cstdint>

namespace ipusim::assembly {

/// Of brackets, and of constants that name constants.
inline constexpr int kMostNesting = 200;
/// Of macros, repetitions and includes together.
inline constexpr int kMostExpansionDepth = 64;
inline constexpr int64_t kMostRepetitions = 65'536;

// What macros, repetitions and includes make, in all.
inline constexpr int64_t kMostExpandedTokens = 1'000'000;
inline constexpr int64_t kMostExpandedStatements = 150'000;
inline constexpr int64_t kMostIncludedBytes = int64_t{16} << 20;

/// A statement counts once for each tile that it applies to.
inline constexpr int64_t kMostTileStatements = 100'000'000;
inline constexpr int kMostEntryPoints = 1'000;

}  // namespace ipusim::assembly
