#include "sim/host_link.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "sim/kernel.h"

namespace ipusim {
namespace {

using host_map::kStart;
using host_map::kStatus;
using host_map::kStreams;
using host_map::kTransfer;
using host_map::kVariables;
using host_map::kWindowBytes;

constexpr uint64_t kRegisterBytes = sizeof(uint32_t);
constexpr uint64_t kRegistersEnd = kTransfer + kRegisterBytes;

uint64_t window_number(uint64_t address) { return address % kStreams / kWindowBytes; }

/// The first byte from `first` on that is `enabled`, or is not; or else the payload's length.
size_t next_byte(const tlm::tlm_generic_payload& payload, size_t first, bool enabled) {
  const size_t length = payload.get_data_length();
  const unsigned char* enables = payload.get_byte_enable_ptr();
  if (!enables) return enabled ? first : length;
  for (; first < length; ++first) {
    if ((enables[first % payload.get_byte_enable_length()] != TLM_BYTE_DISABLED) == enabled) break;
  }
  return first;
}

/// What no address makes right.
tlm::tlm_response_status check_form(const tlm::tlm_generic_payload& payload) {
  if (payload.get_data_length() == 0) return tlm::TLM_BURST_ERROR_RESPONSE;
  // Many initiators leave the width at 0 to mean no streaming.
  const unsigned width = payload.get_streaming_width();
  if (width != 0 && width < payload.get_data_length()) return tlm::TLM_BURST_ERROR_RESPONSE;
  if (payload.get_byte_enable_ptr() && payload.get_byte_enable_length() == 0) {
    return tlm::TLM_BYTE_ENABLE_ERROR_RESPONSE;
  }
  return payload.get_data_ptr() ? tlm::TLM_OK_RESPONSE : tlm::TLM_GENERIC_ERROR_RESPONSE;
}

}  // namespace

HostLink::HostLink(const sc_core::sc_module_name& name, const Executable& executable, int ipu)
    : sc_module(name), executable_(executable) {
  for (const Stream& stream : executable.streams) {
    streams_.emplace_back(stream, executable.target, ipu);
  }
  for (const HostMapping& variable : executable.variables) variables_.emplace_back(variable);
  socket.register_b_transport(this, &HostLink::transport);
  socket.register_transport_dbg(this, &HostLink::transport_debug);
  SC_METHOD(drive_interrupt);
}

void HostLink::drive_interrupt() {
  interrupt.write(chip->status() != ChipStatus::Idle && chip->status() != ChipStatus::Running);
  next_trigger(chip->status_changed());
}

void HostLink::transport(tlm::tlm_generic_payload& payload, sc_core::sc_time& delay) {
  payload.set_response_status(access(payload, delay));
}

unsigned HostLink::transport_debug(tlm::tlm_generic_payload& payload) {
  const uint64_t address = payload.get_address();
  const uint64_t length = payload.get_data_length();
  if (!payload.get_data_ptr() || length == 0) return 0;
  if (address < kRegistersEnd && payload.is_read()) {
    const std::array registers{read_register(kStart), read_register(kStatus),
                               read_register(kTransfer)};
    const uint64_t count = std::min(length, kRegistersEnd - address);
    std::memcpy(payload.get_data_ptr(), &std::as_bytes(std::span(registers))[address], count);
    return static_cast<unsigned>(count);
  }
  const HostWindow* window = window_at(address);
  if (!window || (!payload.is_read() && !payload.is_write())) return 0;
  const uint64_t count = std::min(length, window->size() - address % kWindowBytes);
  move_bytes(payload, *window, 0, count);
  return static_cast<unsigned>(count);
}

const HostWindow* HostLink::window_at(uint64_t address) const {
  if (address < kStreams || address >= kVariables + kStreams) return nullptr;
  const std::vector<HostWindow>& windows = address < kVariables ? streams_ : variables_;
  if (window_number(address) >= windows.size()) return nullptr;
  const HostWindow& window = windows[window_number(address)];
  return address % kWindowBytes < window.size() ? &window : nullptr;
}

tlm::tlm_response_status HostLink::access(tlm::tlm_generic_payload& payload,
                                          const sc_core::sc_time& delay) {
  const uint64_t address = payload.get_address();
  const HostWindow* window = window_at(address);
  if (!window && (address >= kRegistersEnd || address % kRegisterBytes != 0)) {
    return tlm::TLM_ADDRESS_ERROR_RESPONSE;
  }
  if (payload.get_command() == tlm::TLM_IGNORE_COMMAND) return tlm::TLM_OK_RESPONSE;
  if (const auto status = check_form(payload); status != tlm::TLM_OK_RESPONSE) return status;
  return window ? access_window(payload, *window) : access_register(payload, delay);
}

tlm::tlm_response_status HostLink::access_register(tlm::tlm_generic_payload& payload,
                                                   const sc_core::sc_time& delay) {
  if (payload.get_data_length() != kRegisterBytes) return tlm::TLM_BURST_ERROR_RESPONSE;
  if (next_byte(payload, 0, false) < kRegisterBytes) return tlm::TLM_BYTE_ENABLE_ERROR_RESPONSE;
  const uint64_t address = payload.get_address();
  if (address == (payload.is_write() ? kStatus : kStart)) return tlm::TLM_COMMAND_ERROR_RESPONSE;
  uint32_t value = 0;
  if (payload.is_write()) {
    std::memcpy(&value, payload.get_data_ptr(), sizeof value);
    return write_register(address, value, delay);
  }
  value = read_register(address);
  std::memcpy(payload.get_data_ptr(), &value, sizeof value);
  return tlm::TLM_OK_RESPONSE;
}

uint32_t HostLink::read_register(uint64_t address) const {
  if (address == kStatus) return static_cast<uint32_t>(chip->status());
  const bool is_waiting = chip->status() == ChipStatus::WaitingForHost;
  return address == kTransfer && is_waiting ? chip->host_transfer() : 0;
}

tlm::tlm_response_status HostLink::write_register(uint64_t address, uint32_t value,
                                                  const sc_core::sc_time& delay) {
  if (address == kStart && value < executable_.entry_points.size()) {
    machine->start(value, delay);
  } else if (address == kTransfer && chip->status() == ChipStatus::WaitingForHost) {
    chip->end_host_transfer(delay, transfer_cycles());
  } else {
    return tlm::TLM_GENERIC_ERROR_RESPONSE;
  }
  return tlm::TLM_OK_RESPONSE;
}

tlm::tlm_response_status HostLink::access_window(tlm::tlm_generic_payload& payload,
                                                 const HostWindow& window) {
  const uint64_t address = payload.get_address();
  const size_t length = payload.get_data_length();
  if (address % kWindowBytes + length > window.size()) return tlm::TLM_ADDRESS_ERROR_RESPONSE;
  if (address < kVariables) {
    const uint64_t stream = window_number(address);
    if (payload.is_write() != executable_.streams[stream].is_input) {
      return tlm::TLM_COMMAND_ERROR_RESPONSE;
    }
    if (std::ranges::count(wanted_streams(), stream) == 0) return tlm::TLM_GENERIC_ERROR_RESPONSE;
  } else if (machine->is_running()) {
    return tlm::TLM_GENERIC_ERROR_RESPONSE;
  }
  for (size_t first = next_byte(payload, 0, true); first < length;) {
    const size_t last = next_byte(payload, first, false);
    move_bytes(payload, window, first, last);
    first = next_byte(payload, last, true);
  }
  return tlm::TLM_OK_RESPONSE;
}

void HostLink::move_bytes(tlm::tlm_generic_payload& payload, const HostWindow& window, size_t first,
                          size_t last) {
  const std::span data(reinterpret_cast<std::byte*>(payload.get_data_ptr()) + first, last - first);
  const uint64_t offset = payload.get_address() % kWindowBytes + first;
  MachineMemory& memory = machine->memory();
  const Kernel::Pause pause;
  if (payload.is_write()) {
    window.write(memory, offset, data);
  } else {
    window.read(memory, offset, data);
  }
}

std::span<const uint32_t> HostLink::wanted_streams() const {
  if (chip->status() != ChipStatus::WaitingForHost) return {};
  return executable_.host_transfers[chip->host_transfer()].streams;
}

/// The two directions work at once.
int64_t HostLink::transfer_cycles() const {
  int64_t bytes_in = 0;
  int64_t bytes_out = 0;
  for (const uint32_t stream : wanted_streams()) {
    (executable_.streams[stream].is_input ? bytes_in : bytes_out) +=
        streams_[stream].bytes_on_tiles();
  }
  const Target& target = executable_.target;
  const auto bytes = static_cast<double>(std::max(bytes_in, bytes_out));
  return target.host_latency_cycles +
         static_cast<int64_t>(std::ceil(bytes * target.clock_hz / target.host_bytes_per_second));
}

}  // namespace ipusim
