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
  const ConvPlan& plan_alone(const ConvRequest& request);

  Lowering& lowering_;
  std::vector<bool> layout_matters_;  ///< by value
  std::map<std::vector<int64_t>, ConvPlan> plans_;
};

}  // namespace ipusim
