// What the exchange instructions can encode, and when they take effect.
//
// An instruction that issues in cycle t and takes n cycles is followed by the next in t + n.
//
//   instruction              n                    effect
//   delay wait               wait + 1             none
//   send count, address      send_cycles(count)   sends, starting at `address`
//   send64 count, address    send_cycles(count)   sends 64-bit words, on both buses of a pair
//   sendoff count            send_cycles(count)   sends, starting where the last send ended
//   delaypic wait, address   wait + 1             sets the receive pointer
//   delayxpic wait, tile     wait + 1             sets the multiplexer
//   sendpic count, address   send_cycles(count)   as sendoff, and sets the receive pointer
//   sendxpic count, tile     send_cycles(count)   as sendoff, and sets the multiplexer
//
// Word k of a send leaves in cycle t + floor(4k / exchange_bytes_per_cycle). A new receive
// pointer or multiplexer setting holds from cycle t + n. Addresses are in bytes. A send that
// continues another keeps its width.
#pragma once

#include <cstdint>

namespace ipusim {

inline constexpr int kAddressBits = 21;
inline constexpr int kExchangeWordBytes = 4;
inline constexpr int kWideWordBytes = 8;

inline constexpr int kMaxDelay = (1 << 19) - 1;
inline constexpr int kMaxSendWords = 64;
inline constexpr int kMaxSendOffWords = 4096;
inline constexpr int kMaxSendPicWords = 128;
inline constexpr int kMaxSendXpicWords = 512;
inline constexpr int kMaxDelayPicWait = 127;
inline constexpr int kMaxDelayXpicWait = 511;

/// The multiplexer setting that listens to nobody. Tile numbers lie below it.
inline constexpr int kNoSourceTile = (1 << 15) - 1;

/// Added to a tile's number, listens to its 64-bit words, with both multiplexers of a pair.
inline constexpr uint32_t kWideSource = 1 << 14;

constexpr uint32_t partner_of(uint32_t tile) { return tile ^ 1; }
constexpr uint32_t exchange_word_bytes(bool is_wide) {
  return is_wide ? kWideWordBytes : kExchangeWordBytes;
}

constexpr int64_t send_cycles(int64_t words, int exchange_bytes_per_cycle) {
  return (words * kExchangeWordBytes + exchange_bytes_per_cycle - 1) / exchange_bytes_per_cycle;
}

}  // namespace ipusim
