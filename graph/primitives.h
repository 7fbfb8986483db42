// The few operations that every ONNX op is broken into.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "graph/conv_options.h"
#include "graph/elementwise_op.h"
#include "support/tensor.h"

namespace ipusim {
struct CustomOp;
}  // namespace ipusim

namespace ipusim::prim {

/// Streamed from the host each time that its scope, the graph or a loop's body, is entered.
struct Input {};

/// Stays on the tiles between runs. The host can read and write it, and Assign changes it. Its
/// views show what it holds when they are read.
struct State {
  std::shared_ptr<const HostTensor> initial;  ///< null for zeros
};

struct Constant {
  std::shared_ptr<const HostTensor> value;
};

/// All operands have the result's shape: broadcasting is a view.
struct Elementwise {
  ElementwiseOp op;
};

/// A user's codelet, applied element by element. All operands have the results' shape.
struct Custom {
  std::shared_ptr<const CustomOp> op;  ///< see graph/custom_op.h
};

enum class ReduceOp : uint8_t { Sum, Product, Max, Min };

/// Drops `axes`, which are ascending. f16 is accumulated in f32 and rounded once.
struct Reduce {
  ReduceOp op;
  std::vector<int> axes;
};

/// One convolution of x [batch, groups * in, field...] with w [groups * out, in, kernel...] and
/// maybe a bias [groups * out]. Each vector has one entry for each field axis; with no field
/// axes it is a matrix product.
struct ConvParams {
  int64_t groups = 1;
  std::vector<int64_t> strides;
  std::vector<int64_t> dilations;        ///< of the kernel
  std::vector<int64_t> input_dilations;  ///< applied before padding
  std::vector<int64_t> pad_lower;        ///< negative values cut the input
  std::vector<int64_t> pad_upper;
  bool has_bias = false;
  ConvOptions options;
};

/// Independent convolutions, planned together. Operands are x, w and the bias if there is one,
/// for each in turn. Each result is f32 or has its operands' type; a bias has the partials'.
struct Convolution {
  std::vector<ConvParams> convs;
  MultiConvOptions options;
};

/// Slides over the field of x [batch, channels, field...]. Each vector has an entry for each of the
/// one to three field axes. A window's taps are numbered in row-major order.
struct Window {
  std::vector<int64_t> kernel;
  std::vector<int64_t> strides;
  std::vector<int64_t> dilations;
  std::vector<int64_t> pad_lower;
  std::vector<int64_t> pad_upper;
};

enum class WindowOp : uint8_t {
  Sum,     ///< gives f32, and pads with zeros
  Max,     ///< is NaN if any element is, and pads with -infinity
  ArgMax,  ///< the first largest tap's number, in the operand's type; NaN counts as infinity
};

/// Of floats.
struct WindowReduce {
  WindowOp op;
  Window window;
};

/// The transpose of a sum: each element is added to all the taps of its window or, if there is a
/// second operand, to the one with that number. f16 is accumulated in f32 and rounded once.
struct WindowSpread {
  Window window;
};

/// Chooses along the last axis. The results are the values and their i32 indices; the last axis
/// has `k` entries, and one for a median.
struct Select {
  enum class Kind : uint8_t { Largest, Smallest, Median };
  Kind kind;
  int64_t k = 1;
  bool sorted = true;  ///< if not, the chosen elements come in input order
};

/// Whether an index may count from the end. One that is out of range is an error.
enum class NegativeIndices : uint8_t { Wrap, Refuse };

/// From data [outer, n, inner] and integer indices [outer, m]:
/// result[o, j, i] = data[o, indices[o, j], i].
struct Gather {
  NegativeIndices negative = NegativeIndices::Wrap;
};

/// Max and Min give NaN if either operand is.
enum class ScatterOp : uint8_t { Replace, Add, Mul, Max, Min };

/// From data and indices as for Gather, and updates [outer, m, inner]. The result is the data, with
/// updates[o, j, i] combined into [o, indices[o, j], i] for each j in order. Each step rounds.
struct Scatter {
  ScatterOp op = ScatterOp::Replace;
  NegativeIndices negative = NegativeIndices::Wrap;
};

/// The i32 vector 0, 1, 2, ...
struct Iota {};

/// f32 values from the tiles' generators, fresh each time that it runs: no two of these nodes are
/// the same. See graph/random_seed.h.
struct Random {
  enum class Distribution : uint8_t {
    Uniform,  ///< multiples of 2^-24 in [0, 1)
    Normal,   ///< mean 0 and variance 1, as a sum of twelve 5-bit numbers
  };
  Distribution distribution = Distribution::Uniform;
  std::optional<uint32_t> salt;  ///< stirred into the generators first
};

// Views: they compute nothing. What the result's shape says is not repeated here.

struct Reshape {};

/// Axis i of the result is axis permutation[i] of the operand.
struct Transpose {
  std::vector<int> permutation;
};

/// Element i of the result is element starts + i * steps of the operand. Steps may be negative.
struct Slice {
  std::vector<int64_t> starts;
  std::vector<int64_t> steps;
};

struct Concat {
  int axis;
};

/// Element i of the operand goes to lower + i * steps, and the rest is zero. Nothing is cut.
struct Pad {
  std::vector<int64_t> lower;
  std::vector<int64_t> steps;
};

/// Repeats axes of length 1. The rank stays.
struct Broadcast {};

/// Its operand, as a value with a gradient of its own. `simplify` removes it.
struct Identity {
  bool stops_gradient = false;
};

/// Its operand, as a value of this scope: an output is sent at the end of its value's scope.
struct Pin {};

// Control flow. Markers bracket the nodes of a scope, which may use any earlier value of the scopes
// around it. Values leave it only through the marker that ends it.

/// The operands are the first values of what the loop carries, and the results stand for them.
struct LoopBegin {
  /// At least 1. If there is none, the loop runs while the first carried value, a bool, is true.
  std::optional<int64_t> trips;
  bool pipelined = false;  ///< the stages of its body overlap, each on another trip
};
/// The operands are the next trip's carried values, and the results are the last ones.
struct LoopEnd {};

/// Its operand is one bool.
struct IfBegin {
  /// If it is known, in how many trips of the loop just around it the bool is true. Ports need it.
  int64_t times = 0;
};
/// The operands are the results if the bool is true.
struct Else {};
/// The operands are the results if it is false.
struct IfEnd {};

/// Gives its first operand, a State, the second's value. All of a scope's assignments happen
/// together at its end, after its outputs are sent.
struct Assign {};

// Several chips.

/// Each result is the operand of the replica whose number, XOR `distance`, is this one's.
struct ReplicaSwap {
  int distance = 1;
};

/// In a chip's own graph: all chips meet, and this one sends its operands and receives its results.
struct Link {
  std::vector<int> sent;  ///< a channel for each, which one other chip receives
  std::vector<int> received;
  int replica_distance = 0;  ///< as in ReplicaSwap
};

}  // namespace ipusim::prim

namespace ipusim {

using Primitive = std::variant<
    prim::Input, prim::State, prim::Constant, prim::Elementwise, prim::Reduce, prim::Convolution,
    prim::Select, prim::WindowReduce, prim::WindowSpread, prim::Gather, prim::Scatter, prim::Iota,
    prim::Random, prim::Reshape, prim::Transpose, prim::Slice, prim::Concat, prim::Pad,
    prim::Broadcast, prim::Identity, prim::Pin, prim::LoopBegin, prim::LoopEnd, prim::IfBegin,
    prim::Else, prim::IfEnd, prim::Assign, prim::ReplicaSwap, prim::Link, prim::Custom>;

}  // namespace ipusim
