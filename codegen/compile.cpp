#include "codegen/compile.h"

#include <array>
#include <deque>

#include "codegen/chip_lowering.h"
#include "codegen/link/machine.h"
#include "graph/builder.h"
#include "graph/ipus/shard.h"
#include "graph/print.h"
#include "graph/random_seed.h"
#include "support/error.h"
#include "support/log.h"
#include "support/text.h"

namespace ipusim {
namespace {

/// Lowering a tensor takes time in proportion to its size once it is far beyond the chip's.
void refuse_hopeless_tensors(const Graph& graph, const Target& target) {
  constexpr int64_t kHopelessFactor = 16;
  constexpr int64_t kHugeBytes = int64_t{1} << 30;
  for (const Value& value : graph.values) {
    const int64_t per_tile = element_count(value.type.shape) / target.tiles;
    const int size = device_size_of(value.type.dtype);
    // Other values may be views or fused, and so never be stored whole.
    const bool is_stored = graph.nodes[value.node].is<prim::Input, prim::Convolution>();
    const bool is_huge = element_count(value.type.shape) > kHugeBytes / size;
    const int64_t factor = is_stored && is_huge ? 1 : kHopelessFactor;
    if (per_tile <= factor * target.tile_bytes / size) continue;
    const int32_t origin = graph.nodes[value.node].origin;
    const bool is_inner = value.name.empty() && origin != Origin::kNone;
    fail<OutOfMemoryError>(
        "the model does not fit: tile 0, like each of the {} tiles, needs {} bytes for '{}' {} "
        "alone, but {} are available\nhint: try more tiles or a smaller tensor",
        target.tiles, with_commas(std::min(per_tile, INT64_MAX / size) * size),
        is_inner ? graph.origins[origin].name : value.name, to_string(value.type),
        with_commas(target.tile_bytes));
  }
}

std::vector<std::string> names_of(const std::vector<Port>& ports) {
  std::vector<std::string> names;
  names.reserve(ports.size());
  for (const Port& port : ports) names.push_back(port.name);
  return names;
}

/// Every chip has generators to seed, wherever the model's random nodes are.
void declare_random_seed(std::vector<Graph>& graphs) {
  for (Graph& graph : graphs) {
    GraphBuilder builder(std::move(graph));
    builder.declare_random_seed();
    graph = builder.graph();
  }
}

Executable compile_with(const std::vector<Graph>& graphs, MachineProgram machine,
                        const CompileOptions& options, double thrift,
                        const CompileProgress& progress) {
  std::deque<ChipLowering> chips;
  double nodes = 0;
  double lowered = 0;
  for (const Graph& graph : graphs) {
    chips.emplace_back(graph, with_ipus(machine.target, 1), options, thrift);
    machine.chips.push_back(&chips.back().program());
    nodes += static_cast<double>(graph.nodes.size());
  }
  const auto on_node = [&] {
    if (progress) progress("planning", lowered++ / nodes);
  };
  for (bool at_link = true; at_link;) {
    ChipLowering::Layouts sent;
    for (ChipLowering& chip : chips) at_link = chip.run_to_link(sent, on_node);
    for (size_t chip = 0; at_link && chip < chips.size(); ++chip) chips[chip].receive(sent);
  }
  for (const Program* program : machine.chips) {
    if (!log_enabled(LogModule::Poputil, LogLevel::Trace)) break;
    log(LogModule::Poputil, LogLevel::Trace, "Tile program:\n" + to_string(*program));
  }
  Executable executable = link_machine(machine, [&](double done) {
    if (progress) progress("linking", done);
  });
  // All the batches of a step may be more than the host link carries.
  validate(executable);
  return executable;
}

}  // namespace

Executable compile(const Graph& graph, const Target& target, const CompileProgress& progress,
                   const CompileOptions& options) {
  configure_logging();
  if (log_enabled(LogModule::Poputil, LogLevel::Trace)) {
    log(LogModule::Poputil, LogLevel::Trace, "Graph:\n" + to_string(graph));
  }
  refuse_hopeless_tensors(graph, target);
  std::vector<Graph> graphs = shard(graph, target.ipus);
  if (options.stochastic_rounding || find_random_seed(graph)) declare_random_seed(graphs);
  const MachineProgram machine{target, {}, names_of(graph.inputs), names_of(graph.outputs)};
  // An op does not know what else will be live beside it, so smaller plans get a second chance.
  constexpr std::array kThrift{1.0, 0.5, 0.2};
  for (size_t attempt = 0;; ++attempt) {
    try {
      return compile_with(graphs, machine, options, kThrift.at(attempt), progress);
    } catch (const OutOfMemoryError&) {
      if (attempt + 1 == kThrift.size()) throw;
      log(LogModule::Poputil, LogLevel::Info,
          fmt::format("The program does not fit. Planning again with {:.0f}% of the memory for "
                      "temporaries.",
                      kThrift.at(attempt + 1) * 100));
    }
  }
}

}  // namespace ipusim
