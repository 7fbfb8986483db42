// All arithmetic here is in f32, whatever the weights' type.
#include "graph/training/optimizers.h"

#include <cmath>
#include <functional>

#include "graph/shapes.h"

namespace ipusim {
namespace {

using Op = ElementwiseOp;

/// Keeps a norm of 0 from dividing, as in PyTorch's clip_grad_norm_.
constexpr double kNormGuard = 1e-6;

Term root(const Term& x) { return apply(Op::Sqrt, {x}); }

/// What to subtract from the weight `w`, given its true gradient `g`. The scalars that a rule
/// captures are computed once for its whole group.
using UpdateRule = std::function<Term(const TrainedWeight& weight, const Term& w, const Term& g)>;

class UpdateBuilder {
 public:
  UpdateBuilder(GraphBuilder& builder, const TrainingOptions& options)
      : builder_(builder), options_(options) {}

  /// What turns the sums of scaled gradients into the gradients that the rules take.
  Term gradient_factor(const std::vector<WeightGroup>& groups) {
    builder_.begin_origin({"optimizer", "Update"});
    const HyperparameterTerms& hyper = groups.front().hyperparameters;
    const auto averaged = options_.mean_accumulation ? options_.accumulation_factor : 1;
    const Term unscale = 1 / (hyper.at("loss_scaling") * static_cast<double>(averaged));
    const Term limit = hyper.at("max_grad_norm");
    if (limit.is(0)) return unscale;
    Term squares = 0;
    for (const WeightGroup& group : groups) {
      for (const TrainedWeight& weight : group.weights) {
        const Term g = Term(builder_, weight.gradient).cast(DType::F32) * unscale;
        squares = squares + sum_of_squares(weight, g);
      }
    }
    if (squares.number()) return unscale;
    const Term clipped = apply(Op::Min, {limit / (root(squares) + kNormGuard), 1});
    return unscale * (limit.number() ? clipped : where(equal(limit, 0), 1, clipped));
  }

  void add(const WeightGroup& group, const Term& factor) {
    builder_.begin_origin({"optimizer", "Update"});
    const UpdateRule rule = rule_for(group);
    for (const TrainedWeight& weight : group.weights) {
      builder_.begin_origin({weight.name + "/update", "Update"});
      const Term w = Term(builder_, weight.state).cast(DType::F32);
      const Term g = Term(builder_, weight.gradient).cast(DType::F32) * factor;
      assign(weight.state, w - rule(weight, w, g));
    }
  }

 private:
  UpdateRule rule_for(const WeightGroup& group) {
    const HyperparameterTerms& hyper = group.hyperparameters;
    switch (family_of(options_.optimizer)) {
      case OptimizerFamily::Sgd:
        return sgd(hyper, group.weights.front().name);
      case OptimizerFamily::RmsProp:
        return rms_prop(hyper);
      case OptimizerFamily::Adagrad:
        return adagrad(hyper);
      case OptimizerFamily::Adadelta:
        return adadelta(hyper);
      case OptimizerFamily::Adam:
        break;
    }
    return adam(hyper);
  }

  UpdateRule sgd(const HyperparameterTerms& hyper, const std::string& first_weight) {
    const Term momentum = hyper.at("momentum");
    const Term scaling = hyper.at("velocity_scaling");
    const Term nesterov = hyper.at("nesterov");
    const Term rate = hyper.at("learning_rate");
    const Term decay = hyper.at("weight_decay");
    Term dampening = hyper.at("dampening");
    if (options_.optimizer == Optimizer::TorchSgd && !dampening.is(0)) {
      dampening = where(equal(momentum * (step() - 1), 0), 0, dampening);
    }
    const Term kept = momentum * rescaling(scaling, first_weight);
    const Term added = (1 - dampening) * scaling;
    const Term of_gradient = rate * nesterov;
    const Term of_velocity = rate * (nesterov * momentum + (1 - nesterov)) / scaling;
    return [=, this](const TrainedWeight& weight, const Term& w, const Term& gradient) {
      const Term g = gradient + decay * w;
      Term velocity = added * g;
      if (!momentum.is(0)) {
        velocity = advance("Accl___", weight, [&](const Term& v) { return kept * v + velocity; });
      }
      return of_gradient * g + of_velocity * velocity;
    };
  }

  /// What brings velocities to a new scale, if the host has changed it since they were stored.
  Term rescaling(const Term& scaling, const std::string& first_weight) {
    if (scaling.number()) return 1;
    const ValueId state = builder_.state("AcclScale___" + first_weight, {DType::F32, {}});
    assign(state, scaling);
    const Term before(builder_, state);
    return where(equal(before, 0), 1, scaling / before);
  }

  UpdateRule adam(const HyperparameterTerms& hyper) {
    const Optimizer mode = options_.optimizer;
    const bool is_max = mode == Optimizer::AdaMax;
    const bool is_lamb = mode == Optimizer::Lamb || mode == Optimizer::LambNoBias;
    const bool corrects = mode != Optimizer::AdamNoBias && mode != Optimizer::LambNoBias;
    const Term beta1 = hyper.at("beta1");
    const Term beta2 = hyper.at("beta2");
    const Term rest1 = 1 - beta1;
    const Term rest2 = 1 - beta2;
    const Term correction1 = corrects ? bias_correction(beta1) : 1;
    const Term correction2 = corrects && !is_max ? bias_correction(beta2) : 1;
    const Term coupled_decay = options_.decoupled_weight_decay ? 0 : hyper.at("weight_decay");
    const Term decoupled_decay = options_.decoupled_weight_decay ? hyper.at("weight_decay") : 0;
    return [=, this](const TrainedWeight& weight, const Term& w, const Term& gradient) {
      const Term g = gradient + coupled_decay * w;
      const Term m =
          advance("Accl1___", weight, [&](const Term& old) { return beta1 * old + rest1 * g; });
      const Term v = advance("Accl2___", weight, [&](const Term& old) {
        if (is_max) return apply(Op::Max, {beta2 * old, apply(Op::Abs, {g})});
        return beta2 * old + rest2 * (g * g);
      });
      const Term size = is_max ? v : root(v * correction2);
      const Term x = m * correction1 / (size + hyper.at("eps")) + decoupled_decay * w;
      const Term trust = is_lamb ? trust_ratio(weight, w, x, hyper.at("max_weight_norm")) : 1;
      return hyper.at("learning_rate") * trust * x;
    };
  }

