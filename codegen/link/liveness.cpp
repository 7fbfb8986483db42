#include "codegen/link/liveness.h"

#include <algorithm>

#include "support/error.h"

namespace ipusim {
namespace {

template <typename Visit>
void for_each_variable(const Program& program, const Step& step, const Visit& visit) {
  if (const auto* set = std::get_if<ComputeSet>(&step.action)) {
    for (const Vertex& vertex : set->vertices) {
      for (const StateWord& word : vertex.state) {
        if (word.variable == kNoVariable) continue;
        ensure(program.variables[word.variable].tile == vertex.tile,
               "a vertex uses a variable of another tile");
        visit(word.variable);
      }
    }
  } else if (const auto* exchange = std::get_if<Exchange>(&step.action)) {
    for (const Exchange::Run& run : exchange->runs) visit(run.start.variable);
  } else if (const auto* branch = std::get_if<Branch>(&step.action)) {
    for (const Address predicate : branch->predicates) visit(predicate.variable);
  } else if (const auto* link = std::get_if<LinkExchange>(&step.action)) {
    for (const auto* channels : {&link->sent, &link->received}) {
      for (const LinkExchange::Channel& channel : *channels) {
        for (const Exchange::Run& run : channel.runs) visit(run.start.variable);
      }
    }
  } else if (const auto* copy = std::get_if<HostCopy>(&step.action)) {
    for (const uint32_t stream : copy->streams) {
      for (const VariableId variable : program.streams[stream].place.variables) visit(variable);
    }
  }
}

/// For each step, the innermost loop around it; for each loop, its steps and the loop around it.
class LoopNest {
 public:
  explicit LoopNest(const std::vector<Step>& steps) {
    int32_t current = kNone;
    for (int32_t step = 0; step < static_cast<int32_t>(steps.size()); ++step) {
      innermost_.push_back(current);
      if (std::holds_alternative<Repeat>(steps[step].action)) {
        loops_.push_back({{step, step}, current});
        current = static_cast<int32_t>(loops_.size() - 1);
      } else if (std::holds_alternative<EndRepeat>(steps[step].action)) {
        ensure(current != kNone, "a loop ends that never began");
        loops_[current].steps.last = step;
        current = loops_[current].parent;
      }
    }
    ensure(current == kNone, "a loop never ends");
  }

  /// A value that crosses the edge of a loop must outlast every trip.
  LiveRange widen(LiveRange range) const {
    const LiveRange mentions = range;
    for (const int32_t end : {mentions.first, mentions.last}) {
      for (int32_t loop = innermost_[end]; loop != kNone; loop = loops_[loop].parent) {
        const LiveRange& body = loops_[loop].steps;
        if (body.contains(mentions.first) && body.contains(mentions.last)) break;
        range = {std::min(range.first, body.first), std::max(range.last, body.last)};
      }
    }
    return range;
  }

 private:
  static constexpr int32_t kNone = -1;
  struct Loop {
    LiveRange steps;
    int32_t parent = kNone;
  };

  std::vector<Loop> loops_;
  std::vector<int32_t> innermost_;
};

}  // namespace

std::vector<LiveRange> live_ranges(const Program& program) {
  std::vector<LiveRange> ranges(program.variables.size());
  const auto steps = static_cast<int32_t>(program.steps.size());
  for (int32_t step = 0; step < steps; ++step) {
    for_each_variable(program, program.steps[step], [&](VariableId variable) {
      ranges[variable] = {std::min(ranges[variable].first, step), step};
    });
  }
  const LoopNest nest(program.steps);
  for (size_t i = 0; i < ranges.size(); ++i) {
    if (program.variables[i].persistent) {
      ranges[i] = {0, steps};
    } else if (!ranges[i].is_empty()) {
      ranges[i] = nest.widen(ranges[i]);
    }
  }
  return ranges;
}

}  // namespace ipusim
