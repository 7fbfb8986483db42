#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "exchange/systemc.h"
#include "isa/csr.h"
#include "sim/cycle_clock.h"

namespace ipusim {

/// Where a tile has come to rest.
struct SyncRequest {
  std::optional<Zone> zone;  ///< none: its program has ended
  uint32_t host_transfer = 0;
  int64_t cycle = 0;  ///< the first after its `sync` or its end
};

/// A tile's connection to the sync network.
class SyncClient : public virtual sc_core::sc_interface {
 public:
  /// Nothing if the tile has no program.
  virtual std::optional<SyncRequest> sync_request() const = 0;

  /// Throws a Fault that names the instruction at which the tile stands.
  [[noreturn]] virtual void raise(std::string_view kind, std::string_view detail) const = 0;
};

/// A chip's barrier.
class SyncNetwork : public sc_core::sc_module {
 public:
  sc_core::sc_port<SyncClient, 0> tiles{"tiles"};  ///< bind them in order

  /// `clock` must outlive it.
  SyncNetwork(const sc_core::sc_module_name& name, const CycleClock& clock, int sync_cycles)
      : sc_module(name), clock_(clock), sync_cycles_(sync_cycles) {}

  /// With every tile at rest: returns what they all ask for, and has `released` fire when the
  /// barrier opens or the last program ends. Throws Fault if they would wait for ever.
  SyncRequest gather();

  void cancel() { released_.cancel(); }
  const sc_core::sc_event& released() const { return released_; }

 private:
  const CycleClock& clock_;
  const int sync_cycles_;
  sc_core::sc_event released_;
};

}  // namespace ipusim
