#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "exchange/systemc.h"
#include "isa/csr.h"
#include "sim/cycle_clock.h"

namespace ipusim {

/// Where a tile has come to rest.
struct SyncRequest {
  std::optional<Zone> zone;  ///< none: its program has ended
  uint32_t transfer = 0;     ///< over the host link or the IPU-Links
  int64_t cycle = 0;         ///< the first after its `sync` or its end
};

/// Whether one barrier can serve both.
bool agree(const SyncRequest& a, const SyncRequest& b);

/// "has ended", or what it waits for.
std::string describe(const SyncRequest& request);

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

  /// `first_tile` is the machine's number for the chip's tile 0. `clock` must outlive it.
  SyncNetwork(const sc_core::sc_module_name& name, const CycleClock& clock, int sync_cycles,
              int first_tile)
      : sc_module(name), clock_(clock), sync_cycles_(sync_cycles), first_tile_(first_tile) {}

  /// With every tile at rest: returns what they all ask for, with the cycle in which `released`
  /// will fire: when the barrier opens, or the last tile ends or reaches `sync external`. Throws
  /// Fault if they would wait for ever.
  SyncRequest gather();

  void cancel() { released_.cancel(); }
  const sc_core::sc_event& released() const { return released_; }

 private:
  const CycleClock& clock_;
  const int sync_cycles_;
  const int first_tile_;
  sc_core::sc_event released_;
};

}  // namespace ipusim
