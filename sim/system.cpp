#include "sim/system.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "support/error.h"

namespace ipusim {

System::System(const sc_core::sc_module_name& name, const Executable& executable,
               DeviceOptions options)
    : sc_module(name),
      host("host", executable.target.ipus),
      interrupt("interrupt", executable.target.ipus),
      shared_(executable, options),
      links_("ipu_links", shared_) {
  for (int index = 0; index < executable.target.ipus; ++index) {
    Chip& chip = *chips_.emplace_back(
        std::make_unique<Chip>(fmt::format("chip_{}", index).c_str(), shared_, index));
    chip.links.bind(links_);
    links_.chips.bind(chip);

    HostLink& link = *host_links_.emplace_back(
        std::make_unique<HostLink>(fmt::format("host_link_{}", index).c_str(), executable, index));
    link.chip.bind(chip);
    link.machine.bind(*this);
    link.interrupt.bind(interrupt[index]);
    host[index].bind(link.socket);
  }
}

void System::set_run_options(RunOptions options) {
  traced_details_ =
      options.record_tiles ? make_run_details(options.trace, shared_.executable) : RunDetails{};
  shared_.run = std::move(options);
}

void System::start(uint32_t entry_point, const sc_core::sc_time& delay) {
  shared_.failure.take();
  shared_.clock.restart(delay);
  shared_.recorder.emplace(shared_.executable, shared_.run.record_tiles);
  shared_.details = traced_details_;
  links_.reset();
  for (const std::unique_ptr<Chip>& chip : chips_) chip->start(entry_point);
}

bool System::is_running() const {
  return std::ranges::count(chips_, ChipStatus::Running, &Chip::status) > 0;
}

RunRecord System::take_record() {
  if (const std::exception_ptr error = shared_.failure.take()) std::rethrow_exception(error);
  ensure(shared_.recorder.has_value(), "a run has one record");
  int64_t instructions = 0;
  for (const std::unique_ptr<Chip>& chip : chips_) {
    ensure(chip->status() == ChipStatus::Ended, "a run has ended before its record is taken");
    instructions += chip->instructions_retired();
  }
  RunRecord record = shared_.recorder->finish(instructions);
  record.details = std::exchange(shared_.details, {});
  shared_.recorder.reset();
  return record;
}

}  // namespace ipusim
