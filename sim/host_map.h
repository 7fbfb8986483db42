// The address map of a host link. docs/embedding.md has the protocol.
#pragma once

#include <cstdint>
#include <string>

#include "isa/executable.h"

namespace ipusim {

/// The STATUS register holds these numbers.
enum class ChipStatus : uint32_t {
  Idle = 0,
  Running = 1,
  WaitingForHost = 2,
  Ended = 3,
  Failed = 4
};

namespace host_map {

// Registers of 32 bits.
inline constexpr uint64_t kStart = 0x0;     ///< write the number of an entry point
inline constexpr uint64_t kStatus = 0x4;    ///< reads as a ChipStatus
inline constexpr uint64_t kTransfer = 0x8;  ///< read which is wanted; write when it is done

// Each stream and each variable has a window, which starts with the tensor's bytes.
inline constexpr uint64_t kStreams = uint64_t{1} << 62;
inline constexpr uint64_t kVariables = uint64_t{2} << 62;
inline constexpr uint64_t kWindowBytes = uint64_t{1} << 32;

constexpr uint64_t stream_address(uint64_t index) { return kStreams + index * kWindowBytes; }
constexpr uint64_t variable_address(uint64_t index) { return kVariables + index * kWindowBytes; }

// By name. These throw an Error that lists the names there are.
uint64_t input_address(const Executable& executable, const std::string& name);
uint64_t output_address(const Executable& executable, const std::string& name);
uint64_t variable_address(const Executable& executable, const std::string& name);
uint32_t variable_number(const Executable& executable, const std::string& name);
uint32_t entry_point_number(const Executable& executable, const std::string& name);

}  // namespace host_map
}  // namespace ipusim
