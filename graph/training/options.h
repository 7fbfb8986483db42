// What one run of a model does: how many batches, what it returns, and what it learns.
// docs/training.md has the formulas.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace ipusim {

/// With a value's name after it, the anchor for d loss / d value in each micro-batch. It has the
/// value's type, and is multiplied by `loss_scaling`.
inline constexpr std::string_view kGradientPrefix = "Gradient___";
/// With a weight's name, the anchor for the f32 sum of its gradients so far in the batch.
inline constexpr std::string_view kAccumulatorPrefix = "Accum___";

/// Which micro-batches an output or anchor is returned for. With B = batches_per_step and
/// A = accumulation_factor, the host's tensors have these shapes:
///
///                    if B * A > 1                   if B * A == 1
///   inputs, All      [B * A, shape...]              shape
///   EveryN           [B / period * A, shape...]     shape
///   Final, Sum       shape                          shape
struct AnchorReturn {
  enum class Kind : uint8_t { All, Final, Sum, EveryN };
  Kind kind = Kind::All;
  int64_t period = 1;  ///< EveryN returns batches period - 1, 2 * period - 1, ...
};

enum class Optimizer : uint8_t {
  Sgd,       ///< PopART's: the velocity starts at zero
  TorchSgd,  ///< torch.optim's: it starts as the first gradient, undamped
  Adam,
  AdamNoBias,
  AdaMax,
  Lamb,
  LambNoBias,
  RmsProp,
  CenteredRmsProp,
  Adagrad,
  Adadelta,
};

/// Which forward values are dropped and computed again in the backward pass, besides those that
/// the model marks.
enum class Recomputation : uint8_t {
  Marked,
  Norms,     ///< normalizations, and an elementwise op that follows one
  Balanced,  ///< those between checkpoints that the compiler spaces evenly
  Stages,    ///< those of every IPU or pipeline stage but the last
  All,
};

/// Unless it is constant, it is an f32 scalar state that the host may write between runs.
struct Hyperparameter {
  double value = 0;
  bool constant = false;  ///< compiled in: a momentum or decay of 0 then costs nothing
};

/// docs/training.md lists each optimizer's names. One that is not given is constant, at its
/// default.
using Hyperparameters = std::map<std::string, Hyperparameter>;

/// Weights that override some hyper-parameters. A weight is in at most one group.
struct ParameterGroup {
  std::string name;
  std::vector<std::string> weights;
  Hyperparameters hyperparameters;
};

/// The graph gets these states besides the initializers, all f32:
///   Hyper___<key>            a hyper-parameter that is not constant
///   Hyper___<key>___<group>  the same, of a group
///   Accl___<weight>          SGD's velocity, unless the momentum is a constant 0
///   Accl1___<weight>, Accl2___<weight>   Adam's moments, and the like; Accl3___ too
///   AcclScale___<weight>     the velocity_scaling of the last update, if it is not constant, for
///                            the group whose first weight this is
///   Accum___<weight>         the sum of its gradients, if accumulation_factor > 1
///   Step___                  the updates so far (i32), if the optimizer needs them
struct TrainingOptions {
  std::string loss;  ///< a value with one element
  /// Every floating-point initializer that the loss has a gradient for is trained, but for these
  /// and those in `StepOptions::updates`.
  std::set<std::string> frozen;
  Optimizer optimizer = Optimizer::Sgd;
  /// For the Adams and Lambs: decay as AdamW does, rather than add to the gradient as SGD does.
  bool decoupled_weight_decay = true;
  Hyperparameters hyperparameters;
  std::vector<ParameterGroup> groups;
  /// Micro-batches for each update, and whether their gradients are averaged or summed.
  int64_t accumulation_factor = 1;
  bool mean_accumulation = false;
  Recomputation recomputation = Recomputation::Marked;
};

struct StepOptions {
  /// Trips of a loop on the device. In training, each ends with an update.
  int64_t batches_per_step = 1;
  /// By the name of an output or anchor. The default is All. A state is seen as it was before the
  /// micro-batch.
  std::map<std::string, AnchorReturn> returns;
  /// If false, the floating-point initializers are states under their own names, as they always
  /// are in training. Those that fix a shape stay constants.
  bool constant_weights = true;
  /// More initializers, of any type, to make states.
  std::set<std::string> states;
  /// After each micro-batch, the initializer (the key), a state, takes the named value.
  std::map<std::string, std::string> updates;
  std::optional<TrainingOptions> training;
  /// The stages of the model work on successive micro-batches at once: those of one update in
  /// training, and otherwise those of the step.
  bool pipelining = false;
  /// Copies of the model on chips of their own; a power of two. If there are several, each input
  /// and output has an axis for them, after that of its batches. Gradients are combined as
  /// micro-batches' are. The host writes a state to all replicas, and reads the first one's.
  int replicas = 1;
};

}  // namespace ipusim
