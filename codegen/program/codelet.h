#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "isa/code_source.h"

namespace ipusim {

/// Position-independent code that starts at its first word, on an 8-byte boundary.
struct Codelet {
  enum class Kind : uint8_t {
    /// Runs on all workers at once, with m13 pointing at the vertex state. Ends with `exitz`.
    Workers,
    /// Runs on the supervisor, and launches workers itself. It is called with the vertex state in
    /// m0, its own address in m1 and the return address in m10, and may change every register.
    /// Its workers have ended when it returns.
    Supervisor,
  };
  static constexpr int kStateRegister = 0;
  static constexpr int kSelfRegister = 1;
  static constexpr int kLinkRegister = 10;

  std::string name;
  Kind kind = Kind::Workers;
  std::vector<uint32_t> code;
  CodeSource source;
};

/// Builds each codelet once. Several threads may use it.
class CodeletLibrary {
 public:
  /// `name` must tell apart all codelets whose code differs.
  const Codelet& get(const std::string& name, const std::function<Codelet()>& build);

 private:
  std::mutex mutex_;
  std::map<std::string, Codelet> codelets_;
};

}  // namespace ipusim
