#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace ipusim::onnx {

/// One axis of a declared shape: a size, a symbol, or neither if the model leaves it open.
struct Dimension {
  std::optional<int64_t> size;
  std::string symbol;
};

}  // namespace ipusim::onnx
