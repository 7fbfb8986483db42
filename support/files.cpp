#include "support/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <climits>
#include <filesystem>
#include <optional>
#include <system_error>
#include <utility>

#include "support/error.h"
#include "support/host_memory.h"
#include "support/paths.h"
#include "support/text.h"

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
  /// Takes over `descriptor`, or reports errno if that is negative. Errors say that we cannot
  /// `verb` the file called `name`.
  OpenFile(int descriptor, std::string_view verb, const std::string& name)
      : descriptor_(descriptor), verb_(verb), name_(name) {
    if (descriptor_ < 0) fail_to(verb_, name_, errno);
  }
  ~OpenFile() { close(descriptor_); }
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;

  int descriptor() const { return descriptor_; }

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
    // Network file systems report a full disk only when a descriptor is closed.
    const int copy = fcntl(descriptor_, F_DUPFD_CLOEXEC, 0);
    if (copy < 0 || close(copy) != 0) fail_to(verb_, name_, errno);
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
  OverwriteGuard::note_input(path);
  const OpenFile file(open(path.c_str(), O_RDONLY | O_CLOEXEC), "read", path);
  // What is parsed from a file takes as much again.
  if (std::cmp_greater(file.size(), host_memory_bytes() / 2)) {
    fail("cannot read '{}': it is {} MiB, over half of this computer's {} MiB of memory", path,
         with_commas(static_cast<int64_t>(file.size() >> 20)),
         with_commas(host_memory_bytes() >> 20));
  }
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

/// A new file that nobody sees until it is published. Where the file system allows, it has no name
/// until then, so that not even a kill leaves it behind.
class Draft {
 public:
  Draft(const fs::path& folder, const std::string& name)
      : folder_(folder), name_(name), file_(create(), "write", name) {}
  ~Draft() {
    if (!temporary_.empty()) unlink(temporary_.c_str());
  }
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;

  void write(Parts parts) const { file_.write_all(parts); }

  /// Takes the owner and permissions of `old`, as far as we may and the file system has them.
  void resemble(const struct stat& old) const {
    if (fchown(file_.descriptor(), old.st_uid, old.st_gid) != 0) {
      [[maybe_unused]] const int result = fchown(file_.descriptor(), -1, old.st_gid);
    }
    fchmod(file_.descriptor(), old.st_mode & ACCESSPERMS);
  }

  /// Puts the data on the disk, so that a power cut cannot leave the name without it.
  void flush() const {
    if (fdatasync(file_.descriptor()) != 0 && errno != EINVAL) fail_to("write", name_, errno);
  }

  void publish(const fs::path& destination) {
    if (temporary_.empty()) {
      if (link_as(destination) == 0) return;
      // A link cannot replace a file, so for an instant the draft needs a name of its own.
      if (take_name([&](const fs::path& path) { return link_as(path); }) != 0) {
        fail_to("write", name_, errno);
      }
    }
    if (rename(temporary_.c_str(), destination.c_str()) != 0) fail_to("write", name_, errno);
    temporary_.clear();
  }

 private:
  static constexpr const char* kDescriptors = "/proc/self/fd";

  int create() {
    constexpr int kFlags = O_WRONLY | O_CLOEXEC;
    if (access(kDescriptors, X_OK) == 0) {
      const int nameless = open(folder_.c_str(), kFlags | O_TMPFILE, DEFFILEMODE);
      if (nameless >= 0) return nameless;
    }
    return take_name([](const fs::path& path) {
      return open(path.c_str(), kFlags | O_CREAT | O_EXCL, DEFFILEMODE);
    });
  }

  int link_as(const fs::path& path) const {
    const std::string self = fmt::format("{}/{}", kDescriptors, file_.descriptor());
    return linkat(AT_FDCWD, self.c_str(), AT_FDCWD, path.c_str(), AT_SYMLINK_FOLLOW);
  }

  /// Tries the system call `make` until it has a name that is free, and returns its result.
  template <typename Make>
  int take_name(Make make) {
    static std::atomic<unsigned> count = 0;
    while (true) {
      const fs::path path = folder_ / fmt::format(".ipusim-{}-{}.tmp", getpid(), count++);
      const int result = make(path);
      if (result >= 0) temporary_ = path;
      if (result >= 0 || errno != EEXIST) return result;
    }
  }

