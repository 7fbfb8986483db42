#include "codegen/link/step_label.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "isa/exchange_limits.h"

namespace ipusim {
namespace {

std::vector<CodeletUse> codelets_of(const ComputeSet& set) {
  std::map<const Codelet*, int64_t> vertices;
  for (const Vertex& vertex : set.vertices) ++vertices[vertex.codelet];
  std::vector<CodeletUse> uses;
  uses.reserve(vertices.size());
  for (const auto& [codelet, count] : vertices) uses.push_back({codelet->name, count});
  std::ranges::sort(uses, [](const CodeletUse& a, const CodeletUse& b) {
    return std::tie(b.vertices, a.name) < std::tie(a.vertices, b.name);
  });
  return uses;
}

int64_t bytes_received(const Exchange& exchange) {
  int64_t words = 0;
  for (const auto& [sender, receivers] : exchange.messages) {
    for (uint32_t i = 0; i < sender.run_count; ++i) {
      words += exchange.runs[sender.first_run + i].words * std::ssize(receivers);
    }
  }
  return words * kExchangeWordBytes;
}

int64_t bytes_streamed(const Program& program, const HostCopy& copy) {
  int64_t bytes = 0;
  for (const uint32_t stream : copy.streams) {
    const HostMapping& mapping = program.streams[stream].place.mapping;
    for (const HostBlock& block : mapping.blocks) {
      bytes += block.elements() * device_size_of(mapping.device_dtype);
    }
  }
  return bytes;
}

}  // namespace

StepLabel label_step(const Program& program, const Step& step, StepKind kind) {
  StepLabel label{step.name, kind, step.op, step.flops};
  if (const auto* set = std::get_if<ComputeSet>(&step.action)) {
    label.codelets = codelets_of(*set);
  } else if (const auto* exchange = std::get_if<Exchange>(&step.action)) {
    label.bytes = bytes_received(*exchange);
  } else if (const auto* copy = std::get_if<HostCopy>(&step.action)) {
    label.bytes = bytes_streamed(program, *copy);
  }
  return label;
}

}  // namespace ipusim
