#include "codegen/ops/conv/plan_log.h"

#include <fmt/format.h>

#include <array>

#include "support/log.h"
#include "support/text.h"

namespace ipusim {
namespace {

std::string_view poplibs_name(DType dtype) { return dtype == DType::F16 ? "half" : "float"; }

std::string_view poplibs_name(ConvPass pass) {
  constexpr std::array<std::string_view, 4> kNames{"INFERENCE_FWD", "TRAINING_FWD", "TRAINING_BWD",
                                                   "TRAINING_WU"};
  return kNames[static_cast<size_t>(pass)];
}

std::string_view poplibs_name(ConvMethod method) {
  return method == ConvMethod::Depthwise ? "VMAC" : "AMP";
}

template <typename Range>
std::string braces(const Range& numbers) {
  return fmt::format("{{{}}}", fmt::join(numbers, ","));
}

/// The field's or the kernel's entries of `dims`.
std::string braces(const ConvProblem& problem, const ConvDims& dims, size_t first) {
  return braces(std::span(dims.data() + first, problem.field_axes()));
}

/// Negative padding is truncation.
std::string signed_part(std::vector<int64_t> padding, int sign) {
  for (int64_t& amount : padding) amount = std::max<int64_t>(amount * sign, 0);
  return braces(padding);
}

/// A heading, then one field on each line.
class Dump {
 public:
  Dump(std::string heading, int name_width) : text_(std::move(heading)), width_(name_width) {}

  template <typename Value>
  Dump& add(std::string_view name, const Value& value) {
    text_ += fmt::format("\n        {:<{}}{}", name, width_, value);
    return *this;
  }
  Dump& section(std::string_view heading) {
    text_ += fmt::format("\n  {}", heading);
    return *this;
  }
  void write() const { log(LogModule::Poplin, LogLevel::Debug, text_); }

