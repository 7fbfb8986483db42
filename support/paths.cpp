#include "support/paths.h"

#include <cerrno>
#include <charconv>
#include <map>
#include <mutex>
#include <system_error>

#include "support/error.h"
#include "support/text.h"

namespace ipusim {
namespace {

namespace fs = std::filesystem;

constexpr int kMostLinks = 40;  // as in Linux

bool lists_descriptors(const fs::path& folder) {
  std::error_code ignored;
  return fs::equivalent(folder, "/proc/self/fd", ignored);
}

/// Stops at a descriptor's link, whose text need not be a path.
fs::path follow_links(const std::string& path, std::error_code& error) {
  fs::path file = fs::absolute(path, error);
  for (int links = 0; !error; ++links) {
    const fs::path folder = fs::weakly_canonical(file.parent_path(), error);
    if (error) break;
    file = (folder / file.filename()).lexically_normal();
    std::error_code ignored;
    if (!fs::is_symlink(file, ignored) || lists_descriptors(folder)) break;
    file = folder / fs::read_symlink(file, error);
    if (links == kMostLinks) error.assign(ELOOP, std::generic_category());
  }
  return file;
}

struct Ledger {
  std::mutex mutex;
  bool is_kept = false;
  std::map<fs::path, bool> is_output;
};

Ledger& ledger() {
  static Ledger instance;
  return instance;
}

void start_ledger(bool is_kept) {
  const std::lock_guard lock(ledger().mutex);
  ledger().is_kept = is_kept;
  ledger().is_output.clear();
}

void note_use(const std::string& path, bool is_output) {
  const std::lock_guard lock(ledger().mutex);
  if (!ledger().is_kept) return;
  std::error_code error;
  const fs::path file = fs::canonical(path, error);
  if (error || !fs::is_regular_file(file, error)) return;
  if (ledger().is_output.try_emplace(file, is_output).first->second != is_output) {
    fail("writing '{}' would overwrite a file that this command reads; write somewhere else", path);
  }
}

}  // namespace

fs::path destination_of(const std::string& path) {
  if (path.empty()) fail("cannot write to an empty path");
  if (path.find('\0') != std::string::npos) {
    fail("cannot write '{}': a path cannot hold a null character", printable(path));
  }
  std::error_code error;
  fs::path file = follow_links(path, error);
  if (error) fail("cannot write '{}': {}", path, error.message());
  return file;
}

std::optional<int> descriptor_named(const std::string& path) {
  std::error_code error;
  const fs::path file = follow_links(path, error);
  if (error || !lists_descriptors(file.parent_path())) return std::nullopt;
  const std::string name = file.filename();
  int descriptor = -1;
  const char* end = name.data() + name.size();
  if (name.empty() || std::from_chars(name.data(), end, descriptor).ptr != end) return std::nullopt;
  return descriptor;
}

bool is_stream(const std::string& path) {
  std::error_code ignored;
  return fs::is_other(path, ignored) || descriptor_named(path);
}

void check_apart(std::span<const std::string> outputs) {
  std::map<fs::path, std::string_view> names;
  for (const std::string& output : outputs) {
    if (!is_stream(output) && !names.emplace(destination_of(output), output).second) {
      fail("two results would both be written to '{}'", output);
    }
  }
  for (const auto& [file, name] : names) {
    for (fs::path folder = file.parent_path(); folder.has_relative_path();
         folder = folder.parent_path()) {
      if (names.contains(folder)) {
        fail("'{}' cannot be both a result and a folder that holds '{}'", names.at(folder), name);
      }
    }
  }
}

OverwriteGuard::OverwriteGuard() { start_ledger(true); }

OverwriteGuard::~OverwriteGuard() { start_ledger(false); }

void OverwriteGuard::note_input(const std::string& path) { note_use(path, false); }

void OverwriteGuard::note_output(const std::string& path) { note_use(path, true); }

}  // namespace ipusim
