#include "python/binding/import_options.h"

#include <set>
#include <utility>

#include "sim/host_tensors.h"

namespace ipusim::python {
namespace {

template <typename T>
void read_field(nb::handle object, const char* name, T& field, std::string_view wanted) {
  field = read<T>(object.attr(name), name, wanted);
}

void read_field(nb::handle object, const char* name, bool& field) {
  read_field(object, name, field, "True or False");
}

void read_field(nb::handle object, const char* name, int64_t& field) {
  read_field(object, name, field, "an integer");
}

void read_field(nb::handle object, const char* name, std::string& field) {
  read_field(object, name, field, "a string");
}

void read_field(nb::handle object, const char* name, std::vector<std::string>& field) {
  const nb::object names = object.attr(name);
  constexpr std::string_view kWanted = "a list of names";
  if (nb::isinstance<nb::str>(names) || !nb::hasattr(names, "__iter__")) {
    refuse(names, name, kWanted);
  }
  field = read<std::vector<std::string>>(nb::list(names), name, kWanted);
}

void read_field(nb::handle object, const char* name, std::set<std::string>& field) {
  std::vector<std::string> names;
  read_field(object, name, names);
  field.insert(names.begin(), names.end());
}

std::map<std::string, nb::object> read_dict(nb::handle object, const char* name) {
  return read<std::map<std::string, nb::object>>(object.attr(name), name, "a dict by name");
}

bool is_a(nb::handle value, const char* dataclass) {
  return nb::isinstance(value, nb::module_::import_("ipusim").attr(dataclass));
}

void require(nb::handle value, std::string_view what, const char* dataclass) {
  if (!is_a(value, dataclass)) refuse(value, what, fmt::format("an ipusim.{}", dataclass));
}

Hyperparameters read_hyperparameters(nb::handle owner) {
  Hyperparameters hyperparameters;
  for (const auto& [name, given] : read_dict(owner, "hyperparameters")) {
    Hyperparameter& parameter = hyperparameters[name];
    if (is_a(given, "Hyperparameter")) {
      parameter.value = read<double>(given.attr("value"), name, "a number");
      read_field(given, "constant", parameter.constant);
    } else {
      parameter = {read<double>(given, name, "a number or an ipusim.Hyperparameter"), true};
    }
  }
  return hyperparameters;
}

ParameterGroup read_group(nb::handle given) {
  require(given, "each of groups", "ParameterGroup");
  ParameterGroup group{.hyperparameters = read_hyperparameters(given)};
  read_field(given, "name", group.name);
  read_field(given, "weights", group.weights);
  return group;
}

TrainingOptions read_training(nb::handle given) {
  require(given, "training", "Training");
  TrainingOptions training;
  read_field(given, "loss", training.loss);
  read_field(given, "frozen", training.frozen);
  training.optimizer = read_choice<Optimizer>(given.attr("optimizer"), "optimizer",
                                              {{"sgd", Optimizer::Sgd},
                                               {"torch_sgd", Optimizer::TorchSgd},
                                               {"adam", Optimizer::Adam},
                                               {"adam_no_bias", Optimizer::AdamNoBias},
                                               {"adamax", Optimizer::AdaMax},
                                               {"lamb", Optimizer::Lamb},
                                               {"lamb_no_bias", Optimizer::LambNoBias},
                                               {"rmsprop", Optimizer::RmsProp},
                                               {"centered_rmsprop", Optimizer::CenteredRmsProp},
                                               {"adagrad", Optimizer::Adagrad},
                                               {"adadelta", Optimizer::Adadelta}});
  read_field(given, "decoupled_weight_decay", training.decoupled_weight_decay);
  training.hyperparameters = read_hyperparameters(given);
  for (const auto& group :
       read<std::vector<nb::object>>(given.attr("groups"), "groups", "a list")) {
    training.groups.push_back(read_group(group));
  }
  read_field(given, "accumulation_factor", training.accumulation_factor);
  read_field(given, "mean_accumulation", training.mean_accumulation);
  training.recomputation = read_choice<Recomputation>(given.attr("recomputation"), "recomputation",
                                                      {{"marked", Recomputation::Marked},
                                                       {"norms", Recomputation::Norms},
                                                       {"balanced", Recomputation::Balanced},
                                                       {"stages", Recomputation::Stages},
                                                       {"all", Recomputation::All}});
  return training;
}

AnchorReturn read_return(nb::handle given) {
  require(given, "each of returns", "AnchorReturn");
  using enum AnchorReturn::Kind;
  AnchorReturn anchor{read_choice<AnchorReturn::Kind>(
      given.attr("kind"), "kind",
      {{"all", All}, {"final", Final}, {"sum", Sum}, {"every_n", EveryN}})};
  read_field(given, "period", anchor.period);
  return anchor;
}

StepOptions read_step(nb::handle given) {
  require(given, "step", "Step");
  StepOptions step;
  read_field(given, "batches_per_step", step.batches_per_step);
  for (const auto& [name, anchor] : read_dict(given, "returns")) {
    step.returns[name] = read_return(anchor);
  }
  read_field(given, "constant_weights", step.constant_weights);
  read_field(given, "states", step.states);
  read_field(given, "updates", step.updates, "a dict from names to names");
  if (!given.attr("training").is_none()) step.training = read_training(given.attr("training"));
  read_field(given, "pipelining", step.pipelining);
  read_field(given, "replicas", step.replicas, "an integer");
  return step;
}

/// Python's numbers are 64-bit, so constants convert as a device's inputs do.
void convert_constants(std::map<std::string, HostTensor>& constants, const onnx::Model& model) {
  std::vector<onnx::InputInfo> inputs = model.inputs();
  for (const onnx::InputInfo& input : model.optional_inputs()) inputs.push_back(input);
  for (const onnx::InputInfo& input : inputs) {
    const auto given = constants.find(input.name);
    if (given == constants.end() || !same_kind(given->second.type.dtype, input.dtype)) continue;
    given->second =
        convert(std::move(given->second), input.dtype, fmt::format("constant '{}'", input.name));
  }
}

}  // namespace

onnx::ImportOptions read_import_options(nb::handle options, const onnx::Model& model) {
  onnx::ImportOptions result;
  read_field(options, "dims", result.dims, "a dict from names to integers");
  read_field(options, "input_shapes", result.input_shapes, "a dict from names to shapes");
  result.constants = read_tensors(options.attr("constants"));
  if (!result.constants.empty()) convert_constants(result.constants, model);
  read_field(options, "options", result.conv_options, "a dict of text");
  read_field(options, "anchors", result.anchors);
  read_field(options, "anchors_only", result.anchors_only);
  std::optional<std::string> precision;
  read_field(options, "precision", precision, "'fp16' or None");
  if (precision) result.precision = precision_named(*precision);
  for (const auto& [type, path] : read_dict(options, "codelets")) {
    result.codelets[type] = read_path(nb::cast<nb::bytes>(path));
  }
  result.step = read_step(options.attr("step"));
  return result;
}

}  // namespace ipusim::python
