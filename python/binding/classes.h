// The parts of the module. python/ipusim/_core.pyi lists what they define.
#pragma once

#include <memory>

#include "isa/executable.h"
#include "python/binding/values.h"

namespace ipusim::python {

/// Programs, devices and records share an executable, and any of them may be the last to go.
struct SharedExecutable {
  std::shared_ptr<const Executable> executable;
};

void bind_targets(nb::module_& module);
void bind_executables(nb::module_& module);
void bind_models(nb::module_& module);
void bind_devices(nb::module_& module);
void bind_poplar(nb::module_& module);

}  // namespace ipusim::python
