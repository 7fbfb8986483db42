// The few operations that every ONNX op is broken into.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "graph/conv_options.h"
#include "graph/elementwise_op.h"
#include "support/tensor.h"

namespace ipusim::prim {

/// Streamed from the host in each run.
struct Input {};

struct Constant {
  std::shared_ptr<const HostTensor> value;
};

/// All operands have the result's shape: broadcasting is a view.
struct Elementwise {
  ElementwiseOp op;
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

/// Chooses along the last axis. The results are the values and their i32 indices; the last axis
/// has `k` entries, and one for a median.
struct Select {
  enum class Kind : uint8_t { Largest, Smallest, Median };
  Kind kind;
  int64_t k = 1;
  bool sorted = true;  ///< if not, the chosen elements come in input order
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

}  // namespace ipusim::prim

namespace ipusim {

using Primitive = std::variant<prim::Input, prim::Constant, prim::Elementwise, prim::Reduce,
                               prim::Convolution, prim::Select, prim::Reshape, prim::Transpose,
                               prim::Slice, prim::Concat, prim::Pad, prim::Broadcast>;

}  // namespace ipusim
