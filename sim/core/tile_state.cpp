#include "sim/core/tile_state.h"

namespace ipusim {

TileState::TileState(const Target& target, int tile, std::span<std::byte> bytes,
                     const TileImage& image, std::span<const Blob> blobs)
    : target(target), tile(tile), code(image, blobs), memory(target, bytes, code.end()) {
  workers.reserve(target.workers);
  for (int n = 0; n < target.workers; ++n) {
    workers.push_back({Context(memory, weights)});
    workers[n].context.worker = n;
    workers[n].context.fp.prng.seed(tile * target.workers + n);
  }
}

void TileState::reset() {
  for (Worker& worker : workers) {
    Context fresh(memory, weights);
    fresh.worker = worker.context.worker;
    fresh.fp.prng = worker.context.fp.prng;
    worker = Worker{fresh};
  }
  weights.words = {};
  weights.unpacked_as = Weights::Format::None;
  fault.reset();
}

void TileState::record_fault(const InstructionFault& error, int worker, int64_t cycle,
                             uint32_t pc) {
  if (fault && fault->cycle <= cycle) return;
  const CodeSegment* segment = code.find(pc);
  const uint32_t word = segment != nullptr ? segment->word_at(pc) : 0;
  fault = TileFault{error.kind(), tile, worker, cycle, pc, word, error.what()};
}

}  // namespace ipusim