 private:
  std::string text_;
  int width_;
};

void log_shapes(const std::string& name, const ConvProblem& problem) {
  const prim::ConvParams& params = problem.params;
  const auto info = [](const std::string& text) { log(LogModule::Poplin, LogLevel::Info, text); };
  const auto shape = [&](const std::string& field, size_t channels) {
    return fmt::format("{}x({}x{}x{})", problem.sizes[ConvProblem::kBatch], field, params.groups,
                       problem.sizes[channels]);
  };
  info(fmt::format("convolution pass={}, name=\"{}\"", poplibs_name(params.options.pass),
                   printable(name)));
  info(fmt::format("  input={} padding={}/{} truncation={}/{} dilation={}",
                   shape(braces(problem.input_field), problem.in_channels()),
                   signed_part(params.pad_lower, 1), signed_part(params.pad_upper, 1),
                   signed_part(params.pad_lower, -1), signed_part(params.pad_upper, -1),
                   braces(params.input_dilations)));
  info(fmt::format("  kernel={}x({}x{}x{}) dilation={}",
                   braces(problem, problem.sizes, problem.kernel(0)), params.groups,
                   problem.sizes[problem.out_channels()], problem.sizes[problem.in_channels()],
                   braces(params.dilations)));
  info(fmt::format("  output={} stride={}",
                   shape(braces(problem, problem.sizes, problem.field(0)), problem.out_channels()),
                   braces(params.strides)));
}

void dump_plan(const ConvProblem& problem, const ConvPlan& plan) {
  std::vector<size_t> expanded;
  for (size_t axis = 0; axis < problem.field_axes(); ++axis) {
    if (plan.method == ConvMethod::Expanded) expanded.push_back(axis);
  }
  Dump("Plan:", 25)
      .section("transform #0")
      .add("swapOperands", int{plan.swapped})
      .add("expandDims", braces(expanded))
      .section("partition #0")
      .add("fieldSplit", braces(problem, plan.splits, problem.field(0)))
      .add("batchSplit", plan.splits[ConvProblem::kBatch])
      .add("outChanSplit.parallel", plan.splits[problem.out_channels()])
      .add("kernelSplit", braces(problem, plan.splits, problem.kernel(0)))
      .add("inChanSplit.parallel", plan.splits[problem.in_channels()])
      .add("convGroupSplit", plan.splits[ConvProblem::kGroups])
      .add("fieldAxisGrainSize", braces(problem, plan.grains, problem.field(0)))
      .add("inChanGrainSize", plan.grains[problem.in_channels()])
      .add("outChanGrainSize", plan.grains[problem.out_channels()])
      .section("types #0")
      .add("partialType", poplibs_name(problem.partials))
      .add("resultType", poplibs_name(problem.result))
      .add("convGroupsPerGroup", plan.grains[ConvProblem::kGroups])
      .add("inChansPerGroup", std::max(plan.amp.input_block, 1))
      .add("partialChansPerGroup", plan.grains[problem.out_channels()])
      .add("method", poplibs_name(plan.method))
      .add("startTile", plan.tile_of(problem, 0))
      .add("linearizeTileDirection", plan.ascending ? "ASCENDING" : "DESCENDING")
      .add("totalTiles", plan.tiles_used())
      .add("serialWaves", plan.waves())
      .write();
}

void dump_params(const ConvProblem& problem) {
  const prim::ConvParams& params = problem.params;
  Dump("  Params:", 27)
      .add("inputType", poplibs_name(problem.operands))
      .add("outputType", poplibs_name(problem.result))
      .add("batchSize", problem.sizes[ConvProblem::kBatch])
      .add("numConvGroups", params.groups)
      .add("inputFieldShape", braces(problem.input_field))
      .add("kernelShape", braces(problem, problem.sizes, problem.kernel(0)))
      .add("inputChannelsPerConvGroup", problem.sizes[problem.in_channels()])
      .add("outputChannelsPerConvGroup", problem.sizes[problem.out_channels()])
      .add("inputTruncationLower", signed_part(params.pad_lower, -1))
      .add("inputTruncationUpper", signed_part(params.pad_upper, -1))
      .add("inputDilation", braces(params.input_dilations))
      .add("inputPaddingLower", signed_part(params.pad_lower, 1))
      .add("inputPaddingUpper", signed_part(params.pad_upper, 1))
      .add("kernelDilation", braces(params.dilations))
      .add("stride", braces(params.strides))
      .write();
}

void dump_options(const ConvProblem& problem) {
  const ConvOptions& options = problem.params.options;
  Dump("Options:", 37)
      .add("availableMemoryProportion", fmt::format("{:g}", options.available_memory_proportion))
      .add("pass", poplibs_name(options.pass))
      .add("partialsType", poplibs_name(problem.partials))
      .add("interTilePartialsType", poplibs_name(problem.partials))
      .add("interIpuPartialsType", poplibs_name(problem.partials))
      .add("use128BitConvUnitLoad", int{options.use_128_bit_conv_unit_load})
      .add("enableConvDithering", int{options.enable_conv_dithering})
      .write();
}

}  // namespace

void log_plan(const std::string& name, const ConvRequest& request, const ConvPlan& plan) {
  const ConvProblem& problem = *request.problem;
  const ConvCost& cost = plan.cost;
  if (log_enabled(LogModule::Poplin, LogLevel::Info)) log_shapes(name, problem);
  if (cost.bytes > request.memory_limit && request.memory_limit > 0) {
    log(LogModule::Poplin, LogLevel::Warn,
        fmt::format("No plan for \"{}\" fits in {} bytes of temporaries a tile. Using {} bytes.",
                    printable(name), request.memory_limit, cost.bytes));
  }
  if (!log_enabled(LogModule::Poplin, LogLevel::Debug)) return;
  const auto debug = [](const std::string& text) { log(LogModule::Poplin, LogLevel::Debug, text); };
  debug(
      fmt::format("Planning convolution with a per-tile memory limit of {} bytes across {} tiles.",
                  request.memory_limit, plan.tiles));
  debug(fmt::format("Found best plan using {}: Cost{{cycles={}, memory={}, tiles={}}}.",
                    poplibs_name(plan.method), cost.cycles(), cost.bytes, plan.tiles_used()));
  debug("  breakdown of the estimate:");
  debug(fmt::format("   - transform: {} cycles", cost.transform));
  debug(fmt::format("   - exchange: {} cycles", cost.exchange));
  debug(fmt::format("   - compute: {} cycles", cost.compute));
  debug(fmt::format("   - reduction: {} cycles", cost.reduction));
  debug(fmt::format("   - total: {} cycles, {} bytes", cost.cycles(), cost.bytes));
  dump_plan(problem, plan);
  dump_params(problem);
  dump_options(problem);
}

std::string describe(const ConvProblem& problem, const ConvPlan& plan) {
  const std::string method =
      plan.method == ConvMethod::Depthwise
          ? fmt::format("depthwise in {}", to_string(problem.partials))
          : fmt::format(
                "{} {}{}{}{}{}", plan.method == ConvMethod::Sliding ? "sliding" : "expanded",
                plan.amp.form->mnemonic, plan.amp.wide_weight_loads ? " with 128-bit loads" : "",
                plan.swapped ? ", operands swapped" : "",
                plan.staged[kInputSide] ? ", input staged" : "",
                plan.staged[kWeightSide] ? ", weights staged" : "");
  return fmt::format(
      "{}; split groups {}, batch {}, field {}, out {}, in {}, kernel {}; {} {} from tile {}{}; "
      "estimated {} cycles (exchange {}, copy {}, multiply {}, sum {})",
      method, plan.splits[ConvProblem::kGroups], plan.splits[ConvProblem::kBatch],
      braces(problem, plan.splits, problem.field(0)), plan.splits[problem.out_channels()],
      plan.splits[problem.in_channels()], braces(problem, plan.splits, problem.kernel(0)),
      counted(plan.tiles_used(), "tile"), plan.ascending ? "up" : "down", plan.tile_of(problem, 0),
      plan.waves() > 1 ? fmt::format(", in {} waves", plan.waves()) : "", plan.cost.cycles(),
      plan.cost.exchange, plan.cost.transform, plan.cost.compute, plan.cost.reduction);
}

}  // namespace ipusim