  fs::path folder_;
  const std::string& name_;
  fs::path temporary_;  ///< empty while it has no name
  OpenFile file_;
};

/// Opening /dev/stdout afresh would give a second position in the file, and fails on a socket.
int open_stream(const std::string& path) {
  if (const auto descriptor = descriptor_named(path)) return fcntl(*descriptor, F_DUPFD_CLOEXEC, 0);
  return open(path.c_str(), O_WRONLY | O_CLOEXEC);
}

/// It does not open a pipe, whose reader would take that for the whole output.
void check_stream(const std::string& path) {
  if (const auto descriptor = descriptor_named(path)) {
    const int flags = fcntl(*descriptor, F_GETFL);
    if (flags < 0 || (flags & O_ACCMODE) == O_RDONLY) fail_to("write", path, EBADF);
  } else if (access(path.c_str(), W_OK) != 0) {
    fail_to("write", path, errno);
  }
}

/// The file that writing to `destination` replaces, if any. Throws Error if it must stay.
std::optional<struct stat> file_to_replace(const fs::path& destination, const std::string& name) {
  if (!destination.has_filename()) fail_to("write", name, EISDIR);
  struct stat file{};
  if (stat(destination.c_str(), &file) != 0) {
    if (errno != ENOENT) fail_to("write", name, errno);
    return std::nullopt;
  }
  if (S_ISDIR(file.st_mode)) fail_to("write", name, EISDIR);
  if (access(destination.c_str(), W_OK) != 0) fail_to("write", name, errno);
  // In a folder such as /tmp, only an owner may replace a file.
  struct stat folder{};
  const uid_t user = geteuid();
  if (stat(destination.parent_path().c_str(), &folder) == 0 && (folder.st_mode & S_ISVTX) != 0 &&
      user != 0 && user != file.st_uid && user != folder.st_uid) {
    fail_to("write", name, EPERM);
  }
  return file;
}

/// Really writes a byte: permissions do not show a full disk, a quota, or what root cannot do.
void check_can_create_in(fs::path folder, const std::string& name) {
  std::error_code ignored;
  while (!fs::exists(folder, ignored) && folder.has_relative_path()) folder = folder.parent_path();
  const std::byte byte{};
  Draft(folder, name).write({{&byte, 1}});
}

void check_name_lengths(const fs::path& path, const std::string& name) {
  for (const fs::path& part : path) {
    if (part.native().size() > NAME_MAX) fail_to("write", name, ENAMETOOLONG);
  }
}

}  // namespace

std::vector<std::byte> read_file(const std::string& path) {
  return read_all<std::vector<std::byte>>(path);
}

std::string read_text_file(const std::string& path) { return read_all<std::string>(path); }

void write_file(const std::string& path, Parts parts) {
  OverwriteGuard::note_output(path);
  if (is_stream(path)) return OpenFile(open_stream(path), "write", path).write_all(parts);
  const fs::path destination = destination_of(path);
  const std::optional<struct stat> old = file_to_replace(destination, path);
  std::error_code error;
  fs::create_directories(destination.parent_path(), error);
  if (error) fail_to("write", path, error.value());
  Draft draft(destination.parent_path(), path);
  if (old) draft.resemble(*old);
  draft.write(parts);
  if (old) draft.flush();
  draft.publish(destination);
}

void write_text_file(const std::string& path, std::string_view text) {
  write_file(path, {std::as_bytes(std::span(text))});
}

void check_writable_file(const std::string& path) {
  OverwriteGuard::note_output(path);
  if (is_stream(path)) return check_stream(path);
  const fs::path destination = destination_of(path);
  check_name_lengths(destination, path);
  file_to_replace(destination, path);
  check_can_create_in(destination.parent_path(), path);
}

void check_writable_folder(const std::string& path) {
  const fs::path folder = destination_of(path);
  check_name_lengths(folder, path);
  check_can_create_in(folder, path);
}

}  // namespace ipusim
