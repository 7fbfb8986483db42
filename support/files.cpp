#include "support/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <filesystem>
#include <system_error>

#include "support/error.h"

namespace ipusim {
namespace {

namespace fs = std::filesystem;
using Parts = std::initializer_list<std::span<const std::byte>>;

/// A pipe or device has no size, and may have no end.
constexpr size_t kMostStreamBytes = size_t{1} << 30;
constexpr size_t kFirstStreamBytes = size_t{1} << 16;

[[noreturn]] void fail_to(std::string_view verb, const std::string& path, int reason) {
  fail("cannot {} '{}': {}", verb, path, std::generic_category().message(reason));
}

class OpenFile {
 public:
  /// Errors say that we cannot `verb` the file called `name`.
  OpenFile(const fs::path& path, int flags, std::string_view verb, const std::string& name)
      : descriptor_(open(path.c_str(), flags | O_CLOEXEC, 0666)), verb_(verb), name_(name) {
    if (descriptor_ < 0) fail_to(verb_, name_, errno);
  }
  ~OpenFile() { close(descriptor_); }
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;

  size_t size() const {
    struct stat status{};
    return fstat(descriptor_, &status) == 0 ? status.st_size : 0;
  }

  /// Zero at the end of the file.
  size_t read_some(std::span<std::byte> buffer) const {
    return checked([&] { return read(descriptor_, buffer.data(), buffer.size()); });
  }

  void write_all(Parts parts) const {
    for (std::span<const std::byte> rest : parts) {
      while (!rest.empty()) {
        rest = rest.subspan(checked([&] { return write(descriptor_, rest.data(), rest.size()); }));
      }
    }
  }

 private:
  template <typename Call>
  size_t checked(Call call) const {
    while (true) {
      if (const ssize_t count = call(); count >= 0) return count;
      if (errno != EINTR) fail_to(verb_, name_, errno);
    }
  }

  int descriptor_;
  std::string_view verb_;
  const std::string& name_;
};

template <typename Buffer>
Buffer read_all(const std::string& path) {
  const OpenFile file(path, O_RDONLY, "read", path);
  Buffer buffer;
  buffer.resize(file.size() + 1);  // the spare byte lets the last read find the end
  size_t filled = 0;
  while (const size_t count =
             file.read_some(std::as_writable_bytes(std::span(buffer)).subspan(filled))) {
    filled += count;
    if (filled < buffer.size()) continue;
    if (filled >= kMostStreamBytes) fail("cannot read '{}': it goes on for over 1 GiB", path);
    buffer.resize(std::max(2 * filled, kFirstStreamBytes));
  }
  buffer.resize(filled);
  return buffer;
}

/// Devices, pipes and the standard streams must be written, not replaced.
bool is_stream(const std::string& path) {
  std::error_code ignored;
  return fs::is_other(path, ignored) || path == "/dev/stdout" || path == "/dev/stderr";
}

/// Absolute, and with links followed, so that writing through a link keeps the link.
fs::path resolve(const std::string& path) {
  if (path.empty()) fail("cannot write to an empty path");
  std::error_code error;
  fs::path resolved = fs::weakly_canonical(fs::absolute(path, error), error);
  if (error) fail_to("write", path, error.value());
  return resolved;
}

void check_can_create_in(fs::path folder, const std::string& name) {
  std::error_code ignored;
  while (!fs::exists(folder, ignored) && folder.has_relative_path()) folder = folder.parent_path();
  if (!fs::is_directory(folder, ignored)) fail_to("write", name, ENOTDIR);
  if (access(folder.c_str(), W_OK | X_OK) != 0) fail_to("write", name, errno);
}

fs::path temporary_beside(const fs::path& path) {
  static std::atomic<unsigned> count = 0;
  return path.parent_path() / fmt::format(".ipusim-{}-{}.tmp", getpid(), count++);
}

}  // namespace

std::vector<std::byte> read_file(const std::string& path) {
  return read_all<std::vector<std::byte>>(path);
}

std::string read_text_file(const std::string& path) { return read_all<std::string>(path); }

void write_file(const std::string& path, Parts parts) {
  if (is_stream(path)) return OpenFile(path, O_WRONLY | O_APPEND, "write", path).write_all(parts);
  check_writable_file(path);
  const fs::path destination = resolve(path);
  const fs::path temporary = temporary_beside(destination);
  std::error_code ignored;  // opening the file reports it
  fs::create_directories(destination.parent_path(), ignored);
  try {
    OpenFile(temporary, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW, "write", path).write_all(parts);
    if (rename(temporary.c_str(), destination.c_str()) != 0) fail_to("write", path, errno);
  } catch (const Error&) {
    unlink(temporary.c_str());
    throw;
  }
}

void write_text_file(const std::string& path, std::string_view text) {
  write_file(path, {std::as_bytes(std::span(text))});
}

void check_writable_file(const std::string& path) {
  if (is_stream(path)) return;
  const fs::path file = resolve(path);
  std::error_code ignored;
  if (fs::is_directory(file, ignored) || !file.has_filename()) fail_to("write", path, EISDIR);
  check_can_create_in(file.parent_path(), path);
}

void check_writable_folder(const std::string& path) { check_can_create_in(resolve(path), path); }

}  // namespace ipusim
