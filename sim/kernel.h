// SystemC keeps its state in globals. These classes let many simulations share a process.
#pragma once

#include <memory>

namespace sc_core {
class sc_simcontext;  // NOLINT(readability-identifier-naming): SystemC's
}

namespace ipusim {

/// A simulation context of its own. Build, run and destroy its modules inside a Scope.
class Kernel {
 public:
  /// Makes a kernel the current one. Other threads wait for their turn.
  class Scope {
   public:
    explicit Scope(Kernel& kernel);
    ~Scope();
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
  };

  /// Gives the turn away during long work that does not touch SystemC. Outside any Scope, as in
  /// someone else's platform, it does nothing.
  class Pause {
   public:
    Pause();
    ~Pause();
    Pause(const Pause&) = delete;
    Pause& operator=(const Pause&) = delete;

   private:
    sc_core::sc_simcontext* paused_;
  };

  Kernel();
  ~Kernel();

  /// Inside a Scope: ends elaboration.
  void elaborate();

  /// Inside a Scope: simulates until nothing is left to happen.
  void run();

 private:
  std::unique_ptr<sc_core::sc_simcontext> context_;
};

}  // namespace ipusim
