// Tensors on their way between the user and the host link.
#pragma once

#include <string_view>
#include <vector>

#include "isa/executable.h"
#include "sim/device.h"
#include "support/tensor.h"

namespace ipusim {

/// Both floats, both integers or both bools: the host converts one to the other.
bool same_kind(DType a, DType b);

/// Checks the user's tensor against `mapping`, and converts it to what tiles hold.
/// `role`, "input" or "variable", is for errors.
HostTensor to_storage(const HostMapping& mapping, HostTensor tensor, std::string_view role);

HostTensor from_storage(const HostMapping& mapping, HostTensor storage);

/// Zeros, as tiles hold them.
HostTensor empty_storage(const HostMapping& mapping);

/// The storage of each stream of a run, by its number in the executable.
std::vector<HostTensor> stream_buffers(const Executable& executable, const EntryPoint& entry,
                                       NamedTensors inputs);

NamedTensors outputs_of(const Executable& executable, const EntryPoint& entry,
                        std::vector<HostTensor> buffers);

}  // namespace ipusim
