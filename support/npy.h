// NumPy's .npy files.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "support/tensor.h"

namespace ipusim {

/// Reads formats 1 to 3, in either byte order and either index order. `source` names it in errors.
HostTensor parse_npy(std::vector<std::byte> file, const std::string& source);

HostTensor read_npy(const std::string& path);
void write_npy(const std::string& path, const HostTensor& tensor);

}  // namespace ipusim
