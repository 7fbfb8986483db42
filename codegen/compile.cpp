#include "codegen/compile.h"

#include <algorithm>
#include <array>

#include "codegen/link/link.h"
#include "codegen/lowering.h"
#include "codegen/ops/conv/convolution.h"
#include "codegen/ops/elementwise/fusion.h"
#include "codegen/ops/ops.h"
#include "codegen/ops/random/seeding.h"
#include "codegen/ops/scopes/scopes.h"
#include "graph/builder.h"
#include "graph/random_seed.h"
#include "support/error.h"
#include "support/log.h"
#include "support/text.h"

namespace ipusim {
namespace {

/// Lowering a tensor takes time in proportion to its size once it is far beyond the chip's.
void refuse_hopeless_tensors(const Graph& graph, const Target& target) {
  constexpr int64_t kHopelessFactor = 16;
  for (const Value& value : graph.values) {
    const int64_t per_tile = element_count(value.type.shape) / target.tiles;
    const int size = device_size_of(value.type.dtype);
    if (per_tile <= kHopelessFactor * target.tile_bytes / size) continue;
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

void lower_graph(const Graph& graph, const CompileOptions& options, Program& program, double thrift,
                 const CompileProgress& progress) {
  for (const Origin& origin : graph.origins) program.ops.push_back({origin.name, origin.type});
  Lowering lowering(graph, program, thrift);
  ElementwiseLowering elementwise(lowering);
  ConvLowering convolutions(lowering);
  ScopeLowering scopes(lowering);
  if (const auto seed = find_random_seed(graph)) seed_generators(lowering, *seed);
  if (options.stochastic_rounding) enable_stochastic_rounding(program);

  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    const Node& node = graph.nodes[i];
    const auto is_empty = [&](ValueId value) {
      return element_count(graph.type(value).shape) == 0;
    };
    if (!node.is_control() && std::ranges::all_of(node.outputs, is_empty)) continue;
    if (progress)
      progress("planning", static_cast<double>(i) / static_cast<double>(graph.nodes.size()));
    program.work_on(node.origin);
    const auto lower_primitive = [&]<typename Kind>(const Kind& primitive) {
      if constexpr (std::is_same_v<Kind, prim::Elementwise>) {
        elementwise.lower(node);
      } else if constexpr (std::is_same_v<Kind, prim::Convolution>) {
        convolutions.lower(node, primitive);
      } else if constexpr (requires { scopes.lower(node, primitive); }) {
        scopes.lower(node, primitive);
      } else if constexpr (requires { lower(lowering, node, primitive); }) {
        lower(lowering, node, primitive);
      }
    };
    std::visit(lower_primitive, node.primitive);
  }

  program.work_on(StepLabel::kNoOp);
  scopes.finish();
}

Executable compile_with(const Graph& graph, const Target& target, const CompileOptions& options,
                        double thrift, const CompileProgress& progress) {
  Program program(target);
  lower_graph(graph, options, program, thrift, progress);
  if (log_enabled(LogModule::Poputil, LogLevel::Trace)) {
    log(LogModule::Poputil, LogLevel::Trace, "Tile program:\n" + to_string(program));
  }
  return link(program, [&](double done) {
    if (progress) progress("linking", done);
  });
}

}  // namespace

Executable compile(const Graph& graph, const Target& target, const CompileProgress& progress,
                   const CompileOptions& options) {
  if (options.stochastic_rounding && !find_random_seed(graph)) {
    GraphBuilder seeded(graph);
    seeded.declare_random_seed();
    return compile(seeded.graph(), target, progress, options);
  }
  configure_logging();
  refuse_hopeless_tensors(graph, target);
  // An op does not know what else will be live beside it, so smaller plans get a second chance.
  constexpr std::array kThrift{1.0, 0.5, 0.2};
  for (size_t attempt = 0;; ++attempt) {
    try {
      return compile_with(graph, target, options, kThrift.at(attempt), progress);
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
