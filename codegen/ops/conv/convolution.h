#pragma once

#include <map>
#include <vector>

#include "codegen/lowering.h"
#include "codegen/ops/conv/planner.h"

namespace ipusim {

/// Lowers the convolutions of one graph. Layers that repeat are planned once.
class ConvLowering {
 public:
  explicit ConvLowering(Lowering& lowering);

  void lower(const Node& node, const prim::Convolution& convolution);

 private:
  /// For the convolutions of one node.
  struct Plans {
    std::vector<ConvPlan> each;
    bool side_by_side = false;
  };

  Plans plan(const Node& node, const std::vector<ConvRequest>& requests,
             const MultiConvOptions& options);
  Plans plan_afresh(const std::vector<ConvRequest>& requests, const MultiConvOptions& options);
  const ConvPlan& plan_alone(const ConvRequest& request);

  Lowering& lowering_;
  std::vector<bool> layout_matters_;  ///< by value
  std::map<std::vector<int64_t>, ConvPlan> plans_;
  std::map<std::vector<int64_t>, Plans> first_runs_;  ///< by origin and loops
};

}  // namespace ipusim
