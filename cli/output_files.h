#pragma once

#include <span>
#include <string>

namespace ipusim::cli {

/// Checks that each of `outputs` can be written, and is neither another of them nor `source`. If
/// one is standard output, it gets that to itself.
void check_output_files(const std::string& source, std::span<const std::string> outputs);

}  // namespace ipusim::cli
