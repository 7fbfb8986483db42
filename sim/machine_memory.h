#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "isa/executable.h"

namespace ipusim {

/// The memory of all the tiles of all the chips. It starts as zero, and the host pays only for
/// the pages that a program touches.
class MachineMemory {
 public:
  using Blocks = std::span<const HostBlock* const>;

  /// `target` must outlive it.
  MachineMemory(const Target& target, int threads);
  ~MachineMemory();
  MachineMemory(const MachineMemory&) = delete;
  MachineMemory& operator=(const MachineMemory&) = delete;

  std::span<std::byte> tile(size_t index) const {
    return {bytes_ + index * tile_stride_, target_.tile_bytes};
  }

  std::byte* at(uint32_t tile, uint32_t address) const;

  /// `host` is one slice of a tensor, in device storage. No block may be empty.
  void write(Blocks blocks, DType dtype, const std::byte* host);
  void read(Blocks blocks, DType dtype, std::byte* host) const;

  /// Like `read`, for blocks that may hold the same elements: the first to hold one gives it.
  void read_first(Blocks blocks, DType dtype, std::byte* host) const;

  void copy(const LinkTransfer& transfer);

 private:
  void read_block(const HostBlock& block, DType dtype, std::byte* host) const;

  const Target& target_;
  const int threads_;
  const size_t tile_stride_;
  std::byte* bytes_ = nullptr;
};

}  // namespace ipusim
