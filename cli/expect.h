// --expect
#pragma once

#include <string>
#include <vector>

#include "cli/commands.h"

namespace ipusim::cli {

/// Throws Error unless `folder` holds every one of `outputs`.
NamedTensors read_expected(const std::string& folder, const std::vector<std::string>& outputs);

struct Comparison {
  bool matches = true;
  std::string report;  ///< one line
};

/// Floats match as in numpy.allclose, and NaN matches NaN. Integers and bools must be equal.
Comparison compare(const HostTensor& actual, const HostTensor& expected,
                   const Tolerance& tolerance);

}  // namespace ipusim::cli
