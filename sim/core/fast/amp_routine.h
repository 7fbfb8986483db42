#pragma once

#include <memory>

#include "sim/core/fast/amp_pipeline.h"
#include "sim/core/fast/decoded_blob.h"

namespace ipusim {

/// A routine for the whole of a pipeline. Null if the level has no vector code for it.
std::unique_ptr<LoopRoutine> make_amp_routine(PipelineCode code, VectorLevel level);

}  // namespace ipusim
