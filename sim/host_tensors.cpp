#include "sim/host_tensors.h"

#include <algorithm>
#include <set>
#include <string>
#include <utility>

#include "support/error.h"
#include "support/text.h"

namespace ipusim {
namespace {

DType storage_type(const HostMapping& mapping) {
  return mapping.device_dtype == DType::Bool ? DType::U32 : mapping.device_dtype;
}

void check_names(const Executable& executable, const EntryPoint& entry,
                 const NamedTensors& inputs) {
  std::vector<const HostMapping*> wanted;
  std::vector<std::string> names;
  for (const uint32_t index : entry.streams) {
    if (!executable.streams[index].is_input) continue;
    wanted.push_back(&executable.streams[index].mapping);
    names.push_back(wanted.back()->name);
  }
  const std::set<std::string_view> known(names.begin(), names.end());
  for (const auto& [name, tensor] : inputs) {
    if (!known.contains(name)) {
      fail("there is no input '{}'; the inputs are {}", printable(name), quoted_list(names));
    }
  }
  for (const HostMapping* mapping : wanted) {
    if (!inputs.contains(mapping->name)) {
      fail("input '{}' ({}) is missing", printable(mapping->name), to_string(mapping->type));
    }
  }
}

/// An entry point's streams, each once.
std::vector<uint32_t> streams_of(const EntryPoint& entry) {
  std::vector<uint32_t> streams = entry.streams;
  std::ranges::sort(streams);
  streams.erase(std::unique(streams.begin(), streams.end()), streams.end());
  return streams;
}

}  // namespace

bool same_kind(DType a, DType b) {
  return is_float(a) == is_float(b) && (a == DType::Bool) == (b == DType::Bool);
}

HostTensor to_storage(const HostMapping& mapping, HostTensor tensor, std::string_view role) {
  const std::string what = fmt::format("{} '{}'", role, printable(mapping.name));
  const bool has_shape = tensor.type.shape == mapping.type.shape;
  if (!has_shape || !same_kind(tensor.type.dtype, mapping.type.dtype)) {
    fail("{} has the wrong {}: it is {}, but the program takes {}", what,
         has_shape ? "type" : "shape", to_string(tensor.type), to_string(mapping.type));
  }
  const int64_t bytes = element_count(tensor.type.shape) * size_of(tensor.type.dtype);
  if (std::ssize(tensor.bytes) != bytes) {
    fail("{} holds {} bytes, but {} needs {}", what, tensor.bytes.size(), to_string(tensor.type),
         bytes);
  }
  tensor = convert(std::move(tensor), mapping.type.dtype, what);
  return to_device_storage(convert(std::move(tensor), mapping.device_dtype, what), what);
}

HostTensor from_storage(const HostMapping& mapping, HostTensor storage) {
  return convert(std::move(storage), mapping.type.dtype,
                 fmt::format("the result '{}'", printable(mapping.name)));
}

HostTensor empty_storage(const HostMapping& mapping) {
  return HostTensor::zeros({storage_type(mapping), mapping.type.shape});
}

std::vector<HostTensor> stream_buffers(const Executable& executable, const EntryPoint& entry,
                                       NamedTensors inputs) {
  check_names(executable, entry, inputs);
  std::vector<HostTensor> buffers(executable.streams.size());
  for (const uint32_t index : streams_of(entry)) {
    const HostMapping& mapping = executable.streams[index].mapping;
    buffers[index] = executable.streams[index].is_input
                         ? to_storage(mapping, std::move(inputs.at(mapping.name)), "input")
                         : empty_storage(mapping);
  }
  return buffers;
}

NamedTensors outputs_of(const Executable& executable, const EntryPoint& entry,
                        std::vector<HostTensor> buffers) {
  NamedTensors outputs;
  for (const uint32_t index : streams_of(entry)) {
    const Stream& stream = executable.streams[index];
    if (stream.is_input) continue;
    outputs[stream.mapping.name] = from_storage(stream.mapping, std::move(buffers[index]));
  }
  return outputs;
}

}  // namespace ipusim
