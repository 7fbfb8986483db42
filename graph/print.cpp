#include "graph/print.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>

#include "graph/custom_op.h"
#include "graph/elementwise_table.h"

namespace ipusim {
namespace {

template <typename Number>
std::string list(const std::vector<Number>& values) {
  return to_string(Shape(values.begin(), values.end()));
}

std::string describe(const prim::Input& /*unused*/) { return "input"; }
std::string describe(const prim::Constant& /*unused*/) { return "constant"; }
std::string describe(const prim::Reshape& /*unused*/) { return "reshape"; }
std::string describe(const prim::Broadcast& /*unused*/) { return "broadcast"; }
std::string describe(const prim::State& /*unused*/) { return "state"; }
std::string describe(const prim::Pin& /*unused*/) { return "pin"; }
std::string describe(const prim::Assign& /*unused*/) { return "assign"; }
std::string describe(const prim::LoopEnd& /*unused*/) { return "end_loop"; }
std::string describe(const prim::IfBegin& /*unused*/) { return "if"; }
std::string describe(const prim::Else& /*unused*/) { return "else"; }
std::string describe(const prim::IfEnd& /*unused*/) { return "end_if"; }

std::string describe(const prim::Identity& identity) {
  return identity.stops_gradient ? "stop_gradient" : "identity";
}

std::string describe(const prim::ReplicaSwap& swap) {
  return fmt::format("replica_swap<{}>", swap.distance);
}

std::string describe(const prim::Link& link) {
  return fmt::format("link<sends={} receives={}>", list(link.sent), list(link.received));
}

std::string describe(const prim::LoopBegin& loop) {
  return loop.trips ? fmt::format("repeat<{}>", *loop.trips) : "while";
}

std::string describe(const prim::Elementwise& elementwise) {
  return std::string(elementwise_rule(elementwise.op).name);
}

std::string describe(const prim::Custom& custom) { return "custom<" + custom.op->name + ">"; }

std::string describe(const prim::Reduce& reduce) {
  constexpr std::array kNames{"sum", "product", "max", "min"};
  return fmt::format("reduce<{} axes={}>", kNames.at(static_cast<size_t>(reduce.op)),
                     list(reduce.axes));
}

std::string describe(const prim::Convolution& convolution) {
  std::string text = "convolution";
  for (const prim::ConvParams& conv : convolution.convs) {
    text += fmt::format("<groups={} strides={} dilations={} input_dilations={} pads={}{}>",
                        conv.groups, list(conv.strides), list(conv.dilations),
                        list(conv.input_dilations), list(conv.pad_lower), list(conv.pad_upper));
  }
  return text;
}

std::string describe(const prim::Window& window) {
  return fmt::format("kernel={} strides={} dilations={} pads={}{}", list(window.kernel),
                     list(window.strides), list(window.dilations), list(window.pad_lower),
                     list(window.pad_upper));
}

std::string describe(const prim::WindowReduce& reduce) {
  constexpr std::array kNames{"sum", "max", "argmax"};
  return fmt::format("window_reduce<{} {}>", kNames.at(static_cast<size_t>(reduce.op)),
                     describe(reduce.window));
}

std::string describe(const prim::WindowSpread& spread) {
  return fmt::format("window_spread<{}>", describe(spread.window));
}

std::string describe(const prim::Select& select) {
  constexpr std::array kNames{"largest", "smallest", "median"};
  return fmt::format("select<{} k={}{}>", kNames.at(static_cast<size_t>(select.kind)), select.k,
                     select.sorted ? "" : " unsorted");
}

std::string describe(const prim::Gather& /*unused*/) { return "gather"; }
std::string describe(const prim::Iota& /*unused*/) { return "iota"; }

std::string describe(const prim::Scatter& scatter) {
  constexpr std::array kNames{"replace", "add", "mul", "max", "min"};
  return fmt::format("scatter<{}>", kNames.at(static_cast<size_t>(scatter.op)));
}

std::string describe(const prim::Random& random) {
  constexpr std::array kNames{"uniform", "normal"};
  return fmt::format("random<{}>", kNames.at(static_cast<size_t>(random.distribution)));
}

std::string describe(const prim::Transpose& transpose) {
  return fmt::format("transpose<{}>", list(transpose.permutation));
}

std::string describe(const prim::Slice& slice) {
  return fmt::format("slice<starts={} steps={}>", list(slice.starts), list(slice.steps));
}

std::string describe(const prim::Concat& concat) {
  return fmt::format("concat<axis={}>", concat.axis);
}

std::string describe(const prim::Pad& pad) {
  return fmt::format("pad<lower={} steps={}>", list(pad.lower), list(pad.steps));
}

std::string describe_node(const Graph& graph, const Node& node) {
  std::string line;
  for (const ValueId output : node.outputs) {
    const Value& value = graph.values[output];
    line += fmt::format("{}%{}", line.empty() ? "" : ", ", output);
    if (!value.name.empty()) line += fmt::format(" '{}'", value.name);
    line += ": " + to_string(value.type);
  }
  if (!line.empty()) line += " = ";
  line += std::visit([](const auto& each) { return describe(each); }, node.primitive);
  if (!node.inputs.empty()) line += fmt::format("(%{})", fmt::join(node.inputs, ", %"));
  if (node.origin == Origin::kNone) return line;
  const Origin& origin = graph.origins[node.origin];
  return fmt::format("{}  # {} ({})", line, origin.name, origin.type);
}

}  // namespace

std::string to_string(const Graph& graph) {
  std::string text;
  for (const Node& node : graph.nodes) text += describe_node(graph, node) + '\n';
  for (const Port& port : graph.outputs) {
    text +=
        fmt::format("output '{}': {} = %{}\n", port.name, to_string(port.host_dtype), port.value);
  }
  return text;
}

}  // namespace ipusim
