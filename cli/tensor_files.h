// Which file holds which tensor.
#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "support/tensor.h"

namespace ipusim::cli {

/// A .npy file or an ONNX TensorProto.
HostTensor read_tensor(const std::string& path);

/// "NAME.npy" for each name, made safe. Names that would then collide get "_2", "_3" and so on.
std::vector<std::string> npy_file_names(std::span<const std::string> names);

/// The paths, by name, of those tensors that `folder` holds: as NAME.npy, or by position as in an
/// ONNX test data set, whose files start with `role`.
std::map<std::string, std::string> find_tensor_files(const std::string& folder,
                                                     std::span<const std::string> names,
                                                     std::string_view role);

std::string path_in(const std::string& folder, const std::string& file_name);

/// In lower case, with its dot.
std::string extension_of(const std::string& path);

/// Checks that each of `outputs` can be written, and is neither another of them nor `source`.
void check_output_files(const std::string& source, std::span<const std::string> outputs);

}  // namespace ipusim::cli
