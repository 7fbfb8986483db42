// A blob's bytes as statements.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>

#include "isa/executable.h"

namespace ipusim::assembly {

/// Lines to write, by the address that they come before.
using Notes = std::multimap<uint32_t, std::string>;

/// The tile's `.entry` and `.step` directives, each after `prefix`.
Notes notes_of(const Executable& executable, const TileImage& image, const std::string& prefix);

/// How source lines and labels are written.
enum class SourceForm : uint8_t {
  Kept,   ///< in a listing's own forms
  Noted,  ///< as comments, because the listing's record of the blob holds them
  Plain,  ///< for ordinary source: lines are comments, as are labels that it cannot define
};

struct BlobPlace {
  uint32_t address = 0;
  const Notes& notes;
  std::set<std::string>& labels;  ///< those defined so far, which must not come again
  SourceForm form = SourceForm::Plain;
};

/// Whether SourceForm::Kept gives back exactly the blob's source lines and labels.
bool can_keep_source(const Blob& blob);

void append_blob(const Blob& blob, const BlobPlace& place, std::string& text);

}  // namespace ipusim::assembly
