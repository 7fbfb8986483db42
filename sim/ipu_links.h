#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "exchange/link_timing.h"
#include "exchange/systemc.h"
#include "sim/shared_state.h"
#include "sim/sync_network.h"

namespace ipusim {

/// A chip as the links see it.
class LinkClient : public virtual sc_core::sc_interface {
 public:
  virtual bool has_program() const = 0;

  /// Lets a chip that waits at `sync external` go on in `cycle`.
  virtual void end_link_transfer(int64_t cycle) = 0;

  /// Throws a Fault that names the instruction at which the chip's first running tile stands.
  [[noreturn]] virtual void raise(std::string_view kind, std::string_view detail) const = 0;
};

/// The links as a chip sees them.
class GlobalSync : public virtual sc_core::sc_interface {
 public:
  /// Every tile of `chip` has now reached `sync external`, or ended. Throws Fault if chips would
  /// wait for ever.
  virtual void arrive(int chip, const SyncRequest& request) = 0;
};

/// The IPU-Links, and the barrier of all chips.
class IpuLinks : public sc_core::sc_module, public GlobalSync {
 public:
  sc_core::sc_port<LinkClient, 0> chips{"chips"};  ///< bind them in order

  /// `shared` must outlive it.
  IpuLinks(const sc_core::sc_module_name& name, SharedState& shared);

  /// Forgets who has arrived.
  void reset();

  void arrive(int chip, const SyncRequest& request) override;

 private:
  void check_agreement(int chip) const;
  void run_transfer(int last_chip, uint32_t index);

  SharedState& shared_;
  std::vector<LinkTiming> timings_;                   ///< by transfer
  std::vector<std::optional<SyncRequest>> requests_;  ///< by chip
};

}  // namespace ipusim
