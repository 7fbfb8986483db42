// Seeded programs whose threads never race, so that the engines must agree on them.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <random>
#include <string>
#include <vector>

namespace ipusim::testing {

class Dice {
 public:
  explicit Dice(uint32_t seed) : generator_(seed) {}

  uint32_t word() { return generator_(); }
  int between(int low, int high) { return low + static_cast<int>(word() % (high - low + 1)); }
  bool one_in(int n) { return word() % n == 0; }

  template <typename T>
  T among(std::initializer_list<T> values) {
    return values.begin()[word() % values.size()];
  }

 private:
  std::mt19937 generator_;
};

/// Words that are moderate both as an f32 and as two halves, with `oddities` in 1000 that are not.
std::vector<uint32_t> random_data(Dice& dice, size_t words, int oddities);

/// Any instructions, with branches and loops, on workers that overlap a busy supervisor.
std::string random_program(Dice& dice);

/// A supervisor that goes through a few exchanges three times. Some of them fault.
std::string random_exchange_program(Dice& dice);

/// An AMP loop with its fill and drain. Unless `well_formed`, it may clash, alias, stray or be
/// wired wrongly.
std::string random_amp_program(Dice& dice, bool well_formed);

/// A loop that fills, copies or merges halves, with the same choice.
std::string random_copy_program(Dice& dice, bool well_formed);

/// A loop that loads and stores in one instruction. The two may overlap or clash.
std::string random_paced_copy_program(Dice& dice);

}  // namespace ipusim::testing
