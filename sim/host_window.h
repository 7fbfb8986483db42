#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "isa/executable.h"
#include "sim/machine_memory.h"

namespace ipusim {

/// A tensor that is spread over tiles, seen as one range of bytes in row-major order.
class HostWindow {
 public:
  /// One slice of `stream`, as far as chip `ipu` holds it. `stream` must outlive the window.
  HostWindow(const Stream& stream, const Target& target, int ipu);

  /// All of `variable`, which must outlive the window.
  explicit HostWindow(const HostMapping& variable);

  uint64_t size() const { return size_; }

  /// An element that no tile holds does not count.
  int64_t bytes_on_tiles() const;

  /// The range must lie within the window. Bytes that no tile holds stay as they are.
  void read(const MachineMemory& memory, uint64_t offset, std::span<std::byte> data) const;
  void write(MachineMemory& memory, uint64_t offset, std::span<const std::byte> data) const;

 private:
  HostWindow(const HostMapping& mapping, int64_t slices);

  /// Calls `move(position in the range, bytes on a tile)` for all that tiles hold of a range,
  /// with the first block last.
  template <typename Move>
  void for_each_piece(const MachineMemory& memory, uint64_t offset, uint64_t size, Move move) const;

  DType dtype_;
  uint64_t size_;
  bool is_variable_ = false;
  std::vector<const HostBlock*> blocks_;
};

}  // namespace ipusim
