#include "sim/kernel.h"

#include <pthread.h>

#include <mutex>
#include <utility>

#include "exchange/systemc.h"

// The SystemC library needs this symbol even where nothing calls it. A platform's own one wins.
extern "C" __attribute__((weak, visibility("default"))) int sc_main(int, char*[]) { return 1; }

namespace ipusim {
namespace {

using sc_core::sc_simcontext;

std::mutex turn;
thread_local bool has_turn = false;

// What was current before the turn began: nothing, or the kernel of an embedding platform.
sc_simcontext* outer_current = nullptr;
sc_simcontext* outer_default = nullptr;

// A child of `fork` must not inherit the turn of a thread that it lacks.
[[maybe_unused]] const int fork_handlers =
    pthread_atfork([] { turn.lock(); }, [] { turn.unlock(); }, [] { turn.unlock(); });

void make_current(sc_simcontext* context) {
  sc_core::sc_curr_simcontext = context;
  sc_core::sc_default_global_context = context;
}

void take_turn(sc_simcontext* context) {
  turn.lock();
  has_turn = true;
  outer_current = sc_core::sc_curr_simcontext;
  outer_default = sc_core::sc_default_global_context;
  make_current(context);
}

/// Returns the context that was current.
sc_simcontext* end_turn() {
  sc_simcontext* context = std::exchange(sc_core::sc_curr_simcontext, outer_current);
  sc_core::sc_default_global_context = outer_default;
  has_turn = false;
  turn.unlock();
  return context;
}

}  // namespace

Kernel::Scope::Scope(Kernel& kernel) { take_turn(kernel.context_.get()); }

Kernel::Scope::~Scope() { end_turn(); }

Kernel::Pause::Pause() : paused_(has_turn ? end_turn() : nullptr) {}

Kernel::Pause::~Pause() {
  if (paused_) take_turn(paused_);
}

Kernel::Kernel() {
  const Scope scope(*this);
  context_ = std::make_unique<sc_simcontext>();
}

Kernel::~Kernel() {
  const Scope scope(*this);
  context_.reset();
}

void Kernel::elaborate() { context_->initialize(/*no_crunch=*/true); }

void Kernel::run() { sc_core::sc_start(); }

}  // namespace ipusim
