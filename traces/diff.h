#pragma once

#include <string>
#include <string_view>

namespace ipusim {

/// What changed between two profiles from read_profile, for a person to read.
std::string diff_profiles(std::string_view before, std::string_view after);

}  // namespace ipusim
