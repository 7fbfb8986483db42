#pragma once

#include <string_view>

namespace ipusim {

/// What the error calls a program that does not fit, and what it tells the user to try.
struct FitAdvice {
  std::string_view subject = "model";
  std::string_view hint =
      "try more tiles, a smaller batch, f16, or a lower availableMemoryProportion";
};

}  // namespace ipusim
