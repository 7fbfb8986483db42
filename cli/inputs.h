#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "cli/commands.h"
#include "support/tensor.h"

namespace ipusim::cli {

struct DeclaredInput {
  std::string name;
  DType dtype = DType::F32;
  bool is_optional = false;         ///< it has an initializer, and comes after those that have none
  std::optional<int64_t> elements;  ///< how many, if its shape is fixed
};

/// Reads the inputs that the flags give, as their declared types.
NamedTensors read_inputs(const InputFlags& flags, const std::vector<DeclaredInput>& declared);

/// Throws Error unless every input is given or may be made up.
void check_inputs_suffice(const InputFlags& flags, const std::vector<DeclaredInput>& declared,
                          const NamedTensors& given);

/// Floats in [-1, 1), integers in [0, 100), or bools. They depend on the arguments alone.
HostTensor random_input(const std::string& name, const TensorType& type, uint64_t seed);

}  // namespace ipusim::cli
