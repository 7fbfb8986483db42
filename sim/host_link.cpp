#include "sim/host_link.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "sim/kernel.h"

namespace ipusim {
namespace {

/// An element that no tile holds does not cross the link.
int64_t bytes_on_tiles(MachineMemory::Blocks blocks, DType dtype) {
  int64_t total = 0;
  for (const HostBlock* block : blocks) {
    total += block->elements() * device_size_of(dtype);
  }
  return total;
}

bool holds_slice(const tlm::tlm_generic_payload& payload, const HostMapping& mapping,
                 int64_t slices) {
  return payload.get_data_length() ==
         element_count(mapping.type.shape) / slices * device_size_of(mapping.device_dtype);
}

std::byte* data_of(const tlm::tlm_generic_payload& payload) {
  return reinterpret_cast<std::byte*>(payload.get_data_ptr());
}

}  // namespace

HostLink::HostLink(const sc_core::sc_module_name& name, const Executable& executable, int ipu)
    : sc_module(name), executable_(executable) {
  for (const Stream& stream : executable.streams) {
    std::vector<const HostBlock*>& own = own_blocks_.emplace_back();
    for (const HostBlock& block : stream.mapping.blocks) {
      if (executable.target.ipu_of(block.tile) == ipu) own.push_back(&block);
    }
  }
  socket.register_b_transport(this, &HostLink::transport);
  SC_METHOD(drive_interrupt);
}

void HostLink::drive_interrupt() {
  interrupt.write(chip->status() != ChipStatus::Idle && chip->status() != ChipStatus::Running);
  if (chip->status() != ChipStatus::WaitingForHost) bytes_in_ = bytes_out_ = 0;
  next_trigger(chip->status_changed());
}

void HostLink::transport(tlm::tlm_generic_payload& payload, sc_core::sc_time& delay) {
  payload.set_response_status(access(payload, delay));
}

tlm::tlm_response_status HostLink::access(tlm::tlm_generic_payload& payload,
                                          sc_core::sc_time& delay) {
  if (!payload.is_read() && !payload.is_write()) return tlm::TLM_COMMAND_ERROR_RESPONSE;
  if (payload.get_byte_enable_ptr()) return tlm::TLM_BYTE_ENABLE_ERROR_RESPONSE;
  const uint64_t address = payload.get_address();
  const uint64_t index = (address & ~(kStreams | kVariables)) >> 32;
  if (address == stream_address(index) && index < executable_.streams.size()) {
    return access_stream(payload, index);
  }
  if (address == variable_address(index) && index < executable_.variables.size()) {
    return access_variable(payload, executable_.variables[index]);
  }
  if (address != kStart && address != kStatus && address != kTransfer) {
    return tlm::TLM_ADDRESS_ERROR_RESPONSE;
  }
  uint32_t value = 0;
  if (payload.get_data_length() != sizeof value) return tlm::TLM_BURST_ERROR_RESPONSE;
  if (payload.is_write()) {
    std::memcpy(&value, payload.get_data_ptr(), sizeof value);
    return write_register(address, value, delay);
  }
  if (address == kStart) return tlm::TLM_COMMAND_ERROR_RESPONSE;
  value = address == kStatus ? static_cast<uint32_t>(chip->status()) : chip->host_transfer();
  std::memcpy(payload.get_data_ptr(), &value, sizeof value);
  return tlm::TLM_OK_RESPONSE;
}

tlm::tlm_response_status HostLink::write_register(uint64_t address, uint32_t value,
                                                  const sc_core::sc_time& delay) {
  if (address == kStatus) return tlm::TLM_COMMAND_ERROR_RESPONSE;
  if (address == kStart && value < executable_.entry_points.size()) {
    machine->start(value, delay);
  } else if (address == kTransfer && chip->status() == ChipStatus::WaitingForHost) {
    chip->end_host_transfer(delay, transfer_cycles());
  } else {
    return tlm::TLM_GENERIC_ERROR_RESPONSE;
  }
  return tlm::TLM_OK_RESPONSE;
}

tlm::tlm_response_status HostLink::access_stream(tlm::tlm_generic_payload& payload, size_t index) {
  const Stream& stream = executable_.streams[index];
  if (payload.is_write() != stream.is_input) return tlm::TLM_COMMAND_ERROR_RESPONSE;
  if (chip->status() != ChipStatus::WaitingForHost) return tlm::TLM_GENERIC_ERROR_RESPONSE;
  if (!holds_slice(payload, stream.mapping, stream.slices)) return tlm::TLM_BURST_ERROR_RESPONSE;
  const DType dtype = stream.mapping.device_dtype;
  (stream.is_input ? bytes_in_ : bytes_out_) += bytes_on_tiles(own_blocks_[index], dtype);
  MachineMemory& memory = machine->memory();
  const Kernel::Pause pause;
  if (stream.is_input) {
    memory.write(own_blocks_[index], dtype, data_of(payload));
  } else {
    memory.read(own_blocks_[index], dtype, data_of(payload));
  }
  return tlm::TLM_OK_RESPONSE;
}

tlm::tlm_response_status HostLink::access_variable(tlm::tlm_generic_payload& payload,
                                                   const HostMapping& variable) {
  if (machine->is_running()) return tlm::TLM_GENERIC_ERROR_RESPONSE;
  if (!holds_slice(payload, variable, 1)) return tlm::TLM_BURST_ERROR_RESPONSE;
  std::vector<const HostBlock*> blocks;
  for (const HostBlock& block : variable.blocks) blocks.push_back(&block);
  MachineMemory& memory = machine->memory();
  const Kernel::Pause pause;
  if (payload.is_write()) {
    memory.write(blocks, variable.device_dtype, data_of(payload));
  } else {
    memory.read_first(blocks, variable.device_dtype, data_of(payload));
  }
  return tlm::TLM_OK_RESPONSE;
}

/// The two directions work at once.
int64_t HostLink::transfer_cycles() const {
  const Target& target = executable_.target;
  const auto bytes = static_cast<double>(std::max(bytes_in_, bytes_out_));
  return target.host_latency_cycles +
         static_cast<int64_t>(std::ceil(bytes * target.clock_hz / target.host_bytes_per_second));
}

}  // namespace ipusim
