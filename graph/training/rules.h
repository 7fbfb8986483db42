// A gradient rule takes the gradients of one node's results, and gives its operands theirs.
#pragma once

#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "graph/builder.h"
#include "graph/training/term.h"

namespace ipusim {

/// One node of the forward pass, as its rule sees it.
class Backward {
 public:
  Backward(GraphBuilder& builder, Node node, const std::vector<bool>& varies,
           std::map<ValueId, ValueId>& gradients)
      : builder_(builder), node_(std::move(node)), varies_(varies), gradients_(gradients) {}

  GraphBuilder& builder() const { return builder_; }
  const Node& node() const { return node_; }

  ValueId operand(int index = 0) const { return node_.inputs[index]; }
  ValueId result(int index = 0) const { return node_.outputs[index]; }
  Term term(ValueId value) const { return {builder_, value}; }

  /// Whether the loss depends on a result. It does on one at least.
  bool has_gradient(int result) const { return gradients_.contains(this->result(result)); }
  ValueId gradient(int result = 0) const { return gradients_.at(this->result(result)); }

  /// Whether an operand's gradient is needed. What is given to any other is dropped.
  bool wants(int operand) const { return varies_[this->operand(operand)]; }
  void give(int operand, ValueId gradient) { give(operand, term(gradient)); }
  void give(int operand, const Term& gradient);

  /// The nodes that follow are named after the user's node, with this suffix.
  void label(std::string_view suffix);

 private:
  GraphBuilder& builder_;
  Node node_;  // a copy, since the graph grows
  const std::vector<bool>& varies_;
  std::map<ValueId, ValueId>& gradients_;
};

/// Applies the rule of the node's primitive. Throws Error if there is none.
void apply_gradient_rule(Backward& node);

// The rules that have files of their own.
void gradient_rule(const prim::Elementwise& elementwise, Backward& node);
void gradient_rule(const prim::Convolution& convolution, Backward& node);

}  // namespace ipusim
