#include "sim/host.h"

#include <utility>

#include "sim/host_map.h"
#include "support/error.h"

namespace ipusim {

using tlm::TLM_READ_COMMAND;
using tlm::TLM_WRITE_COMMAND;

Host::Host(const sc_core::sc_module_name& name, const Executable& executable)
    : sc_module(name), executable_(executable) {
  SC_METHOD(on_interrupt);
  sensitive << interrupt.pos();
  dont_initialize();
}

void Host::prepare(std::span<HostTensor> buffers) {
  buffers_ = buffers;
  bytes_moved_.assign(buffers.size(), 0);
  error_ = nullptr;
}

void Host::start(uint32_t entry_point) {
  access_register(TLM_WRITE_COMMAND, host_map::kStart, entry_point);
}

void Host::check() {
  if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
}

void Host::access(tlm::tlm_command command, uint64_t address, std::span<std::byte> data) {
  if (data.empty()) return;
  tlm::tlm_generic_payload payload;
  payload.set_command(command);
  payload.set_address(address);
  payload.set_data_ptr(reinterpret_cast<unsigned char*>(data.data()));
  payload.set_data_length(static_cast<unsigned>(data.size()));
  payload.set_streaming_width(static_cast<unsigned>(data.size()));
  sc_core::sc_time delay;
  socket->b_transport(payload, delay);
  ensure(payload.is_response_ok(), "the host link accepts what the host asks of it");
}

uint32_t Host::access_register(tlm::tlm_command command, uint64_t address, uint32_t value) {
  access(command, address, std::as_writable_bytes(std::span(&value, 1)));
  return value;
}

void Host::on_interrupt() {
  try {
    const uint32_t status = access_register(TLM_READ_COMMAND, host_map::kStatus);
    if (static_cast<ChipStatus>(status) == ChipStatus::WaitingForHost) serve_transfer();
  } catch (...) {
    error_ = std::current_exception();
  }
}

void Host::serve_transfer() {
  const uint32_t transfer = access_register(TLM_READ_COMMAND, host_map::kTransfer);
  for (const uint32_t index : executable_.host_transfers[transfer].streams) {
    const Stream& stream = executable_.streams[index];
    const std::span<std::byte> buffer = buffers_[index].bytes;
    const size_t slice_bytes = buffer.size() / stream.slices;
    access(stream.is_input ? TLM_WRITE_COMMAND : TLM_READ_COMMAND, host_map::stream_address(index),
           buffer.subspan(bytes_moved_[index], slice_bytes));
    bytes_moved_[index] += slice_bytes;
  }
  access_register(TLM_WRITE_COMMAND, host_map::kTransfer, transfer);
}

}  // namespace ipusim
