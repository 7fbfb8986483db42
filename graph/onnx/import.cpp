#include "graph/onnx/import.h"

#include <functional>
#include <set>
#include <utility>

#include "graph/builder.h"
#include "graph/onnx/import_budget.h"
#include "graph/onnx/input_types.h"
#include "graph/onnx/shape_inputs.h"
#include "graph/onnx/supported_ops.h"
#include "graph/ops/custom.h"
#include "graph/passes/simplify.h"
#include "graph/proto/proto.h"
#include "graph/training/recompute.h"
#include "graph/training/step.h"
#include "graph/training/training.h"
#include "support/error.h"
#include "support/text.h"

namespace ipusim::onnx {
namespace {

/// Turns each of a model's nodes into primitives, and keeps track of the names.
class Importer {
 public:
  Importer(const Model& model, const ImportOptions& options)
      : model_(model.proto()), options_(options), step_(options.step) {
    check_codelets(model_.graph, options.codelets);
    check_step_options(step_);
    for (const auto& [name, value] : options.conv_options) {
      set_conv_option(conv_options_, name, value);
    }
    if (step_.training) conv_options_.pass = ConvPass::TrainingForward;
    add_inputs(inputs_in_use(model, options), options);
    add_states();
    for (const NodeProto& node : model_.graph.nodes) add_node(node);
    for (const auto& [state, source] : step_.updates) add_state_update(state, source);
    // Anchored initializers join the graph before the update begins.
    for (const std::string& name : options.anchors) find(name);
    if (!options.anchors_only) {
      for (const ValueInfoProto& output : model_.graph.outputs) find(output.name);
    }
    if (step_.training) train(*step_.training);
  }

  Graph graph() {
    std::set<std::string> added;
    for (const ValueInfoProto& output : model_.graph.outputs) {
      if (options_.anchors_only || !added.insert(output.name).second) continue;
      std::optional<DType> dtype;
      if (output.element_type != 0) dtype = declared_dtype(output, "output");
      builder_.output(output.name, value(output.name, "output"), dtype);
    }
    for (const std::string& name : options_.anchors) {
      if (added.insert(name).second) builder_.output(name, anchor(name));
    }
    if (added.empty() && !step_.training && step_.updates.empty()) fail("the model has no outputs");
    Graph step = build_step(builder_.graph(), first_update_node_, step_);
    if (step_.training) step = recompute(step, step_.training->recomputation, recompute_marks_);
    return step;
  }

  std::map<std::string, TensorType> types() const {
    std::map<std::string, TensorType> types;
    for (const auto& [name, tensor] : model_.graph.initializers) {
      if (tensor.value) types[name] = tensor.value->type;
    }
    for (const auto& [name, value] : values_) types[name] = builder_.type(value);
    return types;
  }

 private:
  ValueId bind(const std::string& name, ValueId value) {
    builder_.name(value, name);
    return values_[name] = value;
  }

  std::shared_ptr<const HostTensor> initial_value(const std::string& name) const {
    return model_.graph.initializers.at(name).usable_value(
        fmt::format("the initializer '{}'", name));
  }

  /// An initializer that is not a state becomes a constant when it is first read.
  std::optional<ValueId> find(const std::string& name) {
    if (const auto known = values_.find(name); known != values_.end()) return known->second;
    if (!model_.graph.initializers.contains(name)) return {};
    builder_.set_origin(Origin::kNone);
    return bind(name, builder_.constant(initial_value(name)));
  }

  ValueId value(const std::string& name, std::string_view role = "operand") {
    if (const std::optional<ValueId> found = find(name)) return *found;
    fail("the {} '{}' is not among the model's values", role, printable(name));
  }

  ValueId anchor(const std::string& name) {
    if (const std::optional<ValueId> found = find(name)) return *found;
    const bool needs_training = name.starts_with(kGradientPrefix) && !step_.training;
    fail("Anchor tensor `{0}' not in Ir Tensors. The model has no value '{0}'.{1}", printable(name),
         needs_training ? " Only training has gradients." : "");
  }

