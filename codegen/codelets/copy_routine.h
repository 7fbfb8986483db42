// The code of a copy vertex. Each worker has a list of tasks, and each task starts with the
// address of its routine, so one launch does copies of every kind.
#pragma once

#include <cstdint>
#include <string>

#include "codegen/program/codelet.h"

namespace ipusim {

/// What one trip of the innermost loop stores. The smallest store is a word, so a lone half is
/// read, changed and written back.
enum class CopyUnit : uint8_t {
  DoubleWord,
  Word,
  TwoHalves,
  LowHalf,
  HighHalf,
  TransposedHalves,  ///< two halves from each of four rows, as two double words
  TransposedWords,   ///< two words from each of two rows, as two double words
};

inline constexpr int kMaxCopyLoops = 3;

/// A task is the routine's address, the destination, any source, and then its fields: the gaps
/// within a unit, and for each loop from the innermost its count and two strides. An outer loop
/// holds its count less one, and jumps from where the loop inside it left the pointers.
struct CopyRoutine {
  static constexpr unsigned kBits = 14;

  CopyUnit unit : 3 = CopyUnit::DoubleWord;
  uint16_t load_bytes : 4 = 0;
  uint16_t depth : 2 = 0;       ///< 0 ends the worker
  bool loads_once : 1 = false;  ///< for all of the innermost loop
  bool is_dense : 1 = false;    ///< the innermost loop has no strides: it goes unit by unit
  bool is_wide : 1 = false;     ///< fields have 32 bits, and not 16
  /// If not 0, one instruction both loads and stores, with the load this many units ahead. The
  /// innermost count is that much less, and the loop moves only the source, by that much.
  uint16_t lag : 2 = 0;
  uint16_t unused : 2 = 0;

  int store_bytes() const;
  int gaps() const;
  int address_words() const { return load_bytes > 0 ? 3 : 2; }
  int first_field_of(int level) const {
    return gaps() + 3 * level - (level > 0 && is_dense ? 2 : 0);
  }
  int fields() const { return first_field_of(depth); }
  int words() const { return address_words() + (is_wide ? fields() : (fields() + 1) / 2); }

  /// A task takes task_slots(), and its innermost loop row_slots() and unit_slots() for each unit.
  /// Each trip of an outer loop adds trip_slots().
  int task_slots() const;
  int row_slots() const;
  int unit_slots() const;
  int trip_slots(int level) const;

  std::string name() const;
  Codelet build() const;
};

/// Where workers start. The state begins with a 16-bit offset to each one's list.
Codelet build_copy_entry();

}  // namespace ipusim
