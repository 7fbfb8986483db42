// Where a pipeline's values come from and go to, for one stride register and one count of passes,
// wherever its pointers start.
#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

#include "isa/machine/packed_pointers.h"
#include "sim/core/fast/address_range.h"
#include "sim/core/fast/amp_pipeline.h"

namespace ipusim {

struct AmpPlan {
  static constexpr int kStoreBase = 2;
  static constexpr int kMemoryBases = kPacePointers + PipelineCode::kMaxFixedBases;
  static constexpr size_t kMaxSpans = 8;

  // Host memory for values that lie nowhere in the tile's, or not side by side. It starts with
  // the aux registers, then a round's worth of zeros.
  static constexpr int kScratchBase = kMemoryBases;
  static constexpr int kRegisterBytes = kGeneralAuxRegisters * sizeof(uint32_t);
  static constexpr int kZeroBytes = 64;
  static constexpr int kScratchBytes = 1024;

  struct Place {
    int32_t base = kScratchBase;
    int32_t offset = 0;

    Place operator+(int32_t bytes) const { return {base, offset + bytes}; }
    bool operator==(const Place&) const = default;
  };

  struct Copy {
    Place from;
    Place to;
    bool is_pair = true;  ///< 64 bits, or else 32
  };

  /// Rounds whose inputs, partials and results each move by a fixed step.
  struct Span {
    std::array<Place, 3> first;
    std::array<int32_t, 3> steps{};
    uint32_t count = 1;
  };

  /// What is reached from one base, as offsets from it.
  struct Reach {
    AddressRange range;
    int base = 0;
    /// With the base at least this far above p2, no load meets an earlier store.
    int64_t safe_lead = std::numeric_limits<int64_t>::min();
  };

  /// Two packed pointers that some instruction uses together.
  struct Meeting {
    int first = 0;
    int second = 0;
    /// Whether the offsets always, or never, differ in the bit that picks a bank of a pair.
    bool always_alternate = true;
    bool never_alternate = true;
  };

  std::vector<Copy> gathers;
  std::vector<Span> spans;
  std::vector<Copy> scatters;
  std::array<Place, kGeneralAuxRegisters / 2> final_pairs;  ///< to be read after all that
  std::array<int32_t, kPacePointers> travel{};

  std::vector<Reach> reaches;
  std::vector<Meeting> meetings;
};

/// Follows every value through the code. Nothing unless operands come from loads or from before
/// the pipeline, and stores take distinct results to rising addresses.
std::optional<AmpPlan> plan_amp_pipeline(const PipelineCode& code, uint32_t strides,
                                         uint32_t passes);

}  // namespace ipusim
