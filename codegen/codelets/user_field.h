#pragma once

#include <cstdint>
#include <string>
#include <utility>

#include "support/dtype.h"

namespace ipusim {

/// Part of the vertex state of a user's codelet. A scalar is one word. A tensor is two: its
/// address, and its number of elements.
struct UserField {
  enum class Role : uint8_t { Input, Output, InOut, Scalar };

  static UserField input(std::string name, DType dtype) {
    return {std::move(name), Role::Input, dtype};
  }
  static UserField output(std::string name, DType dtype) {
    return {std::move(name), Role::Output, dtype};
  }
  static UserField in_out(std::string name, DType dtype) {
    return {std::move(name), Role::InOut, dtype};
  }
  static UserField scalar(std::string name, DType dtype) {
    return {std::move(name), Role::Scalar, dtype};
  }

  std::string name;
  Role role = Role::Input;
  DType dtype = DType::F32;
};

}  // namespace ipusim
