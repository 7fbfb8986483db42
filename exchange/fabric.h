#pragma once

#include <vector>

#include "exchange/reception.h"
#include "exchange/systemc.h"
#include "exchange/topology.h"
#include "isa/target.h"

namespace ipusim {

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

 private:
  const Target& target_;
  const Topology topology_;
  const int threads_;
  std::vector<ExchangeSide> sides_;
};

}  // namespace ipusim
