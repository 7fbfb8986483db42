#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "sim/core/fast/exchange_script.h"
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

  /// Right after a barrier, takes in one go the script that starts at `pc` in `cycle`, if there is
  /// one that lies before `end` and is over before `limit`.
  const ExchangeScript* take_script(const CodeSegment& code, uint32_t pc, uint32_t end,
                                    int64_t cycle, int64_t limit);

  const ExchangeScript* likely_script() const { return scripts_.data() + next_script_; }

  /// Where the script in hand starts; 0 if the events do not come from one.
  uint32_t script_pc() const { return script_ != nullptr ? script_->pc : 0; }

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

  const ExchangeEvents& events();

 private:
  enum class Phase : uint8_t { Computing, Released, Exchanging };

  void require_partner() const;
  void take_part();

  const TileState& tile_;
  Phase phase_ = Phase::Computing;
  ExchangeEvents events_;

  std::vector<ExchangeScript> scripts_;  ///< those met so far, by address
  const ExchangeScript* script_ = nullptr;
  size_t next_script_ = 0;
  int64_t script_start_ = 0;
  bool has_script_events_ = false;  ///< a fabric that replays the exchange never asks for them
};

}  // namespace ipusim
