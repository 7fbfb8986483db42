// Recognises a software pipeline around an AMP instruction: its fill, its `rpt` and its drain.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "sim/core/fast/vector_routines.h"
#include "sim/core/issue.h"

namespace ipusim {

/// Whole rounds of one AMP instruction, from phase 0, with nothing else among them but `ld64`
/// and `pace` instructions. So the only main registers that change are the packed pointers.
struct PipelineCode {
  static constexpr int kNone = -1;
  static constexpr size_t kMaxFixedBases = 2;

  /// A 64-bit load or store.
  struct Access {
    int base = 0;  ///< 0 to 2 for a packed pointer, or 3 + an index into `fixed_bases`
    int pair = 0;
    bool stores = false;
    int selector = 0;  ///< of a packed pointer's stride
    int offset = 0;    ///< from a fixed base, in bytes
  };

  struct Slot {
    std::vector<Access> accesses;
    std::optional<OperandValues> amp;
  };

  AmpForm form = AmpForm::F16Siso;
  int pointers = kNone;
  int strides = kNone;
  std::vector<std::array<int, 2>> fixed_bases;  ///< the two registers that an `ld64` adds

  std::vector<Slot> fill;  ///< the `rpt` included
  std::vector<Slot> body;
  std::vector<Slot> drain;
  uint32_t words = 0;
};

/// Gives the issue that starts a number of words further on, if there is a valid one.
using IssueReader = std::function<std::optional<Issue>(uint32_t)>;

/// The longest pipeline that starts at word 0.
std::optional<PipelineCode> find_amp_pipeline(const IssueReader& issue_at);

}  // namespace ipusim
