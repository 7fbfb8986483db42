// Which file holds which tensor.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cli/npz.h"
#include "support/tensor.h"

namespace ipusim::cli {

/// A .npy file, an ONNX TensorProto, or a member of a .npz file.
struct TensorFile {
  std::string path;  ///< in the archive, if there is one
  std::shared_ptr<const NpzArchive> archive;

  /// For messages.
  std::string place() const { return archive ? archive->place_of(path) : path; }

  /// `elements` is how many the tensor should have, if that is known.
  HostTensor read(std::optional<int64_t> elements = std::nullopt) const;
};

/// The file at `path`, or, if that is a .npz, its array called `name` or else its only one.
TensorFile find_tensor_file(const std::string& path, const std::string& name);

/// A folder or a .npz file.
class TensorCollection {
 public:
  /// The tensors are called `names`, and `role` is "input" or "output".
  TensorCollection(std::string path, std::vector<std::string> names, std::string_view role);

  /// Looks for a tensor by name, then by position, as ONNX test data sets and numpy.savez number.
  std::optional<TensorFile> find(size_t index) const;

  /// Says what `find` looked for.
  std::string explain_absence(size_t index) const;

 private:
  std::string numbered(size_t index) const;
  std::optional<TensorFile> file_called(const std::string& name) const;

  std::string path_;
  std::vector<std::string> names_;
  std::vector<std::string> file_names_;
  std::string_view role_;
  std::shared_ptr<const NpzArchive> archive_;
};

/// "NAME.npy" for each name, made safe. Names that would then collide get "_2", "_3" and so on.
std::vector<std::string> npy_file_names(std::span<const std::string> names);

std::string path_in(const std::string& folder, const std::string& file_name);

/// In lower case, with its dot.
std::string extension_of(const std::string& path);

}  // namespace ipusim::cli
