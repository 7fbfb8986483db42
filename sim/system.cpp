#include "sim/system.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "sim/chip.h"
#include "sim/host_capacity.h"
#include "sim/host_link.h"
#include "sim/ipu_links.h"
#include "sim/kernel.h"
#include "sim/shared_state.h"
#include "support/error.h"
#include "support/text.h"

namespace ipusim {
namespace {

void check(const Executable* executable, DeviceOptions options) {
  if (!executable) fail("the executable is a null pointer");
  if (options.threads < 0) fail("threads is {}, but must be 0 or more", options.threads);
  const Kernel::Pause pause;
  validate(executable->target);
  validate(*executable);
  check_host_holds_images(*executable);
}

void check(const RunOptions& options, const Target& target) {
  if (!options.entry_point.empty()) {
    fail("a System takes no entry_point ('{}'): write the entry point's number to START",
         printable(options.entry_point));
  }
  if (options.max_cycles < 0) fail("max_cycles is {}, but must be 0 or more", options.max_cycles);
  for (const auto& [tile, observer] : options.observers) {
    if (observer == nullptr) fail("an observer of tile {} is a null pointer", tile);
    const int tiles = target.total_tiles();
    if (tile < 0 || tile >= tiles)
      fail("there is no tile {} to watch: the tiles are 0 to {}", tile, tiles - 1);
  }
}

}  // namespace

class System::Parts : public MachineControl {
 public:
  Parts(System& system, std::shared_ptr<const Executable> executable, DeviceOptions options)
      : executable_(std::move(executable)),
        shared_(*executable_, options),
        links_("ipu_links", shared_) {
    for (int index = 0; index < executable_->target.ipus; ++index) {
      Chip& chip = *chips_.emplace_back(
          std::make_unique<Chip>(fmt::format("chip_{}", index).c_str(), shared_, index));
      chip.links.bind(links_);
      links_.chips.bind(chip);

      HostLink& link = *host_links_.emplace_back(std::make_unique<HostLink>(
          fmt::format("host_link_{}", index).c_str(), *executable_, index));
      link.chip.bind(chip);
      link.machine.bind(*this);
      link.interrupt.bind(system.interrupt[index]);
      system.host[index].bind(link.socket);
    }
  }

  const Executable& executable() const { return *executable_; }

  void set_run_options(RunOptions options) {
    check(options, executable_->target);
    next_details_ =
        options.record_tiles ? make_run_details(options.trace, *executable_) : RunDetails{};
    next_options_ = std::move(options);
  }

  void start(uint32_t entry_point, const sc_core::sc_time& delay) override {
    shared_.failure.forget();
    shared_.clock.restart(delay);
    shared_.run = next_options_;
    shared_.details = next_details_;
    shared_.recorder.emplace(*executable_, shared_.run.record_tiles);
    links_.reset();
    for (const std::unique_ptr<Chip>& chip : chips_) chip->start(entry_point);
  }

  bool is_running() const override {
    return std::ranges::count(chips_, ChipStatus::Running, &Chip::status) > 0;
  }

  MachineMemory& memory() override { return shared_.memory; }

  RunRecord take_record() {
    shared_.failure.rethrow_if_happened();
    if (!shared_.recorder) fail("there is no record: no run has started, or its record was taken");
    int64_t instructions = 0;
    for (size_t index = 0; index < chips_.size(); ++index) {
      if (chips_[index]->status() != ChipStatus::Ended) {
        fail("there is no record yet: IPU {} has not ended", index);
      }
      instructions += chips_[index]->instructions_retired();
    }
    RunRecord record = shared_.recorder->finish(instructions);
    record.details = std::exchange(shared_.details, {});
    shared_.recorder.reset();
    return record;
  }

 private:
  const std::shared_ptr<const Executable> executable_;
  SharedState shared_;
  RunOptions next_options_;
  RunDetails next_details_;  ///< the empty logs that each run starts with
  IpuLinks links_;
  std::vector<std::unique_ptr<Chip>> chips_;
  std::vector<std::unique_ptr<HostLink>> host_links_;
};

System::System(const sc_core::sc_module_name& name, std::shared_ptr<const Executable> executable,
               DeviceOptions options)
    : sc_module(name) {
  check(executable.get(), options);
  host.init(executable->target.ipus);
  interrupt.init(executable->target.ipus);
  parts_ = std::make_unique<Parts>(*this, std::move(executable), options);
}

System::~System() = default;

const Executable& System::executable() const { return parts_->executable(); }

void System::set_run_options(RunOptions options) { parts_->set_run_options(std::move(options)); }

RunRecord System::take_record() { return parts_->take_record(); }

}  // namespace ipusim