  void require_initializer(const std::string& name, std::string_view role) const {
    if (!model_.graph.initializers.contains(name)) {
      fail("the {} '{}' is not among the model's initializers", role, printable(name));
    }
  }

  void add_states() {
    const std::set<std::string> fix_shapes = values_that_fix_shapes(model_.graph);
    std::set<std::string> names = step_.states;
    for (const auto& [name, source] : step_.updates) names.insert(name);
    if (step_.training || !step_.constant_weights) {
      for (const auto& [name, tensor] : model_.graph.initializers) {
        const bool is_weight = tensor.value && is_float(tensor.value->type.dtype);
        if (is_weight && !fix_shapes.contains(name) && !values_.contains(name)) names.insert(name);
      }
    }
    for (const std::string& name : names) {
      require_initializer(name, "state");
      if (values_.contains(name)) fail("'{}' cannot be both an input and a state", printable(name));
      if (fix_shapes.contains(name)) {
        fail("the initializer '{}' fixes a shape, so it cannot be a state", printable(name));
      }
      const std::shared_ptr<const HostTensor> initial = initial_value(name);
      states_[name] = bind(name, builder_.state(name, initial->type, initial));
    }
  }

  void add_state_update(const std::string& name, const std::string& source) {
    const ValueId next = value(source, "update");
    const ValueId state = states_.at(name);
    if (builder_.type(next) != builder_.type(state)) {
      fail("the initializer '{}' is {}, so it cannot take the value of '{}', which is {}",
           printable(name), to_string(builder_.type(state)), printable(source),
           to_string(builder_.type(next)));
    }
    builder_.begin_origin({name + "/update", "Update"});
    builder_.assign(state, next);
  }

  void train(const TrainingOptions& training) {
    for (const std::string& name : training.frozen) require_initializer(name, "frozen weight");
    for (const ParameterGroup& group : training.groups) {
      for (const std::string& name : group.weights) require_initializer(name, "weight");
    }
    NamedValues weights = states_;
    std::erase_if(weights, [&](const auto& state) {
      return !is_float(builder_.dtype(state.second)) || training.frozen.contains(state.first) ||
             step_.updates.contains(state.first);
    });
    NamedValues anchored;
    for (const std::string& name : options_.anchors) {
      if (!name.starts_with(kGradientPrefix) || values_.contains(name)) continue;
      const std::string of = name.substr(kGradientPrefix.size());
      const std::optional<ValueId> found = find(of);
      if (found && builder_.dtype(*found) != DType::Bool) anchored[of] = *found;
    }
    const Training added = add_training(builder_, training, step_.replicas,
                                        value(training.loss, "loss"), weights, anchored);
    values_.insert(added.anchors.begin(), added.anchors.end());
    first_update_node_ = added.first_update_node;
  }

  void add_inputs(const std::vector<InputInfo>& inputs, const ImportOptions& options) {
    const std::vector<TensorType> types = resolve_input_types(inputs, options);
    for (size_t i = 0; i < inputs.size(); ++i) {
      const std::string& name = inputs[i].name;
      if (options.constants.contains(name)) {
        bind(name, builder_.constant(options.constants.at(name)));
      } else if (inputs[i].fixes_shape) {
        fail(
            "the value of the input '{}' fixes a shape, so it must be known when compiling: run "
            "the model with that input, or make it an initializer",
            name);
      } else {
        bind(name, builder_.input(name, types[i]));
      }
    }
  }

