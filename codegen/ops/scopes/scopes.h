#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "codegen/layout/overwrite.h"
#include "codegen/lowering.h"
#include "codegen/ops/scopes/ports.h"

namespace ipusim {

/// Lowers control flow, and what happens at the edges of a scope: host transfers and assignments.
class ScopeLowering {
 public:
  explicit ScopeLowering(Lowering& lowering);

  void lower(const Node& node, const prim::LoopBegin& loop);
  void lower(const Node& node, const prim::LoopEnd& end);
  void lower(const Node& node, const prim::IfBegin& begin);
  void lower(const Node& node, const prim::Else& otherwise);
  void lower(const Node& node, const prim::IfEnd& end);
  void lower(const Node& node, const prim::Assign& assign);

  /// Ends the scope of the graph itself.
  void finish();

 private:
  struct Scope {
    const Node* begin = nullptr;
    size_t first_step = 0;
    int64_t entries = 1;  ///< in one run; 0 if that depends on data
    std::vector<const Node*> assignments;
    std::vector<DistributedTensor> results;  ///< of an `if`
  };

  void open(const Node& node, int64_t outer_entries, int64_t entries_each_time);
  /// Adds the innermost scope's host transfers, then makes its assignments and `writes`.
  void close(const Node* end, std::vector<Overwrite> writes);
  /// The steps that `emit` adds go before step `position`.
  void insert(size_t position, const std::function<void()>& emit);
  void add_branch(Branch::Kind kind, ValueId condition);
  std::vector<Overwrite> results_from(const Node& node);

  Lowering& lowering_;
  Program& program_;
  Ports ports_;
  std::vector<Scope> scopes_;
};

}  // namespace ipusim
