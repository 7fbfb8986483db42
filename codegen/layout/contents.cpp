#include "codegen/layout/contents.h"

#include "codegen/layout/host_mapping.h"

namespace ipusim {

void set_contents(Program& program, const DistributedTensor& tensor, const HostTensor& value) {
  const int size = device_size_of(tensor.dtype);
  const bool is_narrow = size_of(value.type.dtype) != size;
  const HostTensor widened = is_narrow ? to_device_storage(value, "a constant") : HostTensor{};
  const std::byte* elements = (is_narrow ? widened : value).bytes.data();
  const UnlinkedMapping place = map_to_host(program, tensor);
  for (size_t i = 0; i < place.variables.size(); ++i) {
    Variable& variable = program.variables[place.variables[i]];
    variable.contents.resize(variable.bytes);
    const HostBlock& block = place.mapping.blocks[i];
    strided_copy(elements + block.first_element * size, variable.contents.data() + block.address,
                 block.loops, size);
  }
}

}  // namespace ipusim
