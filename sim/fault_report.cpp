#include "sim/fault_report.h"

#include <fmt/core.h>

#include "sim/code_place.h"
#include "support/text.h"

namespace ipusim {

std::string describe_thread(int worker) {
  return worker == TileFault::kSupervisor ? "supervisor" : fmt::format("worker {}", worker);
}

std::string describe_step(const Executable& executable, uint32_t step) {
  const StepLabel& label = executable.steps[step];
  const std::string text = fmt::format("'{}'", printable(label.name));
  if (label.op == StepLabel::kNoOp) return text;
  const OpLabel& op = executable.ops[label.op];
  return fmt::format("{} of {} '{}'", text, printable(op.type), printable(op.name));
}

std::string describe_site(const Executable& executable, const FaultSite& site,
                          std::string_view kind, std::string_view detail) {
  std::string text = fmt::format("{} on {}, {}, at cycle {}: {}\n  instruction: ", kind,
                                 describe_tile(executable.target, site.tile),
                                 describe_thread(site.worker), site.cycle, detail);
  if (const std::optional<CodePlace> place = find_code(executable, site.tile, site.pc)) {
    text += fmt::format("`{}` at {:#x}", place->text(), site.pc);
    if (const std::string codelet = place->codelet(); !codelet.empty()) {
      text += fmt::format(" ({}+{:#x})", codelet, place->offset);
    }
    if (const std::string line = place->line(site.in_aux_half); !line.empty())
      text += "\n  source: " + line;
  } else {
    text += fmt::format("none at {:#x}", site.pc);
  }
  if (site.step) text += "\n  step: " + describe_step(executable, *site.step);
  return text;
}

}  // namespace ipusim
