#pragma once

#include <vector>

#include "exchange/reception.h"
#include "exchange/systemc.h"
#include "exchange/topology.h"
#include "isa/target.h"

namespace ipusim {

struct RunDetails;

/// A tile's connection to the fabric.
class FabricClient : public virtual sc_core::sc_interface {
 public:
  virtual ExchangeSide exchange_side() = 0;

  /// Called on any thread.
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
  void deliver();

  /// From now on, notes what it delivers in `details`, as that chip's; null for nowhere.
  void log_to(RunDetails* details, int chip);

 private:
  void log_deliveries(int receiver);
  void log_traffic();

  const Target& target_;
  const Topology topology_;
  const int threads_;
  std::vector<ExchangeSide> sides_;
  RunDetails* details_ = nullptr;
  int chip_ = 0;
  std::vector<std::vector<HeardBurst>> heard_;  ///< by each tile, if there are details
};

}  // namespace ipusim
