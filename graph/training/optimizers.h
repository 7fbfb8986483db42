#pragma once

#include <optional>
#include <string>
#include <vector>

#include "graph/training/hyperparameters.h"

namespace ipusim {

struct TrainedWeight {
  std::string name;
  ValueId state = 0;
  ValueId gradient = 0;  ///< still multiplied by the loss scaling, and summed over micro-batches
};

/// Weights that share their hyper-parameters.
struct WeightGroup {
  HyperparameterTerms hyperparameters;
  std::vector<TrainedWeight> weights;
};

/// Adds the optimizer's states, and the assignments of one update to them and to the weights.
void add_update(GraphBuilder& builder, const TrainingOptions& options,
                const std::vector<WeightGroup>& groups);

}  // namespace ipusim
