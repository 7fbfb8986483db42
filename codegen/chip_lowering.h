#pragma once

#include <functional>
#include <map>

#include "codegen/compile.h"
#include "codegen/lowering.h"
#include "codegen/ops/conv/convolution.h"
#include "codegen/ops/elementwise/fusion.h"
#include "codegen/ops/scopes/scopes.h"

namespace ipusim {

/// Turns one chip's graph into its tile program. Chips go on in step from link to link, because a
/// value arrives laid out as its sender had it.
class ChipLowering {
 public:
  /// By channel.
  using Layouts = std::map<int, Layout>;

  ChipLowering(const Graph& graph, const Target& chip, const CompileOptions& options,
               double thrift);

  /// Lowers up to the next link and what that sends, and returns true; or else up to the end.
  /// `on_node` is called before each node.
  bool run_to_link(Layouts& sent, const std::function<void()>& on_node);
  /// Completes that link, once every chip has reached it.
  void receive(const Layouts& sent);

  const Program& program() const { return program_; }

 private:
  void lower_node(const Node& node);
  void send(const Node& node, const prim::Link& link, Layouts& sent);

  const Graph& graph_;
  Program program_;
  Lowering lowering_;
  ElementwiseLowering elementwise_;
  ConvLowering convolutions_;
  ScopeLowering scopes_;
  /// Replicas must round their sums and updates in the same way, or their weights drift apart.
  bool rounds_alike_;
  size_t next_node_ = 0;
  uint32_t links_ = 0;
};

}  // namespace ipusim
