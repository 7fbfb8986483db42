// NumPy's .npz files: zip archives of .npy files.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "support/tensor.h"

struct zip;

namespace ipusim::cli {

bool is_zip_file(std::span<const std::byte> file);

class NpzArchive {
 public:
  /// `source` names it in errors.
  NpzArchive(std::vector<std::byte> file, std::string source);

  /// Such as "x.npy".
  const std::vector<std::string>& members() const { return members_; }

  /// A member too large for `elements`, where those are known, is refused without unpacking it.
  HostTensor read(const std::string& member, std::optional<int64_t> elements) const;

  /// "data.npz:x.npy"
  std::string place_of(const std::string& member) const;

 private:
  std::vector<std::byte> unpack(uint64_t index, std::optional<int64_t> elements) const;

  std::vector<std::byte> file_;
  std::string source_;
  std::unique_ptr<zip, void (*)(zip*)> archive_;
  std::vector<std::string> members_;
};

}  // namespace ipusim::cli
