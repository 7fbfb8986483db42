#pragma once

#include <algorithm>
#include <vector>

#include "sim/core/tile_observer.h"

namespace ipusim {

/// All the observers of one tile.
struct ObserverGroup final : TileObserver {
  void before_run(const TileState& tile, const Supervisor& supervisor) override {
    for (TileObserver* member : members) member->before_run(tile, supervisor);
  }
  bool wants_issues() override { return std::ranges::any_of(members, &TileObserver::wants_issues); }
  void before_issue(const IssueView& issue) override {
    for (TileObserver* member : members) member->before_issue(issue);
  }
  void after_issue(const IssueView& issue, int64_t cycles) override {
    for (TileObserver* member : members) member->after_issue(issue, cycles);
  }
  void after_receipt(const Receipt& receipt) override {
    for (TileObserver* member : members) member->after_receipt(receipt);
  }

  std::vector<TileObserver*> members;
};

}  // namespace ipusim
