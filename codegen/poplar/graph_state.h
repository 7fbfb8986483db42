// What a graph has been told. Nothing has an address until it is compiled.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "codegen/layout/piece.h"
#include "codegen/poplar/elements.h"
#include "codegen/poplar/field.h"
#include "codegen/poplar/tensor.h"

namespace ipusim::poplar {

struct UserVariable {
  std::string name;
  TensorType type;
  ElementRange elements;
  int32_t view = 0;  ///< that of all of it
  std::optional<HostTensor> initial;
  bool is_constant = false;
};

/// A variable, or a view of earlier ones.
struct View {
  using Operands = std::vector<const DistributedTensor*>;
  using Rule = std::function<DistributedTensor(const Operands&)>;

  TensorType type;
  std::vector<int32_t> operands;
  /// Applied at once to the numbers of elements, and when compiling, to their places on tiles.
  Rule rule;
  DistributedTensor numbers;
};

struct UserCodelet {
  ipusim::Codelet code;
  std::vector<Field> fields;  ///< in the order of the vertex state
};

struct UserVertex {
  int32_t codelet = 0;
  int32_t tile = 0;
  std::vector<uint32_t> arguments;  ///< for each field, a view or the bits of a scalar
};

struct UserComputeSet {
  std::string name;
  std::vector<UserVertex> vertices;
  Simultaneous accesses;  ///< by vertex
};

struct GraphState {
  /// The index of something that this graph made. `what` names it in the error if it did not.
  int32_t own(const Handle& handle, std::string_view what) const;

  /// Throws OutOfMemoryError, which starts with `what`, if the tensor is larger than the chip.
  void check_size(const TensorType& type, const std::string& what) const;

  const UserVariable& variable_of(int64_t element) const;
  /// "x[2,3]"
  std::string element_name(int64_t element) const;

  Access reading(const Tensor& tensor, const std::string& what) const;
  /// Refuses constants, and tensors that hold an element twice.
  Access writing(const Tensor& tensor, const std::string& what) const;

  Target target;
  std::vector<UserVariable> variables;
  std::set<std::string> variable_names;
  ElementMap constants;
  ElementMap tiles;
  std::deque<View> views;
  /// Views by their rule's name, its arguments and its operands, so that each is worked out once.
  std::map<std::tuple<std::string_view, std::vector<int64_t>, std::vector<int32_t>>, int32_t>
      known_views;
  std::vector<UserCodelet> codelets;
  std::vector<UserComputeSet> compute_sets;
};

}  // namespace ipusim::poplar
