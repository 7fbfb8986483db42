// Small programs and tensors for the tests of the whole machine.
#pragma once

#include <cstring>
#include <memory>
#include <string>
#include <vector>

#include "isa/assembler.h"
#include "sim/device.h"
#include "support/error.h"

namespace ipusim {

inline Target small_chip(int tiles) { return with_tiles(load_target("mk2"), tiles); }

inline std::shared_ptr<Executable> program(const std::string& source,
                                           const Target& target = small_chip(4)) {
  return std::make_shared<Executable>(assemble(source, target, "test.s"));
}

template <typename T>
HostTensor tensor(DType dtype, Shape shape, const std::vector<T>& values) {
  HostTensor result = HostTensor::zeros({dtype, std::move(shape)});
  std::memcpy(result.bytes.data(), values.data(), result.bytes.size());
  return result;
}

template <typename T = int32_t>
std::vector<T> values_of(const HostTensor& tensor) {
  return {tensor.as<T>().begin(), tensor.as<T>().end()};
}

/// The message of the Fault that a run raises.
inline std::string fault_of(const std::string& source, const RunOptions& options = {},
                            const Target& target = small_chip(4)) {
  try {
    Device(program(source, target)).run({}, options);
  } catch (const Fault& fault) {
    return fault.what();
  }
  return "no fault";
}

}  // namespace ipusim
