#include "support/npy.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>
#include <string_view>

#include "support/arithmetic.h"
#include "support/error.h"
#include "support/files.h"
#include "support/strided.h"
#include "support/text.h"

namespace ipusim {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr size_t kLengthOffset = kMagic.size() + 2;  // after the two version bytes
constexpr size_t kMostAxes = 64;                     // as in NumPy
constexpr int kHeaderAlignment = 64;

// In the order of DType.
constexpr std::array<std::string_view, kDTypeCount> kTypeCodes{"f4", "f2", "i4", "u4", "b1", "f8",
                                                               "i8", "u8", "i1", "u1", "i2", "u2"};

struct Header {
  TensorType type;
  bool big_endian = false;
  bool fortran_order = false;
};

/// Reads the Python dictionary that describes the array.
class HeaderParser {
 public:
  explicit HeaderParser(std::string_view text) : rest_(text) {}

  Header parse() {
    std::optional<std::string_view> description;
    std::optional<bool> fortran_order;
    std::optional<Shape> shape;
    expect("{");
    while (!accept("}")) {
      const std::string_view key = quoted();
      expect(":");
      if (key == "descr") {
        if (accept("[")) fail("it holds records; save an array of plain numbers");
        description = quoted();
      } else if (key == "fortran_order") {
        fortran_order = boolean();
      } else if (key == "shape") {
        shape = tuple();
      } else {
        fail("its header has the unknown key '{}'", printable(key));
      }
      accept(",");
    }
    if (!description || !fortran_order || !shape) {
      fail("its header lacks one of 'descr', 'fortran_order' and 'shape'");
    }
    return {{dtype_described(*description), *shape}, description->starts_with('>'), *fortran_order};
  }

 private:
  static DType dtype_described(std::string_view description) {
    const std::string_view code = description.substr(description.find_first_of("<>|=") == 0);
    const auto found = std::ranges::find(kTypeCodes, code);
    if (found == kTypeCodes.end()) {
      fail("its elements are of type '{}'; use floats of 16 to 64 bits, integers or bools",
           printable(description));
    }
    return static_cast<DType>(found - kTypeCodes.begin());
  }

  void skip_spaces() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
  }

  bool accept(std::string_view token) {
    skip_spaces();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  [[noreturn]] void damaged(std::string_view wanted) const {
    fail("its header is damaged: expected {} at \"{}\"", wanted, printable(rest_.substr(0, 20)));
  }

  void expect(std::string_view token) {
    if (!accept(token)) damaged(token);
  }

  std::string_view quoted() {
    const char quote = accept("'") ? '\'' : accept("\"") ? '"' : '\0';
    const size_t end = rest_.find(quote);
    if (quote == '\0' || end == std::string_view::npos) damaged("a string");
    const std::string_view text = rest_.substr(0, end);
    rest_.remove_prefix(end + 1);
    return text;
  }

  bool boolean() {
    if (accept("True")) return true;
    if (!accept("False")) damaged("True or False");
    return false;
  }

  Shape tuple() {
    Shape shape;
    expect("(");
    while (!accept(")")) {
      int64_t size = 0;
      const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), size);
      if (error != std::errc{}) damaged("a dimension");
      if (shape.size() == kMostAxes) fail("it has more than {} axes", kMostAxes);
      shape.push_back(size);
      rest_.remove_prefix(end - rest_.data());
      accept("L");  // Python 2 wrote it
      accept(",");
    }
    return shape;
  }

  std::string_view rest_;
};

/// The header's text. The data follows it.
std::string_view find_header(std::string_view file) {
  if (file.starts_with("PK")) fail("it is a zip archive, perhaps .npz; save it with numpy.save");
  if (!file.starts_with(kMagic)) fail("it is not a .npy file");
  const auto need = [&](size_t bytes) {
    if (file.size() < bytes) fail("it is cut short inside its header");
  };
  need(kLengthOffset);
  const int version = static_cast<uint8_t>(file[kMagic.size()]);
  if (version < 1 || version > 3) fail("it has .npy format {}, and 1 to 3 are known", version);
  const size_t start = kLengthOffset + (version == 1 ? 2 : 4);
  need(start);
  size_t length = 0;
  for (size_t i = start; i-- > kLengthOffset;) length = length << 8 | static_cast<uint8_t>(file[i]);
  need(start + length);
  return file.substr(start, length);
}

void swap_bytes(HostTensor& tensor) {
  const int size = size_of(tensor.type.dtype);
  for (auto element = tensor.bytes.begin(); element != tensor.bytes.end(); element += size) {
    std::reverse(element, element + size);
  }
}

HostTensor from_fortran_order(const HostTensor& stored) {
  const Shape& shape = stored.type.shape;
  const std::vector<int64_t> strides = row_major_strides(shape);
  std::vector<CopyLoop> loops;
  int64_t stored_stride = 1;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    loops.push_back({shape[axis], stored_stride, strides[axis]});
    stored_stride *= shape[axis];
  }
  HostTensor result = HostTensor::zeros(stored.type);
  strided_copy(stored.bytes.data(), result.bytes.data(), loops, size_of(stored.type.dtype));
  return result;
}

HostTensor parse_file(std::vector<std::byte> file) {
  const std::string_view text(reinterpret_cast<const char*>(file.data()), file.size());
  const std::string_view header_text = find_header(text);
  const Header header = HeaderParser(header_text).parse();
  file.erase(file.begin(), file.begin() + (header_text.end() - text.begin()));

  const size_t count = element_count(header.type.shape);
  const size_t size = size_of(header.type.dtype);
  if (file.size() / size != count || file.size() % size != 0) {
    fail("it is {}: {} has {} of {}, but {} follow the header",
         file.size() / size < count ? "cut short" : "too long", to_string(header.type),
         counted(count, "element"), counted(size, "byte"), counted(file.size(), "byte"));
  }
  HostTensor tensor{header.type, std::move(file)};
  if (header.big_endian) swap_bytes(tensor);
  if (header.fortran_order) return from_fortran_order(tensor);
  return tensor;
}

std::string format_header(const TensorType& type) {
  std::string text =
      fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                  size_of(type.dtype) == 1 ? '|' : '<', kTypeCodes[static_cast<size_t>(type.dtype)],
                  fmt::join(type.shape, ", "), type.shape.size() == 1 ? "," : "");
  const size_t start = kLengthOffset + 2;
  const size_t length = round_up(start + text.size() + 1, kHeaderAlignment) - start;
  text.resize(length - 1, ' ');
  return fmt::format("{}\1{}{}{}{}\n", kMagic, '\0', static_cast<char>(length),
                     static_cast<char>(length >> 8), text);
}

}  // namespace

HostTensor parse_npy(std::vector<std::byte> file, const std::string& source) {
  try {
    return parse_file(std::move(file));
  } catch (const Error& error) {
    fail("cannot read '{}': {}", source, error.what());
  }
}

HostTensor read_npy(const std::string& path) { return parse_npy(read_file(path), path); }

void write_npy(const std::string& path, const HostTensor& tensor) {
  if (tensor.type.shape.size() > kMostAxes) {
    fail("cannot write '{}': a .npy file has at most {} axes", path, kMostAxes);
  }
  const std::string header = format_header(tensor.type);
  write_file(path, {std::as_bytes(std::span(header)), tensor.bytes});
}

}  // namespace ipusim
