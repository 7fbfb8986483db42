// Control and status registers, and sync zones. Executables store these numbers.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace ipusim {

enum class Csr : uint8_t {
  // A worker's, through `get` and `put`.
  Wsr = 0x01,  ///< reads as the worker's number
  VertexBase = 0x02,
  WorkerBase = 0x03,
  // Everyone's.
  CountL = 0x08,
  CountU = 0x09,
  // The supervisor's.
  TileId = 0x10,
  FpIctl = 0x11,
  CccsLoad = 0x12,
  Cr = 0x13,
  HostTransfer = 0x14,  ///< which of the executable's host transfers the next `sync host` runs
  LinkTransfer = 0x15,  ///< which of its link transfers the next `sync external` runs
  // A worker's, through `uget` and `uput`.
  FpCtl = 0x20,
  FpSts = 0x21,
  FpClr = 0x22,
  Tas = 0x23,
  Prng00 = 0x24,
  Prng01 = 0x25,
  Prng10 = 0x26,
  Prng11 = 0x27,
  PrngSeed = 0x28,
};

// Fields of FP_CTL and FP_ICTL. The first three enable traps, and are also the flags in FP_STS.
inline constexpr uint32_t kFpInvalid = 1U << 0;
inline constexpr uint32_t kFpDivideByZero = 1U << 1;
inline constexpr uint32_t kFpOverflow = 1U << 2;
inline constexpr uint32_t kFpExceptions = kFpInvalid | kFpDivideByZero | kFpOverflow;
inline constexpr int kFpRoundingShift = 16;
inline constexpr uint32_t kFpRoundingMask = 7U << kFpRoundingShift;
inline constexpr uint32_t kFpStochasticRounding = 1U << 19;
inline constexpr uint32_t kFpNanOnOverflow = 1U << 20;

inline constexpr uint32_t kFpClrZeroAccumulators = 1U << 3;
inline constexpr uint32_t kCrZeroWeights = 1U << 2;

/// To an integer: the rounding field of FP_CTL, and the operand of `f32int`.
enum class Rounding : uint8_t { NearestEven = 0, Up = 1, Down = 2, ToZero = 3, NearestAway = 4 };

enum class Zone : uint8_t {
  Receive = 0,   ///< ends this tile's part in an exchange
  Local = 1,     ///< waits for this tile's workers
  Internal = 2,  ///< the chip's barrier, which an exchange counts its cycles from
  Host = 3,      ///< the chip's barrier, then a host transfer
  External = 4,  ///< a barrier of all the chips that have a program, then a link transfer
};

/// Names as assembly writes them: "CCCSLOAD", "internal". Empty for an unknown number.
std::string_view to_string(Csr csr);
std::string_view to_string(Zone zone);
std::optional<Csr> csr_named(std::string_view name);
std::optional<Zone> zone_named(std::string_view name);

}  // namespace ipusim
