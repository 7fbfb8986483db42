#include "sim/machine_memory.h"

#include <sys/mman.h>

#include <cstring>
#include <utility>
#include <vector>

#include "support/arithmetic.h"
#include "support/error.h"
#include "support/text.h"
#include "support/thread_pool.h"

namespace ipusim {
namespace {

constexpr int64_t kPageBytes = 4096;

}  // namespace

MachineMemory::MachineMemory(const Target& target, int threads)
    : target_(target), threads_(threads), tile_stride_(round_up(target.tile_bytes, kPageBytes)) {
  const size_t size = tile_stride_ * target.total_tiles();
  void* mapped = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapped == MAP_FAILED) {
    fail("the host cannot reserve {} bytes for the memory of {}; try a smaller target",
         with_commas(static_cast<int64_t>(size)), counted(target.total_tiles(), "tile"));
  }
  // A huge page spans several tiles, so it would commit the whole chip, and often slowly.
  madvise(mapped, size, MADV_NOHUGEPAGE);
  bytes_ = static_cast<std::byte*>(mapped);
}

MachineMemory::~MachineMemory() { munmap(bytes_, tile_stride_ * target_.total_tiles()); }

std::byte* MachineMemory::at(uint32_t tile, uint32_t address) const {
  return bytes_ + tile * tile_stride_ + (address - target_.memory_base);
}

void MachineMemory::write(Blocks blocks, DType dtype, const std::byte* host) {
  const int size = device_size_of(dtype);
  const auto write_block = [&](size_t index) {
    const HostBlock& block = *blocks[index];
    strided_copy(host + block.first_element * size, at(block.tile, block.address), block.loops,
                 size);
  };
  parallel_for(blocks.size(), write_block, threads_);
}

void MachineMemory::read_block(const HostBlock& block, DType dtype, std::byte* host) const {
  const int size = device_size_of(dtype);
  std::vector<CopyLoop> loops = block.loops;
  for (CopyLoop& loop : loops) std::swap(loop.from_stride, loop.to_stride);
  strided_copy(at(block.tile, block.address), host + block.first_element * size, loops, size);
}

void MachineMemory::read(Blocks blocks, DType dtype, std::byte* host) const {
  parallel_for(
      blocks.size(), [&](size_t index) { read_block(*blocks[index], dtype, host); }, threads_);
}

void MachineMemory::read_first(Blocks blocks, DType dtype, std::byte* host) const {
  for (size_t index = blocks.size(); index-- > 0;) read_block(*blocks[index], dtype, host);
}

void MachineMemory::copy(const LinkTransfer& transfer) {
  const auto copy_one = [&](size_t index) {
    const LinkCopy& copy = transfer.copies[index];
    std::memcpy(at(copy.to_tile, copy.to_address), at(copy.from_tile, copy.from_address),
                copy.words * sizeof(uint32_t));
  };
  parallel_for(transfer.copies.size(), copy_one, threads_);
}

}  // namespace ipusim
