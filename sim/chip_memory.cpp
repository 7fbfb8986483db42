#include "sim/chip_memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "support/arithmetic.h"
#include "support/error.h"
#include "support/text.h"
#include "support/thread_pool.h"

namespace ipusim {
namespace {

constexpr int64_t kPageBytes = 4096;

bool is_empty(const HostBlock& block) {
  return std::ranges::count(block.loops, 0, &CopyLoop::count) > 0;
}

}  // namespace

ChipMemory::ChipMemory(const Target& target, int threads)
    : target_(target), threads_(threads), tile_stride_(round_up(target.tile_bytes, kPageBytes)) {
  const size_t size = tile_stride_ * target.tiles;
  void* mapped = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapped == MAP_FAILED) {
    fail("the host cannot reserve {} bytes for the memory of {}; try a smaller target",
         with_commas(static_cast<int64_t>(size)), counted(target.tiles, "tile"));
  }
  // A huge page spans several tiles, so it would commit the whole chip, and often slowly.
  madvise(mapped, size, MADV_NOHUGEPAGE);
  bytes_ = static_cast<std::byte*>(mapped);
}

ChipMemory::~ChipMemory() { munmap(bytes_, tile_stride_ * target_.tiles); }

std::byte* ChipMemory::start_of(const HostBlock& block) const {
  return tile(block.tile).data() + (block.address - target_.memory_base);
}

void ChipMemory::write(const HostMapping& mapping, const std::byte* host) {
  const int size = device_size_of(mapping.device_dtype);
  const auto copy = [&](size_t index) {
    const HostBlock& block = mapping.blocks[index];
    if (is_empty(block)) return;
    strided_copy(host + block.first_element * size, start_of(block), block.loops, size);
  };
  parallel_for(mapping.blocks.size(), copy, threads_);
}

void ChipMemory::read(const HostMapping& mapping, std::byte* host) const {
  const int size = device_size_of(mapping.device_dtype);
  const auto copy = [&](size_t index) {
    const HostBlock& block = mapping.blocks[index];
    if (is_empty(block)) return;
    std::vector<CopyLoop> loops = block.loops;
    for (CopyLoop& loop : loops) std::swap(loop.from_stride, loop.to_stride);
    strided_copy(start_of(block), host + block.first_element * size, loops, size);
  };
  parallel_for(mapping.blocks.size(), copy, threads_);
}

}  // namespace ipusim
