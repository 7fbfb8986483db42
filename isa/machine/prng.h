#pragma once

#include <array>
#include <bit>
#include <cstdint>

namespace ipusim {

/// A worker's random generator: xoroshiro128aox.
struct Prng {
  std::array<uint32_t, 4> state{};  ///< PRNG_0_0, PRNG_0_1, PRNG_1_0, PRNG_1_1

  void seed(uint32_t value) {
    state = {value, ~value, value << 13 | ~value >> 19, ~value << 13 | value >> 19};
  }

  uint64_t next() {
    using Words = std::array<uint64_t, 2>;
    const auto [s0, s1] = std::bit_cast<Words>(state);
    const uint64_t differ = s0 ^ s1;
    const uint64_t both = s0 & s1;
    state = std::bit_cast<decltype(state)>(
        Words{std::rotl(s0, 55) ^ differ ^ (differ << 14), std::rotl(differ, 36)});
    return differ ^ (std::rotl(both, 1) | std::rotl(both, 2));
  }
};

}  // namespace ipusim
