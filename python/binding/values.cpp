#include "python/binding/values.h"

#include <nanobind/ndarray.h>

#include <memory>
#include <utility>

#include "support/text.h"

namespace ipusim::python {

void refuse(nb::handle value, std::string_view what, std::string_view wanted) {
  fail("{} must be {}, not {:.200}", what, wanted, printable(nb::repr(value).c_str()));
}

std::string read_path(const nb::bytes& path) {
  std::string text(path.c_str(), path.size());
  if (text.find('\0') != std::string::npos) refuse(path, "a path", "free of null characters");
  return text;
}

std::map<std::string, std::string> read_options_with_paths(nb::handle options) {
  const nb::object encode = nb::module_::import_("os").attr("fsencode");
  std::map<std::string, std::string> texts;
  for (const auto [name, value] : nb::cast<nb::dict>(options)) {
    texts[read<std::string>(name, "an option's name", "valid Unicode")] =
        read_path(nb::cast<nb::bytes>(encode(value)));
  }
  return texts;
}

nb::str to_str(std::string_view text) {
  PyObject* decoded = PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "backslashreplace");
  if (decoded == nullptr) throw nb::python_error();
  return nb::steal<nb::str>(decoded);
}

nb::tuple to_raw(const TensorType& type) {
  return nb::make_tuple(to_str(to_string(type.dtype)), type.shape);
}

nb::tuple to_raw(HostTensor tensor) {
  using Bytes = std::vector<std::byte>;
  auto bytes = std::make_unique<Bytes>(std::move(tensor.bytes));
  bytes->reserve(1);  // NumPy takes a null pointer as a request to allocate
  const nb::capsule owner(bytes.get(),
                          [](void* owned) noexcept { delete static_cast<Bytes*>(owned); });
  Bytes& owned = *bytes.release();
  return nb::make_tuple(to_raw(tensor.type), nb::ndarray<nb::numpy, uint8_t, nb::ndim<1>>(
                                                 owned.data(), {owned.size()}, owner));
}

TensorType read_type(nb::handle raw) {
  const auto [name, shape] = nb::cast<std::pair<std::string, Shape>>(raw);
  const std::optional<DType> dtype = dtype_named(name);
  if (!dtype) fail<InternalError>("there is no element type '{}'", name);
  return {*dtype, shape};
}

HostTensor read_tensor(nb::handle raw) {
  const TensorType type = read_type(raw[0]);
  const auto data = nb::cast<nb::ndarray<const uint8_t, nb::ndim<1>, nb::c_contig>>(raw[1]);
  ensure(std::cmp_equal(data.size(), element_count(type.shape) * size_of(type.dtype)),
         "an array's bytes match its type");
  const auto* first = reinterpret_cast<const std::byte*>(data.data());
  return {type, {first, first + data.size()}};
}

std::map<std::string, HostTensor> read_tensors(nb::handle raws) {
  std::map<std::string, HostTensor> tensors;
  for (const auto [name, raw] : nb::cast<nb::dict>(raws)) {
    tensors[read<std::string>(name, "a tensor's name", "valid Unicode")] = read_tensor(raw);
  }
  return tensors;
}

}  // namespace ipusim::python
