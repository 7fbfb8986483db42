#include "sim/device.h"

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <mutex>
#include <optional>
#include <utility>

#include "sim/host.h"
#include "sim/host_capacity.h"
#include "sim/host_tensors.h"
#include "sim/kernel.h"
#include "sim/system.h"

namespace ipusim {
namespace {

/// A system with a host to drive each of its chips.
struct Platform {
  Platform(std::shared_ptr<const Executable> loaded, DeviceOptions options)
      : system("system", std::move(loaded), options), interrupts("interrupt", system.host.size()) {
    const Executable& executable = system.executable();
    for (int chip = 0; chip < executable.target.ipus; ++chip) {
      Host& host = hosts.emplace_back(fmt::format("host_{}", chip).c_str(), executable);
      host.socket.bind(system.host[chip]);
      host.interrupt.bind(interrupts[chip]);
      system.interrupt[chip].bind(interrupts[chip]);
    }
  }

  System system;
  std::deque<Host> hosts;
  sc_core::sc_vector<sc_core::sc_signal<bool>> interrupts;
};

}  // namespace

class Device::Machine {
 public:
  Machine(std::shared_ptr<const Executable> executable, DeviceOptions options) {
    const Kernel::Scope scope(kernel_);
    platform_.emplace(std::move(executable), options);
    kernel_.elaborate();
  }

  ~Machine() {
    const Kernel::Scope scope(kernel_);
    platform_.reset();
  }

  const Executable& executable() const { return platform_->system.executable(); }

  /// The outputs stay in `buffers`.
  RunResult run(uint32_t entry_point, std::span<HostTensor> buffers, const RunOptions& options) {
    const std::lock_guard one_at_a_time(mutex_);
    const Kernel::Scope scope(kernel_);
    // By reference, so that a caller's callback is neither copied nor destroyed in our turn.
    RunOptions borrowed = {.max_cycles = options.max_cycles,
                           .record_tiles = options.record_tiles,
                           .trace = options.trace,
                           .observers = options.observers};
    if (options.on_progress) borrowed.on_progress = std::cref(options.on_progress);
    platform_->system.set_run_options(std::move(borrowed));
    for (Host& host : platform_->hosts) host.prepare(buffers);
    platform_->hosts.front().start(entry_point);
    kernel_.run();
    for (Host& host : platform_->hosts) host.check();
    RunResult result{.record = platform_->system.take_record()};
    for (const uint32_t index : executable().entry_points[entry_point].streams) {
      const Stream& stream = executable().streams[index];
      const auto has_moved = [&](const Host& host) { return host.has_moved(index); };
      if (stream.is_input || stream.mapping.blocks.empty() || buffers[index].bytes.empty())
        continue;
      if (std::ranges::none_of(platform_->hosts, has_moved)) {
        result.unsent_outputs.push_back(stream.mapping.name);
      }
    }
    return result;
  }

  void access_variable(tlm::tlm_command command, uint32_t index, HostTensor& storage) {
    const std::lock_guard one_at_a_time(mutex_);
    const Kernel::Scope scope(kernel_);
    platform_->hosts.front().access(command, host_map::variable_address(index), storage.bytes);
  }

 private:
  std::mutex mutex_;
  Kernel kernel_;
  std::optional<Platform> platform_;
};

Device::Device(std::shared_ptr<const Executable> executable, DeviceOptions options)
    : machine_(std::make_unique<Machine>(std::move(executable), options)) {}

Device::~Device() = default;

RunResult Device::run(NamedTensors inputs, const RunOptions& options) {
  const Executable& executable = machine_->executable();
  const uint32_t index = options.entry_point.empty()
                             ? 0
                             : host_map::entry_point_number(executable, options.entry_point);
  const EntryPoint& entry = executable.entry_points[index];
  check_host_holds_streams(executable, entry);
  std::vector<HostTensor> buffers = stream_buffers(executable, entry, std::move(inputs));
  RunResult result = machine_->run(index, buffers, options);
  result.outputs = outputs_of(executable, entry, std::move(buffers));
  return result;
}

HostTensor Device::read_variable(const std::string& name) {
  const std::vector<HostMapping>& variables = machine_->executable().variables;
  const uint32_t index = host_map::variable_number(machine_->executable(), name);
  HostTensor storage = empty_storage(variables[index]);
  machine_->access_variable(tlm::TLM_READ_COMMAND, index, storage);
  return from_storage(variables[index], std::move(storage));
}

void Device::write_variable(const std::string& name, HostTensor value) {
  const std::vector<HostMapping>& variables = machine_->executable().variables;
  const uint32_t index = host_map::variable_number(machine_->executable(), name);
  HostTensor storage = to_storage(variables[index], std::move(value), "variable");
  machine_->access_variable(tlm::TLM_WRITE_COMMAND, index, storage);
}

}  // namespace ipusim
