// The HTML report: one file, which holds a profile and the scripts of page/ that draw it.
#pragma once

#include <string>
#include <string_view>

#include "isa/executable.h"
#include "support/error.h"

namespace ipusim {

/// `profile` comes from profile_json or read_profile.
std::string report_html(std::string_view profile);

/// For a compiled model that has not run.
std::string memory_report_html(const Executable& executable);

/// It has charts if the compiler got as far as laying out memory.
std::string out_of_memory_report_html(const Target& target, const OutOfMemoryError& error);

}  // namespace ipusim
