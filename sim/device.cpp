#include "sim/device.h"

#include <algorithm>
#include <deque>
#include <mutex>
#include <optional>
#include <utility>

#include "sim/host.h"
#include "sim/host_tensors.h"
#include "sim/kernel.h"
#include "sim/system.h"
#include "support/error.h"
#include "support/text.h"

namespace ipusim {
namespace {

/// A system with a host to drive each of its chips.
struct Platform {
  Platform(const Executable& executable, DeviceOptions options)
      : system("system", executable, options), interrupts("interrupt", executable.target.ipus) {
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

template <typename Named>
uint32_t index_named(const std::vector<Named>& items, const std::string& name,
                     std::string_view what) {
  std::vector<std::string> names;
  for (const Named& item : items) {
    if (item.name == name) return static_cast<uint32_t>(names.size());
    names.push_back(item.name);
  }
  fail("there is no {} '{}'; the program has {}", what, printable(name), quoted_list(names));
}

}  // namespace

class Device::Machine {
 public:
  Machine(std::shared_ptr<const Executable> executable, DeviceOptions options)
      : executable_(std::move(executable)) {
    const Kernel::Scope scope(kernel_);
    platform_.emplace(*executable_, options);
    kernel_.elaborate();
  }

  ~Machine() {
    const Kernel::Scope scope(kernel_);
    platform_.reset();
  }

  const Executable& executable() const { return *executable_; }

  RunRecord run(uint32_t entry_point, std::span<HostTensor> buffers, const RunOptions& options) {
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
    return platform_->system.take_record();
  }

  void access_variable(tlm::tlm_command command, uint32_t index, HostTensor& storage) {
    const std::lock_guard one_at_a_time(mutex_);
    const Kernel::Scope scope(kernel_);
    platform_->hosts.front().access(command, HostLink::variable_address(index), storage.bytes);
  }

 private:
  const std::shared_ptr<const Executable> executable_;
  std::mutex mutex_;
  Kernel kernel_;
  std::optional<Platform> platform_;
};

Device::Device(std::shared_ptr<const Executable> executable, DeviceOptions options) {
  ensure(executable != nullptr, "a device has an executable");
  if (options.threads < 0) fail("threads is {}, but must be 0 or more", options.threads);
  validate(executable->target);
  validate(*executable);
  machine_ = std::make_unique<Machine>(std::move(executable), options);
}

Device::~Device() = default;

RunResult Device::run(NamedTensors inputs, const RunOptions& options) {
  if (options.max_cycles < 0) fail("max_cycles is {}, but must be 0 or more", options.max_cycles);
  const Executable& executable = machine_->executable();
  for (const auto& [tile, observer] : options.observers) {
    const int tiles = executable.target.total_tiles();
    if (tile < 0 || tile >= tiles)
      fail("there is no tile {} to watch: the tiles are 0 to {}", tile, tiles - 1);
  }
  const std::optional<int> traced = options.trace.instructions_of;
  if (traced && options.observers.contains(*traced)) {
    fail("tile {} has an observer, so its instructions cannot be traced too", *traced);
  }
  const uint32_t index =
      options.entry_point.empty()
          ? 0
          : index_named(executable.entry_points, options.entry_point, "entry point");
  const EntryPoint& entry = executable.entry_points[index];
  std::vector<HostTensor> buffers = stream_buffers(executable, entry, std::move(inputs));
  RunRecord record = machine_->run(index, buffers, options);
  return {outputs_of(executable, entry, std::move(buffers)), std::move(record)};
}

HostTensor Device::read_variable(const std::string& name) {
  const std::vector<HostMapping>& variables = machine_->executable().variables;
  const uint32_t index = index_named(variables, name, "variable");
  HostTensor storage = empty_storage(variables[index]);
  machine_->access_variable(tlm::TLM_READ_COMMAND, index, storage);
  return from_storage(variables[index], std::move(storage));
}

void Device::write_variable(const std::string& name, HostTensor value) {
  const std::vector<HostMapping>& variables = machine_->executable().variables;
  const uint32_t index = index_named(variables, name, "variable");
  HostTensor storage = to_storage(variables[index], std::move(value), "variable");
  machine_->access_variable(tlm::TLM_WRITE_COMMAND, index, storage);
}

}  // namespace ipusim
