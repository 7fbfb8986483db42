#pragma once

#include <map>
#include <string>

#include "graph/training/options.h"
#include "graph/training/term.h"

namespace ipusim {

/// Every hyper-parameter that the optimizer has, by its key: a number, or a state.
using HyperparameterTerms = std::map<std::string, Term>;

/// These add the states, and throw Error on an unknown key or a value out of range.
HyperparameterTerms add_default_hyperparameters(GraphBuilder& builder,
                                                const TrainingOptions& options);
HyperparameterTerms add_group_hyperparameters(GraphBuilder& builder, Optimizer optimizer,
                                              const ParameterGroup& group,
                                              HyperparameterTerms defaults);

/// Optimizers that share their hyper-parameters and their update rule.
enum class OptimizerFamily : uint8_t { Sgd, Adam, RmsProp, Adagrad, Adadelta };

OptimizerFamily family_of(Optimizer optimizer);

}  // namespace ipusim
