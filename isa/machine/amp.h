// The state of the accumulating matrix product (AMP) units.
#pragma once

#include <array>
#include <cstdint>

namespace ipusim {

inline constexpr int kAmpUnitsPerSet = 8;
inline constexpr int kMaxAmpUnits = 2 * kAmpUnitsPerSet;
inline constexpr int kWeightWordsPerUnit = 4;

/// The unit behind output channel 4p + lane of f16v4hihov4amp: phase p moves the partials of
/// units 2p, 2p + 1, 8 + 2p and 9 + 2p.
constexpr int hihov4_unit(int channel) {
  const int phase = channel / 4;
  const int lane = channel % 4;
  return 2 * phase + lane % 2 + kAmpUnitsPerSet * (lane / 2);
}

/// A worker's AACC. Unit u has working[u], which is AACC[2u], and staging[u], AACC[2u + 1].
/// They hold no denormals. A NaN's bits are made canonical when it leaves.
struct alignas(64) Accumulators {
  std::array<float, kMaxAmpUnits> working{};
  std::array<float, kMaxAmpUnits> staging{};
};

/// A tile's CWEI, which the supervisor writes and all workers read.
struct Weights {
  enum class Format : uint8_t { None, F16, F32 };

  std::array<uint64_t, kMaxAmpUnits * kWeightWordsPerUnit> words{};

  /// The fast engine's copy: by_input[i][u] is what unit u multiplies input i of a round by.
  /// Whoever writes `words` sets `unpacked_as` to None.
  alignas(64) std::array<std::array<float, kMaxAmpUnits>, 4 * kWeightWordsPerUnit> by_input{};
  Format unpacked_as = Format::None;
};

}  // namespace ipusim
