// What prim::Custom runs. docs/codelets.md describes the fields that its codelet sees.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "support/dtype.h"

namespace ipusim {

struct CustomOp {
  /// One of the node's attributes.
  struct Parameter {
    DType dtype = DType::F32;
    uint32_t bits = 0;
  };

  std::string domain;
  std::string name;
  std::map<std::string, Parameter> parameters;
  std::string source;  ///< assembly
  std::string file;    ///< names the source in errors
};

}  // namespace ipusim
