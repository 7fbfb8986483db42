#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <string>
#include <utility>

namespace ipusim {

/// A user's mistake. The message says what, where, with which numbers, and what to try.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The program does not fit in tile memory.
class OutOfMemoryError : public Error {
 public:
  using Error::Error;
};

/// The simulated program did something that the machine forbids.
class Fault : public Error {
 public:
  using Error::Error;
};

/// A broken invariant: a bug in ipusim, never in its input.
class InternalError : public std::logic_error {
 public:
  using std::logic_error::logic_error;
};

template <typename Kind = Error, typename... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Kind(fmt::format(format, std::forward<Args>(args)...));
}

/// Checks one of our own invariants, in every build type.
inline void ensure(bool holds, const char* invariant) {
  if (!holds) [[unlikely]]
    throw InternalError(invariant);
}

}  // namespace ipusim
