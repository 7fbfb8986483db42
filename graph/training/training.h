#pragma once

#include <map>
#include <string>

#include "graph/builder.h"
#include "graph/training/options.h"

namespace ipusim {

using NamedValues = std::map<std::string, ValueId>;

struct Training {
  /// The gradients that were asked for, the accumulators and the states, under their anchors'
  /// names.
  NamedValues anchors;
  /// The nodes from this one on are the update, which runs once for each batch.
  size_t first_update_node = 0;
};

/// Adds the backward pass and the update to a forward pass. `weights` are the states that may be
/// trained, and `anchored` the values whose gradients the host wants.
Training add_training(GraphBuilder& builder, const TrainingOptions& options, int replicas,
                      ValueId loss, const NamedValues& weights, const NamedValues& anchored);

}  // namespace ipusim
