#include "sim/fault_report.h"

#include <fmt/core.h>

#include <cstring>

#include "isa/disassembler.h"
#include "isa/instruction.h"
#include "support/text.h"

namespace ipusim {
namespace {

std::string describe_word(const Blob& blob, size_t offset) {
  uint32_t word = 0;
  std::memcpy(&word, blob.bytes.data() + offset, sizeof word);
  const auto instruction = decode(word);
  return instruction ? format_instruction(*instruction) : fmt::format(".word {:#010x}", word);
}

std::string describe_instruction(const Executable& executable, const FaultSite& site) {
  for (const Segment& segment : executable.tiles[site.tile].segments) {
    const Blob& blob = executable.blobs[segment.blob];
    const size_t offset = site.pc - segment.address;
    if (!blob.is_code || offset + kInstructionBytes > blob.bytes.size()) continue;
    const std::string text = fmt::format("`{}` at {:#x}", describe_word(blob, offset), site.pc);
    if (blob.name.empty()) return text;
    return fmt::format("{} ({}+{:#x})", text, printable(blob.name), offset);
  }
  return fmt::format("none at {:#x}", site.pc);
}

std::string describe_step(const Executable& executable, uint32_t index) {
  const StepLabel& step = executable.steps[index];
  const std::string text = fmt::format("'{}'", printable(step.name));
  if (step.op == StepLabel::kNoOp) return text;
  const OpLabel& op = executable.ops[step.op];
  return fmt::format("{} of {} '{}'", text, printable(op.type), printable(op.name));
}

std::string describe_fault(const Executable& executable, const FaultSite& site,
                           std::string_view kind, std::string_view detail) {
  const std::string thread =
      site.worker == TileFault::kSupervisor ? "supervisor" : fmt::format("worker {}", site.worker);
  std::string text = fmt::format("{} on {}, {}, at cycle {}: {}\n  instruction: {}", kind,
                                 describe_tile(executable.target, site.tile), thread, site.cycle,
                                 detail, describe_instruction(executable, site));
  if (site.step) text += "\n  step: " + describe_step(executable, *site.step);
  return text;
}

}  // namespace

SitedFault::SitedFault(const Executable& executable, const FaultSite& site, std::string_view kind,
                       std::string_view detail)
    : Fault(describe_fault(executable, site, kind, detail)), site_(site) {}

}  // namespace ipusim
