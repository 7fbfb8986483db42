// An op is one function that builds primitives, and one row in its family's table.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "graph/builder.h"

namespace ipusim::onnx {

struct GraphProto;
struct NodeProto;
class OpCall;

struct Domain {
  std::string_view name;
  int64_t oldest_opset = 0;
  int64_t newest_opset = 0;
};

inline constexpr Domain kOnnx{"", 6, 29};
inline constexpr Domain kGraphcore{"ai.graphcore", 1, 1};

struct OpDefinition {
  const Domain* domain = nullptr;
  std::string_view type;
  std::vector<ValueId> (*import)(OpCall& node, GraphBuilder& builder) = nullptr;
  std::vector<int> shape_operands;  ///< the inputs that it reads with `constant_ints`
  std::string_view limits;          ///< its types and limits, in a few words, for the manual
  std::vector<int> type_operands;   ///< the inputs whose elements it never reads
  /// Null if `shape_operands` holds for every node.
  bool (*has_shape_operands)(const NodeProto& node) = nullptr;
};

/// Builds a subgraph's nodes on the given inputs, and returns its outputs.
using SubgraphImporter = std::function<std::vector<ValueId>(const GraphProto& graph,
                                                            const std::vector<ValueId>& inputs)>;

/// One of the user's nodes, as an op's function sees it. Whatever input or attribute the function
/// does not ask for is refused afterwards, so nothing is ever ignored by accident.
class OpCall {
 public:
  OpCall(const NodeProto& node, std::vector<std::optional<ValueId>> inputs,
         const ConvOptions& conv_options, bool is_training, GraphBuilder& builder,
         SubgraphImporter import_subgraph);

  /// One result for each of the node's outputs, at least.
  std::vector<ValueId> import(const OpDefinition& op);

  const NodeProto& proto() const { return node_; }
  int64_t opset() const { return opset_; }
  /// The options for the whole model.
  const ConvOptions& conv_options() const { return conv_options_; }
  /// Whether the model is compiled for training.
  bool is_training() const { return is_training_; }

  int input_count() const { return static_cast<int>(inputs_.size()); }
  int output_count() const;

  ValueId input(int index);
  std::optional<ValueId> optional_input(int index);
  /// The elements of an integer input that fixes a shape.
  std::vector<int64_t> constant_ints(int index);
  std::vector<float> constant_reals(int index);
  /// A list that is the attribute `name` before opset `input_since`, and input `index` from then
  /// on. If it is absent, it is empty.
  std::vector<int64_t> list(const std::string& name, int index, int64_t input_since);
  std::vector<int64_t> required_list(const std::string& name, int index, int64_t input_since);

  // Attributes. One with no fallback is required.
  bool has(const std::string& name) const;
  int64_t integer(const std::string& name, std::optional<int64_t> fallback = {});
  bool flag(const std::string& name, bool fallback);
  float real(const std::string& name, std::optional<float> fallback = {});
  std::string text(const std::string& name, const std::optional<std::string>& fallback = {});
  std::shared_ptr<const HostTensor> tensor(const std::string& name);
  const GraphProto& subgraph(const std::string& name);
  // A list that is absent is empty.
  std::vector<int64_t> ints(const std::string& name);
  std::vector<float> reals(const std::string& name);
  std::vector<std::string> texts(const std::string& name);

  std::vector<ValueId> import_subgraph(const GraphProto& graph,
                                       const std::vector<ValueId>& inputs) {
    return import_subgraph_(graph, inputs);
  }

  /// Accepts an attribute that can change neither results nor cycles.
  void ignore(const std::string& name);

 private:
  template <typename Kind>
  const Kind* find(const std::string& name, std::string_view kind);
  HostTensor constant_list(int index, DType dtype);
  void accept_common_hints();
  void refuse_unread() const;

  const NodeProto& node_;
  int64_t opset_;
  std::vector<std::optional<ValueId>> inputs_;
  const ConvOptions& conv_options_;
  bool is_training_;
  GraphBuilder& builder_;
  SubgraphImporter import_subgraph_;
  std::set<int> read_inputs_;
  std::set<std::string> read_attributes_;
};

}  // namespace ipusim::onnx
