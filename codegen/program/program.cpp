#include "codegen/program/program.h"

#include <algorithm>

#include "support/arithmetic.h"

namespace ipusim {

std::string Program::qualified(const std::string& role) const {
  return current_op_ == StepLabel::kNoOp ? role : ops[current_op_].name + "/" + role;
}

std::string Program::op_name() const {
  return current_op_ == StepLabel::kNoOp ? "" : ops[current_op_].name;
}

void Program::note_plan(const std::string& plan) {
  if (current_op_ == StepLabel::kNoOp) return;
  std::string& notes = ops[current_op_].plan;
  notes += notes.empty() ? plan : " | " + plan;
}

int32_t Program::add_label(const std::string& role) { return add_tensor_label(qualified(role)); }

int32_t Program::add_tensor_label(const std::string& name) {
  labels.push_back(name);
  return static_cast<int32_t>(labels.size() - 1);
}

Address Program::add_variable(int32_t tile, int64_t bytes, int32_t label) {
  variables.push_back({tile, round_up(std::max<int64_t>(bytes, 1), kVariableAlignment), label});
  return {static_cast<VariableId>(variables.size() - 1), 0};
}

void Program::add(const std::string& role, ComputeSet set, int64_t flops) {
  if (!set.vertices.empty()) steps.push_back({std::move(set), qualified(role), current_op_, flops});
}

void Program::add(const std::string& role, Exchange exchange) {
  if (!exchange.messages.empty()) {
    steps.push_back({std::move(exchange), qualified(role), current_op_});
  }
}

void Program::add(const std::string& role, LinkExchange exchange) {
  steps.push_back({std::move(exchange), qualified(role), current_op_});
}

}  // namespace ipusim
