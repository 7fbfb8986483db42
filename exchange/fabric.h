#pragma once

#include <cstddef>
#include <map>
#include <vector>

#include "exchange/exchange_log.h"
#include "exchange/reception.h"
#include "exchange/systemc.h"
#include "exchange/topology.h"
#include "isa/target.h"

namespace ipusim {

/// A tile's connection to the fabric.
class FabricClient : public virtual sc_core::sc_interface {
 public:
  static constexpr uint32_t kTakesNoPart = 0;
  static constexpr uint32_t kUnrepeatable = 1;

  /// At Target::memory_base. It never moves.
  virtual std::byte* memory() = 0;

  /// One of the two above, or else a number that always stands for the same side, with its cycles
  /// counted from the barrier.
  virtual uint32_t exchange_key() const = 0;

  // These are called on any thread.
  virtual ExchangeSide exchange_side() = 0;
  virtual void fail_to_receive(ReceiveFault fault) = 0;
};

/// The wires and multiplexers between the tiles of a chip.
class Fabric : public sc_core::sc_module {
 public:
  sc_core::sc_port<FabricClient, 0> tiles{"tiles"};  ///< bind them in order

  /// `target` must outlive it.
  Fabric(const sc_core::sc_module_name& name, const Target& target, int threads);

  const Topology& topology() const { return topology_; }

  /// Carries every word that the tiles have sent to those that were listening when it arrived.
  /// The barrier opened in `start`.
  void deliver(int64_t start);

  /// What the last `deliver` carried to a tile.
  std::span<const WordCopy> received(size_t tile) const { return last_->copies[tile]; }

  /// Asks the host's cache for what the tile has just received, which it is about to use.
  void prefetch_received(size_t tile) const;

  /// From now on, notes what it delivers in `details`, as that chip's; null for nowhere.
  void log_to(RunDetails* details, int chip);

 private:
  /// Who heard what in an exchange. With the same keys again, the same words will move.
  struct Outcome {
    std::vector<std::vector<WordCopy>> copies;  ///< by receiver
    std::vector<Extents> extents;               ///< likewise
    ExchangeLog log;
    bool faulted = false;

    size_t bytes() const;
  };

  void end_of_elaboration() override;
  Outcome work_out(int64_t start);
  void replay(const Outcome& outcome);
  const Outcome& remember(Outcome outcome);

  const Target& target_;
  const Topology topology_;
  const int threads_;
  std::vector<FabricClient*> clients_;
  std::vector<std::byte*> memories_;
  std::vector<ExchangeSide> sides_;

  std::vector<uint32_t> keys_;
  std::map<std::vector<uint32_t>, Outcome> outcomes_;
  size_t remembered_bytes_ = 0;
  Outcome passing_;  ///< the last that was not remembered
  const Outcome* last_ = &passing_;

  RunDetails* details_ = nullptr;
  int chip_ = 0;
  std::vector<bool> is_traced_;  ///< the tiles whose deliveries the outcomes list
};

}  // namespace ipusim
