// How values flow through an `rpt` body that is one round of an AMP instruction.
// Bundles are numbered in the order that they issue, from the start of the first pass.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "isa/machine/packed_pointers.h"
#include "sim/core/fast/vector_routines.h"
#include "sim/core/issue.h"

namespace ipusim {

struct AmpPattern {
  static constexpr int kMaxPhases = 8;
  static constexpr int kStorePointer = 2;
  static constexpr uint8_t kUnmoved = 4;

  struct Bundle {
    std::array<uint8_t, kPacePointers> selectors{};  ///< of strides, or kUnmoved
    int stored = 0;                                  ///< the aux pair that it stores
  };

  /// For each phase of the first whole round, the bundle that loads or stores one of its values.
  struct Stream {
    int pointer = 0;
    int bytes = kPaceWordBytes;
    std::array<uint32_t, kMaxPhases> bundles{};
    std::array<int, kMaxPhases> offsets{};  ///< within the word that moves
  };

  /// After the first whole round, `pair` holds the word that `bundle` moves through `pointer`.
  struct Leftover {
    int pair = 0;
    int pointer = 0;
    uint32_t bundle = 0;
  };

  AmpForm form = AmpForm::F16Siso;
  int pointers = 0;  ///< the main registers that every bundle uses
  int strides = 0;
  std::array<Bundle, kMaxPhases> bundles{};

  /// Bundles before the first whole round, enough to load its operands, and after the last,
  /// enough to store its results.
  uint32_t lead_in = 0;
  uint32_t lead_out = 0;

  Stream inputs;
  Stream partials;
  Stream results;
  std::vector<Leftover> leftovers;
};

/// Nothing unless every operand is loaded, every load is an operand, and every result is stored.
std::optional<AmpPattern> find_amp_pattern(std::span<const Issue> body);

}  // namespace ipusim
