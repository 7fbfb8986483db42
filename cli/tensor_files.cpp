#include "cli/tensor_files.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "graph/onnx/import.h"
#include "support/error.h"
#include "support/files.h"
#include "support/npy.h"
#include "support/text.h"

namespace ipusim::cli {
namespace {

namespace fs = std::filesystem;

/// File systems allow 255, and suffixes need some.
constexpr size_t kMostStemBytes = 240;

/// Safe on Windows too, since results get copied there.
std::string safe_stem(const std::string& name) {
  size_t length = std::min(name.size(), kMostStemBytes);
  while (length > 0 && (name[length] & 0xC0) == 0x80) --length;  // keeps whole characters
  std::string stem = printable(name.substr(0, length));
  std::ranges::replace_if(
      stem,
      [](char c) { return std::string_view("/\\:*?\"<>|").find(c) != std::string_view::npos; },
      '_');
  return stem.empty() ? "_" : stem;
}

bool exists(const std::string& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

fs::path identity_of(const std::string& path) {
  std::error_code ignored;
  return fs::weakly_canonical(fs::absolute(path, ignored), ignored);
}

}  // namespace

HostTensor read_tensor(const std::string& path) {
  if (extension_of(path) == ".pb") return onnx::parse_tensor(read_text_file(path), path);
  return read_npy(path);
}

std::vector<std::string> npy_file_names(std::span<const std::string> names) {
  // A name that is safe as it stands keeps its file, wherever it comes in the list.
  std::set<std::string> taken(names.begin(), names.end());
  std::vector<std::string> files;
  for (const std::string& name : names) {
    const std::string stem = safe_stem(name);
    std::string unique = stem;
    for (int n = 2; stem != name && !taken.insert(unique).second; ++n) {
      unique = fmt::format("{}_{}", stem, n);
    }
    files.push_back(unique + ".npy");
  }
  return files;
}

std::map<std::string, std::string> find_tensor_files(const std::string& folder,
                                                     std::span<const std::string> names,
                                                     std::string_view role) {
  std::error_code ignored;
  if (!fs::is_directory(folder, ignored)) fail("'{}' is not a folder", folder);
  const auto numbered = [&](size_t i) { return path_in(folder, fmt::format("{}_{}.pb", role, i)); };
  if (exists(numbered(names.size()))) {
    fail("'{}' is one too many: the program has {} ({})", numbered(names.size()),
         counted(std::ssize(names), role), quoted_list(names));
  }
  const std::vector<std::string> files = npy_file_names(names);
  std::map<std::string, std::string> paths;
  for (size_t i = 0; i < names.size(); ++i) {
    for (const std::string& path : {path_in(folder, files[i]), numbered(i)}) {
      if (exists(path)) paths.try_emplace(names[i], path);
    }
  }
  return paths;
}

std::string path_in(const std::string& folder, const std::string& file_name) {
  return fs::path(folder) / file_name;
}

std::string extension_of(const std::string& path) {
  return to_lower(fs::path(path).extension().string());
}

void check_output_files(const std::string& source, std::span<const std::string> outputs) {
  std::set<fs::path> written;
  for (const std::string& output : outputs) {
    check_writable_file(output);
    std::error_code ignored;
    if (fs::is_other(output, ignored)) continue;  // such as /dev/null
    const fs::path file = identity_of(output);
    if (file == identity_of(source))
      fail("writing '{}' would overwrite the file being read", output);
    if (!written.insert(file).second) fail("two results would both be written to '{}'", output);
  }
}

}  // namespace ipusim::cli
