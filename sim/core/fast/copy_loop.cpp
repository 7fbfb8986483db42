#include "sim/core/fast/copy_loop.h"
namespace ipusim {
std::unique_ptr<LoopRoutine> match_copy_loop(std::span<const Issue>) { return nullptr; }
}  // namespace ipusim
