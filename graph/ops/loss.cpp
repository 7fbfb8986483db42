#include <algorithm>

#include "graph/ops/formula.h"
#include "graph/ops/operands.h"
#include "graph/ops/registry.h"
#include "graph/shapes.h"

namespace ipusim::onnx {
namespace {

enum class Reduction : uint8_t { None, Sum, Mean };

/// ONNX writes the names in lower case, and Graphcore with a capital.
Reduction read_reduction(OpCall& node) {
  const std::string name = node.text("reduction", "mean");
  return static_cast<Reduction>(
      position_among("reduction", name, {"none", "sum", "mean"}, /*any_case=*/true));
}

Expr sum_all(Expr x) { return sum(x, all_axes(x.builder->rank(x.id)), false); }

Expr reduced(Reduction reduction, Expr losses) {
  if (reduction == Reduction::None) return losses;
  const int64_t count = element_count(losses.shape());
  if (reduction == Reduction::Sum || count == 1) return sum_all(losses);
  if (!is_float(losses.dtype())) {
    const Expr mean = integer_mean(losses, all_axes(losses.builder->rank(losses.id)));
    return mean.with(mean.builder->reshape(mean.id, {}));
  }
  return sum_all(losses) / static_cast<double>(count);
}

/// The result is a value of its own, even if nothing is done to it.
std::vector<ValueId> identity_loss(OpCall& node, GraphBuilder& b) {
  const Expr x = number_input(node, b, 0);
  return {b.identity(reduced(read_reduction(node), x.widened()).to(x.dtype()).id)};
}

std::vector<ValueId> l1_loss(OpCall& node, GraphBuilder& b) {
  const Expr x = number_input(node, b, 0);
  const Expr losses = scaled(abs(x.widened()), node.real("lambda"));
  return {reduced(read_reduction(node), losses).to(x.dtype()).id};
}

/// The class of each sample, which input 1 gives.
class Labels {
 public:
  Labels(OpCall& node, Expr scores, int axis, const std::string& ignore_attribute)
      : classes_(scores.with(node.input(1))), axis_(axis) {
    const Shape samples = reduced_shape(scores.shape(), {axis}, false);
    if (is_float(classes_.dtype()) || classes_.dtype() == DType::Bool ||
        classes_.shape() != samples) {
      fail("the scores are {}, so the labels must be integers of shape {}, not {}",
           to_string(scores.shape()), to_string(samples),
           to_string(scores.builder->type(classes_.id)));
    }
    if (!node.has(ignore_attribute)) return;
    const int64_t ignored = node.integer(ignore_attribute);
    // Tiles hold no label beyond 32 bits.
    if (ignored < INT32_MIN || ignored > UINT32_MAX) return;
    is_ignored_ = classes_.to(DType::I32) == static_cast<int32_t>(ignored);
    classes_ = where(*is_ignored_, 0, classes_);
  }

  /// Each sample's score for its class.
  Expr pick(Expr scores) const {
    GraphBuilder& b = *scores.builder;
    const ValueId places = b.reshape(classes_.id, reduced_shape(scores.shape(), {axis_}, true));
    const ValueId picked = b.take_along_axis(scores.id, axis_, places, kFromZero);
    return scores.with(b.reshape(picked, classes_.shape()));
  }

  /// Each sample's entry in a table of the classes.
  Expr look_up(Expr table) const {
    return table.with(table.builder->index_select(table.id, 0, classes_.id, kFromZero));
  }

  bool may_ignore() const { return is_ignored_.has_value(); }
  Expr zero_if_ignored(Expr x) const { return is_ignored_ ? where(*is_ignored_, 0, x) : x; }

 private:
  static constexpr prim::Gather kFromZero{prim::NegativeIndices::Refuse};

