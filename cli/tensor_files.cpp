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

bool has_member(const NpzArchive& archive, const std::string& member) {
  return std::ranges::count(archive.members(), member) > 0;
}

}  // namespace

HostTensor TensorFile::read(std::optional<int64_t> elements) const {
  if (archive) return archive->read(path, elements);
  if (extension_of(path) == ".pb") return onnx::parse_tensor(read_text_file(path), path);
  return read_npy(path);
}

TensorFile find_tensor_file(const std::string& path, const std::string& name) {
  if (extension_of(path) != ".npz") return {path};
  const auto archive = std::make_shared<const NpzArchive>(read_file(path), path);
  if (has_member(*archive, name + ".npy")) return {name + ".npy", archive};
  if (archive->members().size() == 1) return {archive->members()[0], archive};
  fail("'{}' has no array '{}'; it holds {}", path, printable(name),
       quoted_list(archive->members()));
}

TensorCollection::TensorCollection(std::string path, std::vector<std::string> names,
                                   std::string_view role)
    : path_(std::move(path)),
      names_(std::move(names)),
      file_names_(npy_file_names(names_)),
      role_(role) {
  std::error_code ignored;
  if (!fs::is_directory(path_, ignored)) {
    std::vector<std::byte> file;
    if (fs::exists(path_, ignored)) file = read_file(path_);
    if (!is_zip_file(file)) fail("'{}' is not a folder or a .npz file", path_);
    archive_ = std::make_shared<const NpzArchive>(std::move(file), path_);
  }
  if (const std::optional<TensorFile> extra = file_called(numbered(names_.size()))) {
    fail("'{}' is one too many: the program has {} ({})", extra->place(),
         counted(std::ssize(names_), role), quoted_list(names_));
  }
}

std::optional<TensorFile> TensorCollection::find(size_t index) const {
  // An archive takes any name as it stands.
  if (auto file = archive_ ? file_called(names_[index] + ".npy") : std::nullopt) return file;
  if (auto file = file_called(file_names_[index])) return file;
  return file_called(numbered(index));
}

std::string TensorCollection::explain_absence(size_t index) const {
  return fmt::format("'{}' holds neither {} nor {}, for the {} '{}'{}", path_, file_names_[index],
                     numbered(index), role_, printable(names_[index]),
                     archive_ ? "; it holds " + quoted_list(archive_->members()) : "");
}

std::string TensorCollection::numbered(size_t index) const {
  return archive_ ? fmt::format("arr_{}.npy", index) : fmt::format("{}_{}.pb", role_, index);
}

std::optional<TensorFile> TensorCollection::file_called(const std::string& name) const {
  std::error_code ignored;
  const TensorFile file{archive_ ? name : path_in(path_, name), archive_};
  if (archive_ ? has_member(*archive_, name) : fs::exists(file.path, ignored)) return file;
  return std::nullopt;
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

std::string path_in(const std::string& folder, const std::string& file_name) {
  return fs::path(folder) / file_name;
}

std::string extension_of(const std::string& path) {
  return to_lower(fs::path(path).extension().string());
}

}  // namespace ipusim::cli
