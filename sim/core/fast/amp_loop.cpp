#include "sim/core/fast/amp_loop.h"
namespace ipusim {
std::unique_ptr<LoopRoutine> match_amp_loop(std::span<const Issue>, VectorLevel) { return nullptr; }
}  // namespace ipusim