  Expr classes_;
  int axis_;
  std::optional<Expr> is_ignored_;
};

Expr clamped_log_likelihood(const Labels& labels, Expr probabilities) {
  const double least = probabilities.dtype() == DType::F16 ? 0x1p-14 : 1e-7;
  const Expr value = log(max(labels.pick(probabilities).widened(), least));
  // Straight to a softmax's input, the gradient neither overflows nor stops at the clamp.
  const std::optional<Expr> exact = log_of_softmax(probabilities);
  return exact ? with_gradient_of(value, labels.pick(*exact)) : value;
}

std::vector<ValueId> nll_loss(OpCall& node, GraphBuilder& b) {
  const Expr x = float_input(node, b, 0);
  const Labels labels(node, x, normalize_axis(-1, b.rank(x.id)), "ignoreIndex");
  const Expr likelihood = node.flag("inputIsLogProbability", false)
                              ? labels.pick(x).widened()
                              : clamped_log_likelihood(labels, x);
  const Expr losses = labels.zero_if_ignored(-likelihood);
  const Reduction reduction = read_reduction(node);
  if (reduction != Reduction::Mean || !labels.may_ignore()) {
    return {reduced(reduction, losses).to(x.dtype()).id};
  }
  const Expr count = sum_all(labels.zero_if_ignored(losses.number(1)));
  return {(sum_all(losses) / max(count, 1)).to(x.dtype()).id};
}

Expr class_scores(OpCall& node, GraphBuilder& b) {
  const Expr x = float_input(node, b, 0);
  if (b.rank(x.id) < 2) {
    fail("the scores must be [samples, classes, ...], not {}", to_string(x.shape()));
  }
  return x;
}

/// ONNX's loss, in the type of `scores`. A mean divides by the weights that took part.
ValueId weighted_loss(OpCall& node, Expr scores, Expr log_probabilities) {
  const Labels labels(node, scores, 1, "ignore_index");
  Expr losses = -labels.pick(log_probabilities).widened();
  Expr weights = losses.number(1);
  const std::optional<ValueId> given = node.optional_input(2);
  if (given) {
    const Expr table = typed_like(scores, *given);
    if (table.shape() != Shape{scores.shape()[1]}) {
      fail("there are {} classes, but the weights are {}", scores.shape()[1],
           to_string(table.shape()));
    }
    weights = labels.look_up(table).widened();
    losses = losses * weights;
  }
  losses = labels.zero_if_ignored(losses);
  const Reduction reduction = read_reduction(node);
  const bool is_uneven = reduction == Reduction::Mean && (given || labels.may_ignore());
  const Expr loss = is_uneven ? sum_all(losses) / sum_all(labels.zero_if_ignored(weights))
                              : reduced(reduction, losses);
  return loss.to(scores.dtype()).id;
}

std::vector<ValueId> negative_log_likelihood(OpCall& node, GraphBuilder& b) {
  const Expr x = class_scores(node, b);
  return {weighted_loss(node, x, x)};
}

std::vector<ValueId> cross_entropy(OpCall& node, GraphBuilder& b) {
  const Expr x = class_scores(node, b);
  const Expr log_probabilities = log_softmax(x.widened(), {1});
  return {weighted_loss(node, x, log_probabilities), log_probabilities.to(x.dtype()).id};
}

constexpr std::string_view kLabelled =
    "Floats. A label that is no class is an error, unless ignored.";

}  // namespace

std::vector<OpDefinition> loss_ops() {
  return {
      {&kOnnx, "NegativeLogLikelihoodLoss", negative_log_likelihood, {}, kLabelled},
      {&kOnnx, "SoftmaxCrossEntropyLoss", cross_entropy, {}, kLabelled},
      {&kGraphcore,
       "IdentityLoss",
       identity_loss,
       {},
       "Floats and integers. A mean of integers truncates."},
      {&kGraphcore, "L1", l1_loss, {}, "Floats and integers. Integers need a whole lambda."},
      {&kGraphcore, "Nll", nll_loss, {}, kLabelled},
  };
}

}  // namespace ipusim::onnx
