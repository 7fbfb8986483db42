// A whole executable as text: its target, its blobs as instructions or words, and then its other
// records, field by field. docs/assembly.md describes it.
#pragma once

#include <string>
#include <string_view>

#include "isa/assembly/lexer.h"
#include "isa/executable.h"
#include "isa/tile_symbols.h"

namespace ipusim::assembly {

/// A listing's first statement, which holds the target.
inline constexpr std::string_view kListingDirective = ".listing";

void append_listing(const Executable& executable, std::string& text);

/// Reads what follows kListingDirective. Statements are dropped as it goes, so the listing of a
/// large model needs little more memory than its text.
Executable read_listing(TokenStream& tokens);

/// A listing numbers names as `unpack_symbols` does.
std::vector<std::byte> pack_for_tile(TileSymbols symbols, const TileImage& image);

}  // namespace ipusim::assembly
