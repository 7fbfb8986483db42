#pragma once

#include <cstdint>

#include "exchange/systemc.h"
#include "sim/host_map.h"
#include "sim/machine_memory.h"

namespace ipusim {

/// A chip as the host link sees it.
class ChipControl : public virtual sc_core::sc_interface {
 public:
  /// Lets a chip that waits for the host go on, after `delay` and then `cycles`.
  virtual void end_host_transfer(const sc_core::sc_time& delay, int64_t cycles) = 0;

  virtual ChipStatus status() const = 0;
  virtual const sc_core::sc_event& status_changed() const = 0;

  /// The one that it waits for.
  virtual uint32_t host_transfer() const = 0;
};

/// What any chip's host link can do to them all.
class MachineControl : public virtual sc_core::sc_interface {
 public:
  /// Abandons any run in hand, and begins another after `delay`.
  virtual void start(uint32_t entry_point, const sc_core::sc_time& delay) = 0;

  /// Whether any chip is.
  virtual bool is_running() const = 0;

  virtual MachineMemory& memory() = 0;
};

}  // namespace ipusim
