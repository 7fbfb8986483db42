#pragma once

#include <optional>

#include "isa/executable.h"
#include "sim/core/code_cache.h"
#include "sim/cycle_clock.h"
#include "sim/first_failure.h"
#include "sim/machine_memory.h"
#include "sim/run_options.h"
#include "traces/recorder.h"

namespace ipusim {

/// The simulator's own bookkeeping, which the modules of a System have in common.
struct SharedState {
  SharedState(const Executable& program, DeviceOptions options)
      : executable(program),
        device(options),
        memory(program.target, options.threads),
        code(program.target, program.blobs),
        clock(program.target.clock_hz),
        failure(clock) {}

  const Executable& executable;
  const DeviceOptions device;
  MachineMemory memory;
  CodeCache code;

  // The run in hand.
  RunOptions run;
  CycleClock clock;
  FirstFailure failure;
  std::optional<Recorder> recorder;
  RunDetails details;
};

}  // namespace ipusim