  UpdateRule rms_prop(const HyperparameterTerms& hyper) {
    const Term alpha = hyper.at("alpha");
    const Term rest = 1 - alpha;
    const Term momentum = hyper.at("momentum");
    return [=, this](const TrainedWeight& weight, const Term& w, const Term& gradient) {
      const Term g = gradient + hyper.at("weight_decay") * w;
      Term variance = advance("Accl1___", weight,
                              [&](const Term& old) { return alpha * old + rest * (g * g); });
      if (options_.optimizer == Optimizer::CenteredRmsProp) {
        const Term mean =
            advance("Accl2___", weight, [&](const Term& old) { return alpha * old + rest * g; });
        variance = variance - mean * mean;
      }
      Term x = g / (root(variance) + hyper.at("eps"));
      if (!momentum.is(0)) {
        x = advance("Accl3___", weight, [&](const Term& old) { return momentum * old + x; });
      }
      return hyper.at("learning_rate") * x;
    };
  }

  UpdateRule adagrad(const HyperparameterTerms& hyper) {
    const Term decay = hyper.at("lr_decay");
    const Term rate = hyper.at("learning_rate") / (decay.is(0) ? 1 : 1 + decay * (step() - 1));
    return [=, this](const TrainedWeight& weight, const Term& w, const Term& gradient) {
      const Term g = gradient + hyper.at("weight_decay") * w;
      const Term sum = advance("Accl1___", weight, [&](const Term& old) { return old + g * g; });
      return rate * g / (root(sum + hyper.at("initial_accumulator_value")) + hyper.at("eps"));
    };
  }

  UpdateRule adadelta(const HyperparameterTerms& hyper) {
    const Term rho = hyper.at("rho");
    const Term rest = 1 - rho;
    const Term eps = hyper.at("eps");
    return [=, this](const TrainedWeight& weight, const Term& w, const Term& gradient) {
      const Term g = gradient + hyper.at("weight_decay") * w;
      const Term v =
          advance("Accl1___", weight, [&](const Term& old) { return rho * old + rest * (g * g); });
      Term x = 0;
      advance("Accl2___", weight, [&](const Term& old) {
        x = root(old + eps) / root(v + eps) * g;
        return rho * old + rest * (x * x);
      });
      return hyper.at("learning_rate") * x;
    };
  }

  /// A scalar, from a term of the weight's shape.
  Term sum_of_squares(const TrainedWeight& weight, const Term& x) {
    const Shape shape = builder_.shape(weight.state);
    const ValueId squares = (x * x).as(builder_, {DType::F32, shape});
    const std::vector<int> axes = all_axes(builder_.rank(squares));
    return {builder_, builder_.reduce(prim::ReduceOp::Sum, squares, axes, /*keep_axes=*/false)};
  }

  /// 1 / (1 - beta^step), in a form that stays accurate for a beta near 1.
  Term bias_correction(const Term& beta) {
    const std::optional<double> known = beta.number();
    const Term log = known ? std::log(*known) : apply(Op::Log, {beta});
    return 0.5 - 0.5 / apply(Op::Tanh, {0.5 * log * step()});
  }

  Term trust_ratio(const TrainedWeight& weight, const Term& w, const Term& x, const Term& limit) {
    const Term of_weight = apply(Op::Min, {root(sum_of_squares(weight, w)), limit});
    const Term of_update = root(sum_of_squares(weight, x));
    return where(equal(apply(Op::Min, {of_weight, of_update}), 0), 1, of_weight / of_update);
  }

  /// Adds a state of the weight's shape, which starts at zero, and returns its next value.
  Term advance(const std::string& prefix, const TrainedWeight& weight,
               const std::function<Term(const Term& old)>& next) {
    const ValueId state =
        builder_.state(prefix + weight.name, {DType::F32, builder_.shape(weight.state)});
    const Term value = next({builder_, state});
    assign(state, value);
    return value;
  }

  /// The number of this update, from 1.
  Term step() {
    if (!step_) {
      const ValueId state = builder_.state("Step___", {DType::I32, {}});
      const Term next = Term(builder_, state) + 1;
      assign(state, next);
      step_ = next.cast(DType::F32);
    }
    return *step_;
  }

  void assign(ValueId state, const Term& value) {
    builder_.assign(state, value.as(builder_, builder_.type(state)));
  }

  GraphBuilder& builder_;
  const TrainingOptions& options_;
  std::optional<Term> step_;
};

}  // namespace

void add_update(GraphBuilder& builder, const TrainingOptions& options,
                const std::vector<WeightGroup>& groups) {
  UpdateBuilder update(builder, options);
  const Term factor = update.gradient_factor(groups);
  for (const WeightGroup& group : groups) {
    if (!group.weights.empty()) update.add(group, factor);
  }
}

}  // namespace ipusim
