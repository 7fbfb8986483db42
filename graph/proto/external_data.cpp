#include "graph/proto/external_data.h"

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <fstream>

#include "support/error.h"
#include "support/host_memory.h"
#include "support/paths.h"
#include "support/text.h"

namespace ipusim::onnx {
namespace {

namespace fs = std::filesystem;

/// Tensors may share bytes, but what is loaded must stay in proportion to the file.
constexpr int64_t kMaxReadsOfEachByte = 16;

int64_t byte_count(const ExternalData::Entries& entries, const std::string& key, int64_t fallback) {
  if (!entries.contains(key)) return fallback;
  const std::string& text = entries.at(key);
  int64_t count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (error != std::errc{} || end != text.data() + text.size() || count < 0) {
    fail("the {} of its external data is '{}', and not a number of bytes", key, printable(text));
  }
  return count;
}

bool lies_in(const fs::path& file, const fs::path& folder) {
  return !folder.empty() && std::ranges::mismatch(folder, file).in1 == folder.end();
}

}  // namespace

std::string ExternalData::resolve(const std::string& location) const {
  if (!model_path_) {
    fail("its data is in the file '{}': load the model from its path, with that file beside it",
         printable(location));
  }
  std::error_code error;
  const fs::path folder = fs::canonical(fs::absolute(*model_path_, error).parent_path(), error);
  // A download cache links both the model and its data to files in another folder.
  const fs::path linked_folder = fs::canonical(*model_path_, error).parent_path();
  const auto refuse_outside = [&] {
    fail("its external data file '{}' lies outside the model's folder '{}': move it there",
         printable(location), folder.string());
  };
  if (!lies_in((folder / location).lexically_normal(), folder) || location.starts_with('/')) {
    refuse_outside();
  }
  const fs::path file = fs::canonical(folder / location, error);
  if (error || location.find('\0') != std::string::npos) {
    fail("its external data file '{}' is missing from the model's folder '{}'", printable(location),
         folder.string());
  }
  if (!lies_in(file, folder) && !lies_in(file, linked_folder)) refuse_outside();
  return file;
}

bool ExternalData::take_from_allowance(int64_t bytes) {
  if (bytes > allowance_) return false;
  allowance_ -= bytes;
  return true;
}

HostTensor ExternalData::read(const Entries& entries, const TensorType& type) {
  if (!entries.contains("location")) fail("its external data has no location");
  const std::string path = resolve(entries.at("location"));
  const std::string name = printable(entries.at("location"));
  std::error_code error;
  const auto file_bytes = static_cast<int64_t>(fs::file_size(path, error));
  if (error) fail("its external data file '{}' is not a regular file", name);

  const int64_t bytes = element_count(type.shape) * size_of(type.dtype);
  const int64_t offset = byte_count(entries, "offset", 0);
  if (const int64_t length = byte_count(entries, "length", bytes); length != bytes) {
    fail("{} needs {} bytes, but its length in '{}' is {}", to_string(type), bytes, name, length);
  }
  if (offset > file_bytes - bytes) {
    fail("it needs {} bytes from offset {}, but '{}' has only {}", bytes, offset, name, file_bytes);
  }
  // The file's size tells early what its tensors will come to.
  if (const int64_t least = std::max(file_bytes, all_bytes_read_ + bytes);
      least > host_memory_bytes() / 2) {
    fail(
        "with '{}', the external data is at least {} MiB, over half of this computer's {} MiB of "
        "memory",
        name, with_commas(least >> 20), with_commas(host_memory_bytes() >> 20));
  }
  if (bytes_read_[path] + bytes <= kMaxReadsOfEachByte * file_bytes) {
    bytes_read_[path] += bytes;
  } else if (!take_from_allowance(bytes)) {
    fail(
        "the tensors in '{}' overlap, to over {} times its size and {} MiB more; let the nodes "
        "share one initializer",
        name, kMaxReadsOfEachByte, kAllowanceBytes >> 20);
  }
  all_bytes_read_ += bytes;

  HostTensor tensor = HostTensor::zeros(type);
  OverwriteGuard::note_input(path);
  std::ifstream file(path, std::ios::binary);
  if (!file.seekg(offset).read(reinterpret_cast<char*>(tensor.bytes.data()), bytes)) {
    fail("cannot read its external data file '{}'", name);
  }
  return tensor;
}

}  // namespace ipusim::onnx
