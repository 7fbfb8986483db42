// The .ipux format, which docs/formats.md describes.
#include <algorithm>
#include <array>
#include <bit>
#include <concepts>
#include <cstring>
#include <type_traits>
#include <utility>

#include "isa/executable.h"
#include "isa/executable_fields.h"
#include "isa/varint.h"
#include "support/error.h"

namespace ipusim {
namespace {

constexpr std::array<char, 8> kMagic{'\x89', 'I', 'P', 'U', 'X', '\r', '\n', '\x1a'};
constexpr uint64_t kVersion = 1;

struct FileHeader {
  std::array<char, 8> magic = kMagic;
  uint64_t version = kVersion;
  uint64_t body_bytes = 0;
  uint64_t checksum = 0;
};

/// Each step is a bijection of the sum, so damage to any one word always shows.
uint64_t checksum(std::span<const std::byte> bytes) {
  constexpr uint64_t kOddMultiplier = 0x9e3779b97f4a7c15;
  uint64_t sum = bytes.size();
  const auto add = [&](size_t at, size_t count) {
    uint64_t word = 0;
    std::memcpy(&word, bytes.data() + at, count);
    sum = std::rotl((sum ^ word) * kOddMultiplier, 29);
  };
  size_t at = 0;
  for (; at + 8 <= bytes.size(); at += 8) add(at, 8);
  if (at < bytes.size()) add(at, bytes.size() - at);
  return sum;
}

class Writer {
 public:
  explicit Writer(std::vector<std::byte>& out) : out_(out) {}

  template <typename T>
  void write(const T& value) {
    if constexpr (std::signed_integral<T>) {
      append_varint(out_, zigzag(value));
    } else if constexpr (std::integral<T> || std::is_enum_v<T>) {
      append_varint(out_, static_cast<uint64_t>(value));
    } else if constexpr (ByteString<T>) {
      append_varint(out_, value.size());
      const auto bytes = std::as_bytes(std::span(value));
      out_.insert(out_.end(), bytes.begin(), bytes.end());
    } else if constexpr (List<T>) {
      append_varint(out_, value.size());
      for (const auto& element : value) write(element);
    } else if constexpr (std::same_as<T, Target>) {
      write(to_json(value));
    } else {
      visit_fields(value,
                   [this](std::string_view, const auto&... fields) { (write(fields), ...); });
    }
  }

 private:
  std::vector<std::byte>& out_;
};

class Reader {
 public:
  explicit Reader(std::span<const std::byte> bytes) : rest_(bytes) {}

  bool at_end() const { return rest_.empty(); }

  template <typename T>
  void read(T& value) {
    if constexpr (std::same_as<T, bool> || std::is_enum_v<T>) {
      value = static_cast<T>(narrow<uint8_t>(take_varint(rest_)));
    } else if constexpr (std::signed_integral<T>) {
      value = narrow<T>(unzigzag(take_varint(rest_)));
    } else if constexpr (std::integral<T>) {
      value = narrow<T>(take_varint(rest_));
    } else if constexpr (ByteString<T>) {
      const size_t size = read_length();
      const auto* first = reinterpret_cast<const typename T::value_type*>(rest_.data());
      value.assign(first, first + size);
      rest_ = rest_.subspan(size);
    } else if constexpr (List<T>) {
      const size_t size = read_length();
      value.reserve(std::min(size, kMostReserved));
      for (size_t i = 0; i < size; ++i) read(value.emplace_back());
    } else if constexpr (std::same_as<T, Target>) {
      std::string json;
      read(json);
      value = parse_target(json, "its target");
    } else {
      visit_fields(value, [this](std::string_view, auto&... fields) { (read(fields), ...); });
    }
  }

 private:
  /// A list's length is only a claim until its elements have been read.
  static constexpr size_t kMostReserved = size_t{1} << 16;

  template <typename T, typename Wide>
  static T narrow(Wide value) {
    if (!std::in_range<T>(value)) fail("the number {} is too large for its field", value);
    return static_cast<T>(value);
  }

  size_t read_length() {
    const uint64_t length = take_varint(rest_);
    if (length > rest_.size()) fail("a list of {} items is longer than the file", length);
    return length;
  }

  std::span<const std::byte> rest_;
};

std::span<const std::byte> checked_body(std::span<const std::byte> file) {
  if (!is_executable_file(file)) {
    fail("it is not an ipusim executable; make one with 'ipusim compile' or 'ipusim asm'");
  }
  FileHeader header;
  if (file.size() < sizeof header) fail("it is cut short inside its header");
  std::memcpy(&header, file.data(), sizeof header);
  if (header.version != kVersion) {
    fail("it has format version {}, and this ipusim reads version {}; upgrade, or compile it again",
         header.version, kVersion);
  }
  const std::span<const std::byte> body = file.subspan(sizeof header);
  if (body.size() != header.body_bytes) {
    fail("it is {}: {} bytes should follow its header, but {} do",
         body.size() < header.body_bytes ? "cut short" : "too long", header.body_bytes,
         body.size());
  }
  if (checksum(body) != header.checksum) fail("it is damaged: its checksum is wrong");
  return body;
}

}  // namespace

bool is_executable_file(std::span<const std::byte> bytes) {
  return bytes.size() >= kMagic.size() &&
         std::memcmp(bytes.data(), kMagic.data(), kMagic.size()) == 0;
}

std::vector<std::byte> serialize(const Executable& executable) {
  FileHeader header;
  std::vector<std::byte> file(sizeof header);
  size_t blob_bytes = 0;
  for (const Blob& blob : executable.blobs) blob_bytes += blob.bytes.size();
  file.reserve(2 * blob_bytes);
  Writer(file).write(executable);

  const auto body = std::span(file).subspan(sizeof header);
  header.body_bytes = body.size();
  header.checksum = checksum(body);
  std::memcpy(file.data(), &header, sizeof header);
  return file;
}

Executable deserialize(std::span<const std::byte> bytes, const std::string& source) {
  try {
    Reader reader(checked_body(bytes));
    Executable executable;
    reader.read(executable);
    if (!reader.at_end()) fail("it has bytes left over");
    validate(executable);
    return executable;
  } catch (const Error& error) {
    fail("cannot load '{}': {}", source, error.what());
  }
}

}  // namespace ipusim
