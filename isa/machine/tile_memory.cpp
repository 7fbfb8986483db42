#include "isa/machine/tile_memory.h"

#include <algorithm>

#include "isa/machine/instruction_fault.h"

namespace ipusim {

TileMemory::TileMemory(const Target& target, std::span<std::byte> bytes, uint32_t writable_base)
    : bytes_(bytes.data()),
      base_(target.memory_base),
      writable_base_(std::max(writable_base, base_)),
      interleaved_base_(target.interleaved_base),
      end_(target.memory_end()),
      bank_shift_(std::countr_zero(target.bank_bytes)),
      first_interleaved_bank_((((interleaved_base_ - base_) >> bank_shift_) + 1) * 2) {
  ensure(bytes.size() >= target.tile_bytes, "a tile has host memory for all of its own");
  ensure(std::has_single_bit(target.bank_bytes), "a bank's size is a power of two");
  ensure(interleaved_base_ >= base_, "the plain region comes first");
}

void TileMemory::refuse(const char* access, uint32_t address, uint32_t size) const {
  if (address < base_ || address >= end_) {
    raise_fault(FaultKind::BadAddress, "{}-byte {} at {:#x} is outside tile memory, {:#x} to {:#x}",
                size, access, address, base_, end_ - 1);
  }
  if (address % size != 0) {
    raise_fault(FaultKind::Misaligned, "{}-byte {} at {:#x} needs a multiple of {}", size, access,
                address, size);
  }
  if (size > kBankWidth) {
    raise_fault(FaultKind::BadAddress,
                "{}-byte {} at {:#x} needs the interleaved region, which starts at {:#x}", size,
                access, address, interleaved_base_);
  }
  raise_fault(FaultKind::BadAddress, "{}-byte {} at {:#x} is below the end of the code, {:#x}",
              size, access, address, writable_base_);
}

void TileMemory::refuse_clash(uint32_t first, uint32_t second) {
  raise_fault(FaultKind::BankClash,
              "one instruction accesses {:#x} and {:#x}, which are in the same bank", first,
              second);
}

}  // namespace ipusim
