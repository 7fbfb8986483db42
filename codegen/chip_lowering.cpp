#include "codegen/chip_lowering.h"

#include <algorithm>

#include "codegen/layout/redistribution.h"
#include "codegen/ops/custom/custom.h"
#include "codegen/ops/ops.h"
#include "codegen/ops/random/seeding.h"
#include "graph/random_seed.h"
#include "support/arithmetic.h"
#include "support/error.h"

namespace ipusim {
namespace {

template <typename Kind, typename... Kinds>
constexpr bool kIsOneOf = (std::is_same_v<Kind, Kinds> || ...);

/// Sources and views, which Lowering works out when an op asks for them.
template <typename Kind>
constexpr bool kNeedsNoSteps =
    kIsOneOf<Kind, prim::Input, prim::State, prim::Constant, prim::Reshape, prim::Transpose,
             prim::Slice, prim::Concat, prim::Pad, prim::Broadcast, prim::Pin>;

/// `simplify` removes the first, `shard` turns the second into links, and `run_to_link` takes
/// those.
template <typename Kind>
constexpr bool kIsGoneByNow = kIsOneOf<Kind, prim::Identity, prim::ReplicaSwap, prim::Link>;

LinkExchange::Channel channel(int number, DType dtype, const Layout& layout,
                              const std::vector<Address>& addresses) {
  LinkExchange::Channel result{number};
  for (size_t i = 0; i < layout.size(); ++i) {
    result.runs.push_back(
        {addresses[i], ceil_div(layout[i].end_offset() * device_size_of(dtype), 4)});
  }
  return result;
}

bool swaps_with_replicas(const Graph& graph) {
  return std::ranges::any_of(graph.nodes, [](const Node& node) {
    const auto* link = std::get_if<prim::Link>(&node.primitive);
    return link != nullptr && link->replica_distance > 0;
  });
}

}  // namespace

ChipLowering::ChipLowering(const Graph& graph, const Target& chip, const CompileOptions& options,
                           double thrift)
    : graph_(graph),
      program_(chip),
      lowering_(graph, program_, thrift),
      elementwise_(lowering_),
      convolutions_(lowering_),
      scopes_(lowering_),
      rounds_alike_(options.stochastic_rounding && swaps_with_replicas(graph)) {
  for (const Origin& origin : graph.origins) program_.ops.push_back({origin.name, origin.type});
  if (const auto seed = find_random_seed(graph)) seed_generators(lowering_, *seed);
  if (options.stochastic_rounding) enable_stochastic_rounding(program_);
}

bool ChipLowering::run_to_link(Layouts& sent, const std::function<void()>& on_node) {
  for (; next_node_ < graph_.nodes.size(); ++next_node_) {
    const Node& node = graph_.nodes[next_node_];
    on_node();
    program_.work_on(node.origin);
    if (const auto* link = std::get_if<prim::Link>(&node.primitive)) {
      send(node, *link, sent);
      return true;
    }
    lower_node(node);
  }
  program_.work_on(StepLabel::kNoOp);
  scopes_.finish();
  return false;
}

void ChipLowering::lower_node(const Node& node) {
  const auto is_empty = [&](ValueId value) { return element_count(graph_.type(value).shape) == 0; };
  if (!node.is_control() && std::ranges::all_of(node.outputs, is_empty)) return;
  const auto is_f16 = [&](ValueId value) { return graph_.type(value).dtype == DType::F16; };
  if (node.origin != Origin::kNone && std::ranges::any_of(node.inputs, is_f16)) {
    program_.ops[node.origin].reads_f16 = true;
  }
  const auto lower_primitive = [&]<typename Kind>(const Kind& primitive) {
    if constexpr (std::is_same_v<Kind, prim::Elementwise>) {
      elementwise_.lower(node);
    } else if constexpr (std::is_same_v<Kind, prim::Convolution>) {
      convolutions_.lower(node, primitive);
    } else if constexpr (std::is_same_v<Kind, prim::Random>) {
      // A salt sets the replicas' generators apart again.
      prim::Random random = primitive;
      if (rounds_alike_) random.salt = random.salt.value_or(0);
      lower(lowering_, node, random);
    } else if constexpr (requires { scopes_.lower(node, primitive); }) {
      scopes_.lower(node, primitive);
    } else if constexpr (requires { lower(lowering_, node, primitive); }) {
      lower(lowering_, node, primitive);
    } else {
      static_assert(kNeedsNoSteps<Kind> || kIsGoneByNow<Kind>, "nothing lowers this primitive");
      ensure(kNeedsNoSteps<Kind>, "a graph is simplified and sharded before it is lowered");
    }
  };
  std::visit(lower_primitive, node.primitive);
}

void ChipLowering::send(const Node& node, const prim::Link& link, Layouts& sent) {
  LinkExchange exchange{links_++, link.replica_distance};
  Redistribution moves(program_);
  const int32_t label = program_.add_label("link");
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const DistributedTensor& tensor = lowering_.tensor(node.inputs[i]);
    const Layout& layout = sent[link.sent[i]] = lowering_.dense_layout(tensor);
    exchange.sent.push_back(
        channel(link.sent[i], tensor.dtype, layout, moves.gather(tensor, layout, label)));
  }
  moves.emit("link/gather");
  program_.add("link", std::move(exchange));
}

void ChipLowering::receive(const Layouts& sent) {
  const Node& node = graph_.nodes[next_node_++];
  const auto& link = std::get<prim::Link>(node.primitive);
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    const TensorType& type = graph_.type(node.outputs[i]);
    const Layout& layout = sent.at(link.received[i]);
    const auto addresses = allocate(program_, type.dtype, layout, lowering_.label(node.outputs[i]));
    lowering_.define(node.outputs[i], assemble(type, layout, addresses));
    std::get<LinkExchange>(program_.steps.back().action)
        .received.push_back(channel(link.received[i], type.dtype, layout, addresses));
  }
  if (rounds_alike_ && link.replica_distance > 0) {
    seed_replicas_alike(lowering_, find_random_seed(graph_).value());
  }
}

}  // namespace ipusim
