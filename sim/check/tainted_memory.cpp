#include "sim/check/tainted_memory.h"

#include <algorithm>

namespace ipusim::check {

bool TaintedMemory::is_all_tainted(uint32_t address, uint32_t bytes) const {
  const uint32_t part = std::min(bytes, kWordBytes);
  for (uint32_t offset = 0; offset < bytes; offset += part) {
    if (bits(address + offset, part) != ones(part)) return false;
  }
  return true;
}

const Suspicion* TaintedMemory::reason(uint32_t address) const {
  const auto found = reasons_.find(address - address % kWordBytes);
  return found == reasons_.end() ? nullptr : &found->second;
}

void TaintedMemory::set(uint32_t address, uint32_t bits, const Suspicion* reason) {
  const uint32_t before = words_.get(address);
  if (bits != before) words_.at(address) = bits;
  if (bits != 0 && reason != nullptr) {
    reasons_.insert_or_assign(address, *reason);
  } else if (before != 0 && !reasons_.empty()) {
    reasons_.erase(address);
  }
}

void TaintedMemory::trust(uint32_t address, uint32_t bytes) {
  for (const uint32_t end = address + bytes; address < end;) {
    const uint32_t part = std::min(end - address, kWordBytes - address % kWordBytes);
    const uint32_t left = words_.get(address) & ~(ones(part) << shift_of(address));
    set(address - address % kWordBytes, left, left == 0 ? nullptr : reason(address));
    address += part;
  }
}

void TaintedMemory::blank(uint32_t address, uint32_t bytes) {
  for (uint32_t offset = 0; offset + kWordBytes <= bytes; offset += kWordBytes) {
    set((address + offset) / kWordBytes * kWordBytes, blank_, nullptr);
  }
}

TaintedMemory::Parcel TaintedMemory::pack(uint32_t address, uint32_t bytes) const {
  Parcel parcel{.bytes = bytes};
  for (uint32_t offset = 0; offset < bytes; offset += kWordBytes) {
    const uint32_t tainted = words_.get(address + offset);
    if (tainted == 0) continue;
    Parcel::Word& word = parcel.tainted.emplace_back(Parcel::Word{offset, tainted});
    if (const Suspicion* why = reason(address + offset)) word.reason = *why;
  }
  return parcel;
}

void TaintedMemory::unpack(const Parcel& parcel, uint32_t address) {
  trust(address, parcel.bytes);
  for (const auto& [offset, bits, why] : parcel.tainted) {
    set(address + offset, bits, why ? &*why : nullptr);
  }
}

}  // namespace ipusim::check
