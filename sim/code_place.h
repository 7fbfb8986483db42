// An instruction's place in a program, in the words of the people who wrote it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "isa/executable.h"

namespace ipusim {

struct CodePlace {
  const Blob* blob = nullptr;
  uint32_t offset = 0;

  /// The instruction, or the bundle that starts here.
  std::string text() const;
  /// Of the instruction or bundle.
  uint32_t bytes() const;
  /// The blob's name, or else its first source file's. It may be empty.
  std::string codelet() const;
  /// "add.s:12", or empty. A bundle's is its main half's, unless that is only a `nop`.
  std::string line(bool of_aux_half = false) const;
  /// Those that name this very place.
  std::vector<std::string> labels() const;
};

/// Nothing if the tile has no code there.
std::optional<CodePlace> find_code(const Executable& executable, int tile, uint32_t address);

/// The start of each instruction or bundle.
std::vector<CodePlace> places_in(const Blob& blob);

}  // namespace ipusim
