#include "graph/training/training.h"

#include "graph/training/autodiff.h"
#include "graph/training/optimizers.h"
#include "graph/training/term.h"
#include "support/error.h"
#include "support/text.h"

namespace ipusim {
namespace {

class Trainer {
 public:
  Trainer(GraphBuilder& builder, const TrainingOptions& options)
      : builder_(builder), options_(options) {
    builder_.set_origin(Origin::kNone);
    const HyperparameterTerms defaults = add_default_hyperparameters(builder, options);
    groups_.push_back({defaults, {}});
    for (const ParameterGroup& group : options.groups) {
      for (const std::string& weight : group.weights) {
        if (!group_of_.emplace(weight, groups_.size()).second) {
          fail("the weight '{}' is in more than one parameter group", printable(weight));
        }
      }
      groups_.push_back(
          {add_group_hyperparameters(builder, options.optimizer, group, defaults), {}});
    }
  }

  Training train(int replicas, ValueId loss, const NamedValues& weights,
                 const NamedValues& anchored) {
    std::vector<ValueId> wanted;
    for (const NamedValues* values : {&weights, &anchored}) {
      for (const auto& [name, value] : *values) wanted.push_back(value);
    }
    const auto gradients = differentiate(builder_, loss, seed(loss), wanted);
    for (const auto& [name, value] : anchored) {
      const auto gradient = gradients.find(value);
      result_.anchors[std::string(kGradientPrefix) + name] =
          gradient == gradients.end() ? builder_.full_like(value, 0) : gradient->second;
    }
    for (const auto& [name, state] : weights) {
      if (!gradients.contains(state)) continue;
      const size_t group = group_of_.contains(name) ? group_of_.at(name) : 0;
      groups_[group].weights.push_back({name, state, accumulate(name, gradients.at(state))});
    }

    result_.first_update_node = builder_.graph().nodes.size();
    if (replicas > 1) all_reduce(replicas);
    add_update(builder_, options_, groups_);
    builder_.begin_origin({"optimizer", "Update"});
    for (const ValueId sum : accumulators_) builder_.assign(sum, builder_.full_like(sum, 0));
    name_states();
    return result_;
  }

 private:
  ValueId seed(ValueId loss) {
    const TensorType type = builder_.type(loss);
    if (element_count(type.shape) != 1) {
      fail("Loss tensor, '{}', must be a scalar tensor", printable(options_.loss));
    }
    const Term scaling = groups_.front().hyperparameters.at("loss_scaling");
    if (type.dtype == DType::Bool) fail("the loss '{}' is a bool", printable(options_.loss));
    builder_.begin_origin({options_.loss + "/grad", "LossScaling"});
    return builder_.cast(scaling.as(builder_, {DType::F32, type.shape}), type.dtype);
  }

  /// Returns what the update reads as the weight's gradient.
  ValueId accumulate(const std::string& weight, ValueId gradient) {
    builder_.name(gradient, std::string(kGradientPrefix) + weight);
    builder_.begin_origin({weight + "/accumulate", "Accumulate"});
    const std::string name = std::string(kAccumulatorPrefix) + weight;
    if (options_.accumulation_factor == 1) {
      result_.anchors[name] = builder_.cast(gradient, DType::F32);
      return gradient;
    }
    const ValueId sum = builder_.state(name, {DType::F32, builder_.shape(gradient)});
    result_.anchors[name] = builder_.add(builder_.cast(gradient, DType::F32), sum);
    builder_.assign(sum, result_.anchors[name]);
    accumulators_.push_back(sum);
    return sum;
  }

  /// Partners swap and add, at twice the distance each time. Addition commutes, so all replicas
  /// get the same bits.
  void all_reduce(int replicas) {
    builder_.begin_origin({"all_reduce", "AllReduce"});
    std::vector<ValueId*> gradients;
    for (WeightGroup& group : groups_) {
      for (auto& weight : group.weights) gradients.push_back(&weight.gradient);
    }
    for (int distance = 1; distance < replicas && !gradients.empty(); distance *= 2) {
      std::vector<ValueId> own;
      std::vector<TensorType> types;
      for (const ValueId* gradient : gradients) {
        own.push_back(*gradient);
        types.push_back(builder_.type(*gradient));
      }
      const std::vector<ValueId> others =
          builder_.add_node(prim::ReplicaSwap{distance}, own, types);
      for (size_t i = 0; i < own.size(); ++i) {
        const Term sum = Term(builder_, own[i]) + Term(builder_, others[i]);
        *gradients[i] = (options_.mean_accumulation ? sum * 0.5 : sum).as(builder_, types[i]);
      }
    }
  }

  void name_states() {
    std::set<std::string> names;
    for (const Port& state : builder_.graph().states) {
      if (!names.insert(state.name).second) {
        fail("two states would be called '{}': rename the initializer or the parameter group",
             printable(state.name));
      }
      result_.anchors.try_emplace(state.name, state.value);
    }
  }

  GraphBuilder& builder_;
  const TrainingOptions& options_;
  std::vector<WeightGroup> groups_;  // the first has the defaults
  std::map<std::string, size_t> group_of_;
  std::vector<ValueId> accumulators_;
  Training result_;
};

}  // namespace

Training add_training(GraphBuilder& builder, const TrainingOptions& options, int replicas,
                      ValueId loss, const NamedValues& weights, const NamedValues& anchored) {
  return Trainer(builder, options).train(replicas, loss, weights, anchored);
}

}  // namespace ipusim
