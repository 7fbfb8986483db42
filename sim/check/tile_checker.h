#pragma once

#include <array>
#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "sim/check/races.h"
#include "sim/check/taint.h"
#include "sim/tile_guide.h"

namespace ipusim::check {

/// A suspicion that is confirmed.
struct Report {
  Suspicion what;
  std::string consequence;  ///< why the value matters, if the report had to wait for that
};

class TileChecker;

/// What the checkers of a machine's tiles share.
struct Machine {
  using Parcels = std::array<TaintedMemory::Parcel, 2>;

  std::deque<TileChecker>* tiles = nullptr;
  std::mutex mutex;
  /// Sent over a link, by the number of the barrier and of the copy. Chips run at their own pace.
  std::map<std::pair<int64_t, size_t>, Parcels> in_flight;
};

class TileChecker final : public TileObserver {
 public:
  TileChecker(const Executable& executable, int tile, Machine& machine);

  /// `stream` is null for a variable.
  void add_host_block(const HostMapping& mapping, const Stream* stream, const HostBlock& block);

  void trust_variable(const std::string& name);

  const TileGuide& guide() const { return guide_; }
  std::vector<Report> take_reports();

  void before_run(const TileState& tile, const Supervisor& supervisor) override;
  void before_issue(const IssueView& issue) override;
  void after_issue(const IssueView& issue, int64_t cycles) override;
  void after_receipt(const Receipt& receipt) override;

 private:
  struct HostPart {
    const HostMapping* mapping = nullptr;
    const Stream* stream = nullptr;
    const HostBlock* block = nullptr;
  };

  Taint& unwritten() { return taints_[0]; }
  Taint& spoilt() { return taints_[1]; }

  Suspicion suspect(CheckKind kind, const IssueView& issue, const MemoryAccess& access = {}) const;
  void report(const Suspicion& what, std::string consequence = {});
  bool speculates(const IssueView& issue) const;

  void follow_supervisor(const IssueView& issue);
  void check_decision(Taint& taint, const IssueView& issue, const MemoryAccesses& accesses);
  void check_access(const IssueView& issue, const MemoryAccess& access);
  void check_race(const IssueView& issue, const MemoryAccess& access);
  void check_ownership(const IssueView& issue, const MemoryAccess& store);
  void check_floats(const IssueView& issue);

  void meet_barrier(const IssueView& issue, Zone zone);
  void trust(const HostPart& part);
  void check_handed_over(const IssueView& issue, const HostPart& part);
  Machine::Parcels pack(uint32_t address, uint32_t words);
  void unpack(const Machine::Parcels& parcels, uint32_t address);
  void send_over_links(const LinkTransfer& transfer);
  void receive_over_links(const LinkTransfer& transfer);

  const Executable& executable_;
  Machine& machine_;
  TileGuide guide_;
  const TileState* tile_ = nullptr;
  std::array<Taint, 2> taints_;  ///< what was never written or was raced for; NaNs and overflows
  Races races_;
  std::vector<HostPart> host_parts_;
  /// The supervisor's addresses at which a variable's life begins or ends.
  std::multimap<uint32_t, const TileVariable*> turnovers_;

  const TileVertex* vertex_ = nullptr;        ///< the one that the supervisor is launching
  std::vector<const TileVertex*> vertex_of_;  ///< each worker
  std::vector<bool> is_running_;
  const LinkTransfer* arriving_ = nullptr;
  int64_t link_barriers_ = 0;

  std::map<std::pair<CheckKind, uint32_t>, Report> reports_;  ///< the first at each instruction
};

}  // namespace ipusim::check
