// A blob's ops as x86-64 code. It does the common cases, and hands every other op, a faulting one
// included, back to the interpreter untouched.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "isa/target.h"
#include "sim/core/fast/decoded_blob.h"

namespace ipusim {

struct RepeatState;

/// What native code and the interpreter share during one worker's run through a blob.
struct BurstFrame {
  Context* context;
  RepeatState* repeat;
  std::byte* memory;  ///< at Target::memory_base
  uint32_t writable_base;
  uint32_t address;  ///< of the blob
  Progress bound;    ///< a jump that has spent this much might not stop before the limit
  Progress base;     ///< what has been spent on reaching an op, less the op's `progress`
};

class NativeCode {
 public:
  static constexpr uint32_t kNoEntry = 0;

  /// Null if this host cannot run it. `ops` must outlive it.
  static std::unique_ptr<NativeCode> compile(std::span<const Op> ops, const Target& target);

  NativeCode(void* code, size_t bytes, std::vector<uint32_t> entries);
  ~NativeCode();
  NativeCode(const NativeCode&) = delete;
  NativeCode& operator=(const NativeCode&) = delete;

  /// Returns the first op, from `op` on, that it has left to the interpreter.
#ifdef __clang__  // that check looks for a signature just before the code, outside its mapping
  [[clang::no_sanitize("function")]]
#endif
  uint32_t run(BurstFrame& frame, uint32_t op) const {
    if (entries_[op] == kNoEntry) return op;
    const auto enter = reinterpret_cast<uint32_t (*)(BurstFrame*, const void*)>(code_);
    return enter(&frame, static_cast<const std::byte*>(code_) + entries_[op]);
  }

 private:
  void* code_;
  size_t bytes_;
  std::vector<uint32_t> entries_;  ///< where each op's code starts
};

}  // namespace ipusim
