#include "codegen/ops/conv/convolution.h"

#include <algorithm>
#include <deque>
#include <ranges>
#include <span>

#include "codegen/ops/conv/conv_emitter.h"
#include "codegen/ops/conv/plan_log.h"

namespace ipusim {
namespace {

/// Runs convolutions in shared steps.
void emit_together(Lowering& lowering, std::span<const ConvRequest> requests,
                   std::span<const ConvValues> values, std::span<const ConvPlan> plans) {
  Program& program = lowering.program();
  std::deque<ConvEmitter> emitters;
  int64_t waves = 0;
  for (size_t i = 0; i < plans.size(); ++i) {
    const ConvProblem& problem = *requests[i].problem;
    log_plan(program.op_name(), requests[i], plans[i]);
    program.note_plan(describe(problem, plans[i]));
    emitters.emplace_back(lowering, problem, plans[i], values[i]);
    waves = std::max(waves, plans[i].waves());
  }
  for (int64_t wave = 0; wave < waves; ++wave) {
    Redistribution moves(program);
    for (ConvEmitter& emitter : emitters) emitter.stage(wave, moves);
    moves.emit("stage");
    for (ConvEmitter& emitter : emitters) emitter.expand(moves);
    moves.emit("expand");
    for (ConvEmitter& emitter : emitters) emitter.fetch(moves);
    moves.emit("fetch");
    ComputeSet set;
    int64_t flops = 0;
    for (ConvEmitter& emitter : emitters) flops += emitter.multiply(set);
    program.add("multiply", std::move(set), flops);
    for (ConvEmitter& emitter : emitters) emitter.finish();
  }
}

/// Results stay on the tiles that made them, whatever the waves, and moving them takes copies.
bool have_room_for_results(const Target& target, std::span<const ConvRequest> requests,
                           std::span<const ConvPlan> plans) {
  for (size_t i = 0; i < plans.size(); ++i) {
    const ConvProblem& problem = *requests[i].problem;
    int64_t bytes = device_size_of(problem.result);
    for (size_t loop = 0; loop < problem.in_channels(); ++loop) bytes *= problem.sizes[loop];
    if (bytes / plans[i].tiles_used() > target.tile_bytes / 4) return false;
  }
  return true;
}

/// The host reads any layout for nothing, and views and elementwise ops pass a layout on.
std::vector<bool> find_layouts_that_matter(const Graph& graph) {
  std::vector<bool> matters(graph.values.size());
  for (const Node& node : std::views::reverse(graph.nodes)) {
    const bool passes_on =
        node.is<prim::Elementwise, prim::Reshape, prim::Transpose, prim::Slice, prim::Identity>();
    if (passes_on && !matters[node.outputs[0]]) continue;
    for (const ValueId input : node.inputs) matters[input] = true;
  }
  return matters;
}

}  // namespace

ConvLowering::ConvLowering(Lowering& lowering)
    : lowering_(lowering), layout_matters_(find_layouts_that_matter(lowering.graph())) {}

const ConvPlan& ConvLowering::plan_alone(const ConvRequest& request) {
  std::vector<int64_t> key = request.problem->signature();
  key.push_back(request.memory_limit);
  const auto known = plans_.find(key);
  if (known != plans_.end()) return known->second;
  const Target& target = lowering_.target();
  return plans_[key] = plan_convolution(target, request, target.tiles);
}

ConvLowering::Plans ConvLowering::plan_afresh(const std::vector<ConvRequest>& requests,
                                              const MultiConvOptions& options) {
  const Target& target = lowering_.target();
  const int64_t count = std::ssize(requests);
  if (options.parallel && count > 1 && count <= target.tiles) {
    std::vector<ConvPlan> plans = plan_side_by_side(target, requests, options);
    if (have_room_for_results(target, requests, plans)) return {std::move(plans), true};
  }
  Plans plans;
  for (const ConvRequest& request : requests) plans.each.push_back(plan_alone(request));
  return plans;
}

ConvLowering::Plans ConvLowering::plan(const Node& node, const std::vector<ConvRequest>& requests,
                                       const MultiConvOptions& options) {
  if (node.origin == Origin::kNone) return plan_afresh(requests, options);
  const int32_t repeated = lowering_.graph().origins[node.origin].repeats;
  std::vector<int64_t> key{repeated == Origin::kNone ? node.origin : repeated};
  for (const ConvRequest& request : requests) {
    std::ranges::copy(request.problem->work_signature(), std::back_inserter(key));
  }
  if (repeated == Origin::kNone || !first_runs_.contains(key)) {
    return first_runs_[key] = plan_afresh(requests, options);
  }
  // Another cut would add in another order, and the backward pass would see other values.
  Plans plans = first_runs_[key];
  for (size_t i = 0; i < requests.size(); ++i) {
    plans.each[i] = plan_again(lowering_.target(), *requests[i].problem, plans.each[i]);
  }
  return plans;
}

void ConvLowering::lower(const Node& node, const prim::Convolution& convolution) {
  const Graph& graph = lowering_.graph();
  std::deque<ConvProblem> problems;
  std::vector<ConvRequest> requests;
  std::vector<ConvValues> values;
  auto input = node.inputs.begin();
  auto output = node.outputs.begin();
  for (const prim::ConvParams& params : convolution.convs) {
    ConvValues conv{.operands = {*input++, *input++}, .y = *output++};
    if (params.has_bias) conv.bias = *input++;
    if (element_count(graph.type(conv.y).shape) == 0) continue;
    problems.emplace_back(graph.type(conv.operands[kInputSide]),
                          graph.type(conv.operands[kWeightSide]), graph.type(conv.y).dtype, params);
    problems.back().result_layout_matters = layout_matters_[conv.y];
    find_lies(lowering_, conv, problems.back());
    requests.push_back(
        {&problems.back(), lowering_.temporary_bytes(params.options.available_memory_proportion)});
    values.push_back(conv);
  }

  const Plans plans = plan(node, requests, convolution.options);
  if (plans.side_by_side) return emit_together(lowering_, requests, values, plans.each);
  for (size_t i = 0; i < requests.size(); ++i) {
    emit_together(lowering_, {&requests[i], 1}, {&values[i], 1}, {&plans.each[i], 1});
  }
}

}  // namespace ipusim
