#pragma once

#include <string>

namespace ipusim {

/// The JSON text of a profile that obeys its schema and agrees with itself. Otherwise it throws
/// Error, which says whether the file is damaged, newer, or no profile at all.
std::string read_profile(const std::string& path);

}  // namespace ipusim
