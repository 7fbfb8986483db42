#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "support/tensor.h"

namespace ipusim::onnx {

/// Reads the tensors that a model keeps in other files. Those must lie in its folder, so that a
/// model cannot bring a user's other files into its outputs.
class ExternalData {
 public:
  /// A tensor's "location", "offset" and "length".
  using Entries = std::map<std::string, std::string>;

  /// For a model that is not a file, and so can have none.
  ExternalData() = default;
  explicit ExternalData(const std::string& model_path) : model_path_(model_path) {}

  /// Throws Error, having allocated nothing, unless the file holds a tensor of `type` there.
  HostTensor read(const Entries& entries, const TensorType& type);

  /// Tied and sparse tensors are larger than what is stored for them. A model has one allowance for
  /// all that goes out of proportion to its files. False if too little of it is left.
  bool take_from_allowance(int64_t bytes);
  static constexpr int64_t kAllowanceBytes = int64_t{256} << 20;

 private:
  std::string resolve(const std::string& location) const;

  std::optional<std::string> model_path_;
  std::map<std::string, int64_t> bytes_read_;  ///< from each file
  int64_t all_bytes_read_ = 0;
  int64_t allowance_ = kAllowanceBytes;
};

}  // namespace ipusim::onnx
