// Values on their way between Python and C++.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <map>
#include <string>
#include <string_view>

#include "support/error.h"
#include "support/tensor.h"

namespace ipusim::python {

namespace nb = nanobind;

/// Throws "`what` must be `wanted`, not `value`".
[[noreturn]] void refuse(nb::handle value, std::string_view what, std::string_view wanted);

/// For what users pass, where nanobind's own refusal would name nothing that they know.
template <typename T>
T read(nb::handle value, std::string_view what, std::string_view wanted) {
  T result{};
  if (!nb::try_cast(value, result)) refuse(value, what, wanted);
  return result;
}

/// One of `choices`, by its name.
template <typename T>
T read_choice(nb::handle value, std::string_view what, const std::map<std::string, T>& choices) {
  std::string name;
  if (nb::try_cast(value, name) && choices.contains(name)) return choices.at(name);
  std::string wanted;
  for (const auto& choice : choices) wanted += (wanted.empty() ? "'" : ", '") + choice.first + "'";
  refuse(value, what, "one of " + wanted);
}

/// From `os.fsencode`.
std::string read_path(const nb::bytes& path);

/// A dict of strings. The values may be paths, so they are encoded as `os.fsencode` does.
std::map<std::string, std::string> read_options_with_paths(nb::handle options);

/// Names in models and paths in messages need not be UTF-8.
nb::str to_str(std::string_view text);

// Tensors cross as the RawType and RawTensor of _tensors.py.
nb::tuple to_raw(const TensorType& type);
nb::tuple to_raw(HostTensor tensor);
TensorType read_type(nb::handle raw);
HostTensor read_tensor(nb::handle raw);
std::map<std::string, HostTensor> read_tensors(nb::handle raws);

}  // namespace ipusim::python
