// What the exchange instructions can encode, and when they take effect.
//
// An instruction that issues in cycle t and takes n cycles is followed by the next in t + n.
//
//   instruction              n                    effect
//   delay wait               wait + 1             none
//   send count, address      send_cycles(count)   sends, starting at `address`
//   sendoff count            send_cycles(count)   sends, starting where the last send ended
//   delaypic wait, address   wait + 1             sets the receive pointer
//   delayxpic wait, tile     wait + 1             sets the multiplexer
//   sendpic count, address   send_cycles(count)   as sendoff, and sets the receive pointer
//   sendxpic count, tile     send_cycles(count)   as sendoff, and sets the multiplexer
//
// Word k of a send leaves in cycle t + floor(4k / exchange_bytes_per_cycle). A new receive
// pointer or multiplexer setting holds from cycle t + n. Addresses are in bytes.
#pragma once

#include <cstdint>

namespace ipusim {

inline constexpr int kAddressBits = 21;
inline constexpr int kExchangeWordBytes = 4;

inline constexpr int kMaxDelay = (1 << 19) - 1;
inline constexpr int kMaxSendWords = 64;
inline constexpr int kMaxSendOffWords = 4096;
inline constexpr int kMaxSendPicWords = 128;
inline constexpr int kMaxSendXpicWords = 512;
inline constexpr int kMaxDelayPicWait = 127;
inline constexpr int kMaxDelayXpicWait = 511;

/// The multiplexer setting that listens to nobody. Tile numbers lie below it.
inline constexpr int kNoSourceTile = (1 << 15) - 1;

constexpr int64_t send_cycles(int64_t words, int exchange_bytes_per_cycle) {
  return (words * kExchangeWordBytes + exchange_bytes_per_cycle - 1) / exchange_bytes_per_cycle;
}

}  // namespace ipusim