  void add_node(const NodeProto& node) {
    // Initializers that only a subgraph reads still belong to this scope.
    for (const std::string& name : node.names_read()) value(name);
    std::vector<std::optional<ValueId>> inputs;
    inputs.reserve(node.inputs.size());
    for (const std::string& name : node.inputs) {
      inputs.push_back(name.empty() ? std::nullopt : std::optional(value(name)));
    }
    builder_.begin_origin({node.name, node.op_type});
    const size_t first_primitive = builder_.graph().nodes.size();
    try {
      OpCall call(node, std::move(inputs), conv_options_, step_.training.has_value(), builder_,
                  std::bind_front(&Importer::add_subgraph, this));
      read_recompute_mark(call);
      const std::vector<ValueId> results = call.import(op_of(node));
      for (size_t i = 0; i < node.outputs.size(); ++i) {
        if (node.outputs[i].empty()) continue;
        // An op may return its operand, but each name has a gradient of its own.
        bind(node.outputs[i], step_.training ? builder_.identity(results[i]) : results[i]);
      }
      budget_.charge(node, std::span(builder_.graph().nodes).subspan(first_primitive));
    } catch (const Error& error) {
      fail("{}: {}", describe(node), error.what());
    }
  }

  void read_recompute_mark(OpCall& call) {
    const std::string output = "__recompute_output_in_backward_pass";
    const std::string checkpoint = "__recomputation_checkpoint";
    if (!step_.training) {
      call.ignore(output);
      call.ignore(checkpoint);
      return;
    }
    const int64_t type = call.integer(output, 0);  // PopART's RecomputeType
    if (type < 0 || type > 2) fail("the attribute '{}' must be 0, 1 or 2, not {}", output, type);
    if (call.flag(checkpoint, false)) {
      recompute_marks_[builder_.origin()] = RecomputeMark::Checkpoint;
    } else if (type != 0) {
      recompute_marks_[builder_.origin()] =
          type == 1 ? RecomputeMark::Keep : RecomputeMark::Recompute;
    }
  }

  std::vector<ValueId> add_subgraph(const GraphProto& graph,
                                    const std::vector<ValueId>& arguments) {
    if (arguments.size() != graph.inputs.size()) {
      fail("its subgraph has {} inputs, but it is given {}", graph.inputs.size(), arguments.size());
    }
    const int32_t origin = builder_.origin();
    NamedValues outer = std::exchange(values_, {});
    std::vector<ValueId> results;
    try {
      for (const std::string& name : graph.captures) values_[name] = outer.at(name);
      for (const auto& [name, tensor] : graph.initializers) {
        bind(name,
             builder_.constant(tensor.usable_value(fmt::format("the initializer '{}'", name))));
      }
      for (size_t i = 0; i < arguments.size(); ++i) bind(graph.inputs[i].name, arguments[i]);
      for (const NodeProto& node : graph.nodes) add_node(node);
      for (const ValueInfoProto& output : graph.outputs) results.push_back(values_.at(output.name));
    } catch (const Error&) {
      values_ = std::move(outer);  // for the description of the node around it
      throw;
    }
    values_ = std::move(outer);
    builder_.set_origin(origin);
    return results;
  }

  /// "node 'sum' (Add of 'a' f32[2], 'b' f32[3])"
  std::string describe(const NodeProto& node) const {
    std::string operands;
    for (const std::string& name : node.inputs) {
      if (name.empty()) continue;
      operands += fmt::format("{} '{}' {}", operands.empty() ? " of" : ",", name,
                              to_string(builder_.type(values_.at(name))));
    }
    return printable(fmt::format("node '{}' ({}{})", node.name, node.op_type, operands));
  }

  const ModelProto& model_;
  const ImportOptions& options_;
  const StepOptions& step_;
  ConvOptions conv_options_;
  GraphBuilder builder_;
  ImportBudget budget_;
  NamedValues values_;
  NamedValues states_;  // the initializers among them
  RecomputeMarks recompute_marks_;
  std::optional<size_t> first_update_node_;
};

}  // namespace

Graph import_model(const Model& model, const ImportOptions& options) {
  const bool half = options.precision != Precision::AsDeclared;
  if (half && options.step.training) {
    fail("the precision fp16 is for inference: train an f16 model instead");
  }
  Graph graph = simplify(with_codelets(Importer(model, options).graph(), options.codelets));
  if (half) graph = use_half_precision(graph);
  graph.replicas = options.step.replicas;
  return graph;
}

std::map<std::string, TensorType> infer_types(const Model& model, const ImportOptions& options) {
  return Importer(model, options).types();
}

}  // namespace ipusim::onnx
