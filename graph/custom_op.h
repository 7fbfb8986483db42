// What prim::Custom runs. docs/codelets.md describes the fields that its codelet sees.
#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace ipusim {

struct CustomOp {
  std::string name;
  std::string source;                          ///< assembly
  std::string file;                            ///< names the source in errors
  std::map<std::string, uint32_t> parameters;  ///< the bits of the node's attributes
};

}  // namespace ipusim
