#include <algorithm>
#include <array>
#include <map>

#include "codegen/program/program.h"
#include "support/error.h"

namespace ipusim {
namespace {

std::string describe(const Step& step, const ComputeSet& set) {
  std::map<std::string, int64_t> counts;
  for (const Vertex& vertex : set.vertices) ++counts[vertex.codelet->name];
  std::string text = fmt::format("execute {}:", step.name);
  for (const auto& [name, count] : counts) text += fmt::format(" {} x {}", count, name);
  return text;
}

std::string describe(const Step& step, const Exchange& exchange) {
  size_t receivers = 0;
  int64_t words = 0;
  for (const Exchange::Message& message : exchange.messages) {
    receivers += message.receivers.size();
    for (uint32_t i = 0; i < message.sender.run_count; ++i) {
      words += exchange.runs[message.sender.first_run + i].words;
    }
  }
  return fmt::format("exchange {}: {} words in {} messages to {} receivers, {} runs", step.name,
                     words, exchange.messages.size(), receivers, exchange.runs.size());
}

std::string describe(const Step& step, const LinkExchange& link) {
  return fmt::format("link {}: sends {}, receives {}", step.name, link.sent.size(),
                     link.received.size());
}

std::string describe(const Step& step, const HostCopy& copy) {
  return fmt::format("host {}: {} streams", step.name, copy.streams.size());
}

std::string describe(const Step& /*step*/, const Repeat& repeat) {
  return repeat.count == Repeat::kUntilBreak ? "repeat" : fmt::format("repeat {}", repeat.count);
}

std::string describe(const Step& /*step*/, const Branch& branch) {
  constexpr std::array kNames{"break unless", "if", "else", "end if"};
  return kNames.at(static_cast<size_t>(branch.kind));
}

std::string describe(const Step& /*step*/, const EndRepeat& /*end*/) { return "end"; }

}  // namespace

std::string to_string(const Program& program) {
  struct Group {
    int64_t count = 0;
    int64_t bytes = 0;
    int64_t largest = 0;
  };
  std::vector<Group> groups(program.labels.size());
  for (const Variable& variable : program.variables) {
    Group& group = groups[variable.label];
    ++group.count;
    group.bytes += variable.bytes;
    group.largest = std::max(group.largest, variable.bytes);
  }
  std::string text;
  for (size_t i = 0; i < groups.size(); ++i) {
    if (groups[i].count == 0) continue;
    text += fmt::format("variable {}: {} bytes in {} parts of at most {}\n", program.labels[i],
                        groups[i].bytes, groups[i].count, groups[i].largest);
  }
  for (const Step& step : program.steps) {
    text += std::visit([&](const auto& action) { return describe(step, action); }, step.action);
    text += '\n';
  }
  return text;
}

}  // namespace ipusim
