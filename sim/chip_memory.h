#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "isa/executable.h"

namespace ipusim {

/// The memory of all the tiles of a chip. It starts as zero, and the host pays only for the
/// pages that a program touches.
class ChipMemory {
 public:
  /// `target` must outlive it.
  ChipMemory(const Target& target, int threads);
  ~ChipMemory();
  ChipMemory(const ChipMemory&) = delete;
  ChipMemory& operator=(const ChipMemory&) = delete;

  std::span<std::byte> tile(size_t index) const {
    return {bytes_ + index * tile_stride_, target_.tile_bytes};
  }

  /// `host` is one slice of the tensor, in device storage.
  void write(const HostMapping& mapping, const std::byte* host);
  void read(const HostMapping& mapping, std::byte* host) const;

 private:
  std::byte* start_of(const HostBlock& block) const;

  const Target& target_;
  const int threads_;
  const size_t tile_stride_;
  std::byte* bytes_ = nullptr;
};

}  // namespace ipusim
