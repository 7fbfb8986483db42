#pragma once

#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "support/tensor.h"

namespace ipusim::poplar {

struct GraphState;

/// Refers to something that a Graph made, and keeps that graph's contents alive.
struct Handle {
  std::shared_ptr<GraphState> graph;
  int32_t index = 0;
};

/// Elements of a graph's variables, in some arrangement. Views share their elements with what they
/// are views of, and cost nothing. Negative axes count from the end. Misuse throws Error.
class Tensor {
 public:
  explicit Tensor(Handle handle) : handle_(std::move(handle)) {}

  const TensorType& type() const;
  DType dtype() const { return type().dtype; }
  const Shape& shape() const { return type().shape; }
  int rank() const { return static_cast<int>(shape().size()); }
  int64_t size() const { return element_count(shape()); }

  /// From `begin` up to `end`, which is left out.
  Tensor slice(int64_t begin, int64_t end, int axis = 0) const;
  /// `count` entries, `step` apart. The step may be negative.
  Tensor strided(int64_t first, int64_t count, int64_t step, int axis = 0) const;
  /// Drops the axis.
  Tensor at(int64_t index, int axis = 0) const;
  Tensor operator[](int64_t index) const { return at(index); }

  /// One size may be -1, for what the others leave.
  Tensor reshape(Shape shape) const;
  Tensor flatten() const { return reshape({size()}); }
  /// Axis i of the result is axis permutation[i] of this.
  Tensor transpose(const std::vector<int>& permutation) const;
  /// By NumPy's rules. The result can be read, but not written.
  Tensor broadcast(const Shape& shape) const;

  const Handle& handle() const { return handle_; }

 private:
  Handle handle_;
};

Tensor concat(const std::vector<Tensor>& parts, int axis = 0);

}  // namespace ipusim::poplar
