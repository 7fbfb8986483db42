// The one mechanism that moves tensors between layouts: pack, exchange, unpack.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "codegen/layout/piece.h"
#include "codegen/program/program.h"

namespace ipusim {

/// Collects copies, then emits them together, with one barrier at most. They must not depend on
/// one another. Blocks may want the same elements: identical reads become one multicast.
class Redistribution {
 public:
  explicit Redistribution(Program& program);
  ~Redistribution();
  Redistribution(const Redistribution&) = delete;
  Redistribution& operator=(const Redistribution&) = delete;

  /// Where each block will be, 8-byte aligned and only to be read: where it lies already if it
  /// does, or else in a new variable with this label. Offsets that no piece covers hold anything.
  std::vector<Address> gather(const DistributedTensor& source, const Layout& layout, int32_t label);

  /// Fills the blocks at these addresses.
  void copy(const DistributedTensor& source, const Layout& layout,
            const std::vector<Address>& addresses);

  /// Appends the steps, named `role`, to the program.
  void emit(const std::string& role);

 private:
  struct Moves;

  Program& program_;
  std::unique_ptr<Moves> moves_;
};

}  // namespace ipusim
