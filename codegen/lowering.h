// What the ops share while a graph becomes a tile program.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "codegen/layout/piece.h"
#include "codegen/program/program.h"
#include "graph/graph.h"

namespace ipusim {

class Lowering {
 public:
  /// `thrift`, at most 1, scales the memory that ops allow themselves for temporaries.
  Lowering(const Graph& graph, Program& program, double thrift);

  const Graph& graph() const { return graph_; }
  Program& program() { return program_; }
  const Program& program() const { return program_; }
  const Target& target() const { return program_.target; }

  /// The bytes of temporaries that an op may plan for on a tile, given its share of the memory.
  int64_t temporary_bytes(double proportion = 0.6) const;

  /// Inputs, constants, states and what loops carry get their place from the first op that uses
  /// them. This says whether `value` is still free: one of those, or a reshape or transpose of one.
  bool is_free(ValueId value) const;

  /// Puts a free value into the variables of `tensor`, which hold nothing else. They are filled
  /// before the op runs, which must only read them. Each element is stored once.
  void place(ValueId value, const DistributedTensor& tensor);
  /// The same with a new variable for each block.
  void place(ValueId value, const Layout& layout);

  /// Where a value lies. A free one is spread evenly first.
  const DistributedTensor& tensor(ValueId value);

  /// Records the result of an op.
  void define(ValueId value, DistributedTensor tensor);

  /// For the variables that hold `value`.
  int32_t label(ValueId value);

  /// `count` tiles for new data: those with the least persistent data, in turn.
  std::vector<int32_t> emptiest_tiles(int64_t count) const;
  int64_t persistent_bytes(int32_t tile) const { return persistent_bytes_[tile]; }

  /// Each chunk, dense, on one of the emptiest tiles.
  Layout spread(const std::vector<Piece>& chunks) const;
  /// Shares that suit a tensor whose use is not known, on the emptiest tiles.
  Layout default_layout(const Shape& shape) const;
  /// For a copy of `tensor`: as it lies, if each element lies somewhere.
  Layout dense_layout(const DistributedTensor& tensor) const;

 private:
  DistributedTensor apply_view(const Node& node) const;
  void make_persistent(const HostTensor* contents, const DistributedTensor& tensor);

  const Graph& graph_;
  Program& program_;
  double thrift_;
  std::vector<std::optional<DistributedTensor>> tensors_;
  std::vector<int64_t> persistent_bytes_;
};

}  // namespace ipusim
