#include "sim/host_window.h"

#include <algorithm>

namespace ipusim {
namespace {

/// Elements of the host's tensor, both included.
struct ElementRange {
  int64_t first;
  int64_t last;
};

/// Calls `visit(host element, tile element)` for those of a nest of loops that lie in `wanted`.
/// It skips whole inner loops, so that a short access to a large tensor stays cheap.
template <typename Visit>
void visit_elements(std::span<const CopyLoop> loops, int64_t host, int64_t tile,
                    ElementRange wanted, const Visit& visit) {
  ElementRange reach{host, host};
  for (const CopyLoop& loop : loops) {
    (loop.from_stride < 0 ? reach.first : reach.last) += (loop.count - 1) * loop.from_stride;
  }
  if (reach.last < wanted.first || reach.first > wanted.last) return;
  while (!loops.empty() && loops.front().count == 1) loops = loops.subspan(1);
  if (loops.empty()) return visit(host, tile);
  const CopyLoop& loop = loops.front();
  for (int64_t step = 0; step < loop.count; ++step) {
    visit_elements(loops.subspan(1), host + step * loop.from_stride, tile + step * loop.to_stride,
                   wanted, visit);
  }
}

bool is_empty(const HostBlock& block) {
  return std::ranges::count(block.loops, 0, &CopyLoop::count) > 0;
}

}  // namespace

HostWindow::HostWindow(const HostMapping& mapping, int64_t slices)
    : dtype_(mapping.device_dtype),
      size_(static_cast<uint64_t>(element_count(mapping.type.shape) / slices) *
            device_size_of(dtype_)) {
  for (const HostBlock& block : mapping.blocks) {
    if (!is_empty(block)) blocks_.push_back(&block);
  }
}

HostWindow::HostWindow(const Stream& stream, const Target& target, int ipu)
    : HostWindow(stream.mapping, stream.slices) {
  std::erase_if(blocks_, [&](const HostBlock* block) { return target.ipu_of(block->tile) != ipu; });
}

HostWindow::HostWindow(const HostMapping& variable) : HostWindow(variable, 1) {
  is_variable_ = true;
}

int64_t HostWindow::bytes_on_tiles() const {
  int64_t elements = 0;
  for (const HostBlock* block : blocks_) elements += block->elements();
  return elements * device_size_of(dtype_);
}

template <typename Move>
void HostWindow::for_each_piece(const MachineMemory& memory, uint64_t offset, uint64_t size,
                                Move move) const {
  const int64_t element_bytes = device_size_of(dtype_);
  const auto begin = static_cast<int64_t>(offset);
  const auto end = static_cast<int64_t>(offset + size);
  const ElementRange wanted{begin / element_bytes, (end - 1) / element_bytes};
  for (size_t index = blocks_.size(); index-- > 0;) {
    const HostBlock& block = *blocks_[index];
    visit_elements(block.loops, block.first_element, 0, wanted, [&](int64_t host, int64_t tile) {
      const int64_t first = std::max(host * element_bytes, begin);
      const int64_t last = std::min((host + 1) * element_bytes, end);
      std::byte* element = memory.at(block.tile, block.address) + tile * element_bytes;
      move(first - begin, std::span(element + first % element_bytes, last - first));
    });
  }
}

void HostWindow::read(const MachineMemory& memory, uint64_t offset,
                      std::span<std::byte> data) const {
  if (data.size() < size_) {
    for_each_piece(memory, offset, data.size(), [&](int64_t position, std::span<std::byte> piece) {
      std::ranges::copy(piece, data.begin() + position);
    });
  } else if (is_variable_) {
    memory.read_first(blocks_, dtype_, data.data());
  } else {
    memory.read(blocks_, dtype_, data.data());
  }
}

void HostWindow::write(MachineMemory& memory, uint64_t offset,
                       std::span<const std::byte> data) const {
  if (data.size() == size_) return memory.write(blocks_, dtype_, data.data());
  for_each_piece(memory, offset, data.size(), [&](int64_t position, std::span<std::byte> piece) {
    std::ranges::copy(data.subspan(position, piece.size()), piece.begin());
  });
}

}  // namespace ipusim
