#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

#include "isa/target.h"

namespace ipusim {

static_assert(std::endian::native == std::endian::little, "tile memory is held in host order");

/// A checked view of one tile's memory. A bad access throws InstructionFault.
class TileMemory {
 public:
  static constexpr uint32_t kBankWidth = 8;

  TileMemory(const Target& target, std::span<std::byte> bytes, uint32_t writable_base);

  template <typename T>
  T load(uint32_t address) const {
    // Only a pair of interleaved banks is wide enough for 128 bits.
    const uint32_t lowest = sizeof(T) > kBankWidth ? interleaved_base_ : base_;
    if (!allows(lowest, address, sizeof(T))) [[unlikely]] {
      refuse("load", address, sizeof(T));
    }
    T value;
    std::memcpy(&value, host(address), sizeof(T));
    return value;
  }

  template <typename T>
  void store(uint32_t address, T value) const {
    if (!allows(writable_base_, address, sizeof(T))) [[unlikely]] {
      refuse("store", address, sizeof(T));
    }
    std::memcpy(host(address), &value, sizeof(T));
  }

  /// For two valid accesses of one instruction.
  void require_different_banks(uint32_t first, uint32_t second) const {
    if (bank(first) == bank(second)) [[unlikely]] {
      refuse_clash(first, second);
    }
  }

  /// Banks have different numbers, which rise with the address. The two of an interleaved pair
  /// differ in the lowest bit.
  uint32_t bank(uint32_t address) const {
    if (address < interleaved_base_) return ((address - base_) >> bank_shift_) * 2;
    const uint32_t pair = (address - interleaved_base_) >> (bank_shift_ + 1);
    return first_interleaved_bank_ + pair * 2 + (address / kBankWidth) % 2;
  }

  /// Unchecked.
  std::byte* host(uint32_t address) const { return bytes_ + (address - base_); }

  uint32_t base() const { return base_; }
  uint32_t writable_base() const { return writable_base_; }
  uint32_t interleaved_base() const { return interleaved_base_; }
  uint32_t end() const { return end_; }

 private:
  bool allows(uint32_t lowest, uint32_t address, uint32_t size) const {
    return address % size == 0 && address >= lowest && uint64_t{address} + size <= end_;
  }

  [[noreturn, gnu::cold]] void refuse(const char* access, uint32_t address, uint32_t size) const;
  [[noreturn, gnu::cold]] static void refuse_clash(uint32_t first, uint32_t second);

  std::byte* bytes_;
  uint32_t base_;
  uint32_t writable_base_;
  uint32_t interleaved_base_;
  uint32_t end_;
  uint32_t bank_shift_;
  uint32_t first_interleaved_bank_;
};

}  // namespace ipusim
