#pragma once

#include <cstdint>
#include <string_view>

#include "sim/core/tile_core.h"
#include "sim/core/tile_state.h"

namespace ipusim {

/// Notes what a supervisor asks of the fabric, which moves the data later, all at once. That is
/// only right if the tile leaves its memory alone meanwhile, so anything else is a fault.
class ExchangeRecorder {
 public:
  explicit ExchangeRecorder(const TileState& tile) : tile_(tile) {}

  /// Forgets the events. Only a barrier's release allows new ones.
  void restart(bool after_barrier);

  void send(const SendEvent& send);
  const SendEvent& last_send();
  void set_receive_pointer(int64_t cycle, uint32_t pc, uint32_t address);
  void set_source(int64_t cycle, uint32_t pc, uint32_t source);
  void finish() { take_part(); }

  /// Before a load, a barrier or the program's end. `what` names it in the fault.
  void require_no_exchange(std::string_view what) const;

  /// Before a store or a launch, which also rule out an exchange until the next barrier.
  void begin_computing(std::string_view what) {
    require_no_exchange(what);
    phase_ = Phase::Computing;
  }

  const ExchangeEvents& events() const { return events_; }

 private:
  enum class Phase : uint8_t { Computing, Released, Exchanging };

  void require_partner() const;
  void take_part();

  const TileState& tile_;
  Phase phase_ = Phase::Computing;
  ExchangeEvents events_;
};

}  // namespace ipusim
