#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cstddef>
#include <span>

#include "support/error.h"

namespace ipusim::testing {

/// One tile's memory, zeroed. Any 32-bit offset past either end lies in pages that trap, which also
/// catches generated host code, where sanitizers cannot see.
class GuardedMemory {
 public:
  explicit GuardedMemory(size_t bytes) {
    ensure(bytes % sysconf(_SC_PAGESIZE) == 0, "the memory is whole pages");
    void* reserved = mmap(nullptr, 2 * kGuardBytes + bytes, PROT_NONE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    ensure(reserved != MAP_FAILED, "there are addresses for the guards");
    bytes_ = {static_cast<std::byte*>(reserved) + kGuardBytes, bytes};
    ensure(mprotect(bytes_.data(), bytes, PROT_READ | PROT_WRITE) == 0, "the memory can be used");
  }
  ~GuardedMemory() { munmap(bytes_.data() - kGuardBytes, 2 * kGuardBytes + bytes_.size()); }
  GuardedMemory(const GuardedMemory&) = delete;
  GuardedMemory& operator=(const GuardedMemory&) = delete;

  std::span<std::byte> bytes() const { return bytes_; }

 private:
  static constexpr size_t kGuardBytes = size_t{1} << 32;
  std::span<std::byte> bytes_;
};

}  // namespace ipusim::testing
