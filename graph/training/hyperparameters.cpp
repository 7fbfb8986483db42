#include "graph/training/hyperparameters.h"

#include <algorithm>
#include <limits>

#include "graph/scalars.h"
#include "support/error.h"
#include "support/text.h"

namespace ipusim {
namespace {

struct Range {
  std::string_view text;
  bool (*holds)(double value);
};

constexpr double kLargest = std::numeric_limits<float>::max();
constexpr Range kNotNegative{"finite and at least 0",
                             [](double x) { return x >= 0 && x <= kLargest; }};
constexpr Range kPositive{"finite and above 0", [](double x) { return x > 0 && x <= kLargest; }};
constexpr Range kFraction{"at least 0 and below 1", [](double x) { return x >= 0 && x < 1; }};
constexpr Range kFlag{"0 or 1", [](double x) { return x == 0 || x == 1; }};

struct Definition {
  std::string key;
  double fallback = 0;
  Range range;
};

std::vector<Definition> definitions(Optimizer optimizer) {
  std::vector<Definition> all{{"learning_rate", 0.1, kNotNegative},
                              {"weight_decay", 0, kNotNegative},
                              {"loss_scaling", 1, kPositive},
                              {"max_grad_norm", 0, kNotNegative}};
  switch (family_of(optimizer)) {
    case OptimizerFamily::Sgd:
      all.insert(all.end(), {{"momentum", 0, kNotNegative},
                             {"dampening", 0, kNotNegative},
                             {"velocity_scaling", 1, kPositive},
                             {"nesterov", 0, kFlag}});
      return all;
    case OptimizerFamily::Adam:
      all.insert(all.end(), {{"beta1", 0.9, kFraction},
                             {"beta2", 0.999, kFraction},
                             {"max_weight_norm", 10, kNotNegative}});
      break;
    case OptimizerFamily::RmsProp:
      all.insert(all.end(), {{"alpha", 0.99, kFraction}, {"momentum", 0, kNotNegative}});
      break;
    case OptimizerFamily::Adagrad:
      all.insert(all.end(),
                 {{"lr_decay", 0, kNotNegative}, {"initial_accumulator_value", 0, kNotNegative}});
      break;
    case OptimizerFamily::Adadelta:
      all.push_back({"rho", 0.9, kFraction});
      break;
  }
  all.push_back({"eps", 1e-6, kNotNegative});
  return all;
}

void check(Optimizer optimizer, const std::string& key, double value) {
  const std::vector<Definition> known = definitions(optimizer);
  const auto definition = std::ranges::find(known, key, &Definition::key);
  if (definition == known.end()) {
    std::vector<std::string> keys(known.size());
    std::ranges::transform(known, keys.begin(), &Definition::key);
    fail("the optimizer has no hyper-parameter '{}'; it has {}", printable(key), quoted_list(keys));
  }
  if (!definition->range.holds(value)) {
    fail("the hyper-parameter '{}' is {}, and must be {}", key, value, definition->range.text);
  }
}

HyperparameterTerms overridden(GraphBuilder& builder, Optimizer optimizer,
                               HyperparameterTerms terms, const Hyperparameters& given,
                               const std::string& suffix) {
  for (const auto& [key, parameter] : given) {
    check(optimizer, key, parameter.value);
    terms.at(key) = parameter.value;
    if (parameter.constant) continue;
    const auto initial =
        std::make_shared<const HostTensor>(scalar_tensor(DType::F32, parameter.value));
    const std::string name = fmt::format("Hyper___{}{}", key, suffix);
    terms.at(key) = Term(builder, builder.state(name, initial->type, initial));
  }
  return terms;
}

}  // namespace

OptimizerFamily family_of(Optimizer optimizer) {
  switch (optimizer) {
    case Optimizer::Sgd:
    case Optimizer::TorchSgd:
      return OptimizerFamily::Sgd;
    case Optimizer::RmsProp:
    case Optimizer::CenteredRmsProp:
      return OptimizerFamily::RmsProp;
    case Optimizer::Adagrad:
      return OptimizerFamily::Adagrad;
    case Optimizer::Adadelta:
      return OptimizerFamily::Adadelta;
    default:
      return OptimizerFamily::Adam;
  }
}

HyperparameterTerms add_default_hyperparameters(GraphBuilder& builder,
                                                const TrainingOptions& options) {
  HyperparameterTerms terms;
  for (const Definition& each : definitions(options.optimizer)) {
    terms.emplace(each.key, each.fallback);
  }
  return overridden(builder, options.optimizer, std::move(terms), options.hyperparameters, "");
}

HyperparameterTerms add_group_hyperparameters(GraphBuilder& builder, Optimizer optimizer,
                                              const ParameterGroup& group,
                                              HyperparameterTerms defaults) {
  for (const char* key : {"loss_scaling", "max_grad_norm"}) {
    if (!group.hyperparameters.contains(key)) continue;
    fail("the group '{}' sets {}, but there is one for the whole model", printable(group.name),
         key);
  }
  return overridden(builder, optimizer, std::move(defaults), group.hyperparameters,
                    "___" + group.name);
}

}  // namespace ipusim
