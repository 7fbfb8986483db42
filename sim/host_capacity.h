#pragma once

#include "isa/executable.h"

namespace ipusim {

/// A small file can declare many large tensors, or load one blob into every tile. These throw Error
/// if this computer could not hold them, before any of that memory is taken.
void check_host_holds_images(const Executable& executable);
void check_host_holds_streams(const Executable& executable, const EntryPoint& entry);

}  // namespace ipusim
