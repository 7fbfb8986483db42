// Follows taint over the fabric, the links and the host link.
#include <algorithm>
#include <span>

#include "sim/check/tile_checker.h"
#include "support/text.h"

namespace ipusim::check {
namespace {

/// Calls `visit` with each element's address and its number in the host's tensor.
template <typename Visit>
void for_each_element(std::span<const CopyLoop> loops, int64_t address, int64_t element, int size,
                      const Visit& visit) {
  if (loops.empty()) return visit(static_cast<uint32_t>(address), element);
  const auto [count, host_stride, tile_stride] = loops.front();
  for (int64_t i = 0; i < count; ++i) {
    for_each_element(loops.subspan(1), address + i * tile_stride * size, element + i * host_stride,
                     size, visit);
  }
}

}  // namespace

void TileChecker::add_host_block(const HostMapping& mapping, const Stream* stream,
                                 const HostBlock& block) {
  host_parts_.push_back({&mapping, stream, &block});
}

void TileChecker::trust_variable(const std::string& name) {
  for (const HostPart& part : host_parts_) {
    if (part.stream == nullptr && part.mapping->name == name) trust(part);
  }
}

void TileChecker::trust(const HostPart& part) {
  const int size = device_size_of(part.mapping->device_dtype);
  for_each_element(part.block->loops, part.block->address, 0, size, [&](uint32_t address, int64_t) {
    for (Taint& taint : taints_) taint.memory().trust(address, size);
  });
}

void TileChecker::check_handed_over(const IssueView& issue, const HostPart& part) {
  const auto size = static_cast<uint32_t>(device_size_of(part.mapping->device_dtype));
  const HostBlock& block = *part.block;
  for (Taint& taint : taints_) {
    const auto check = [&](uint32_t address, int64_t element) {
      if (taint.memory().bits(address, size) == 0) return;
      const std::string name = fmt::format("element {} of {} '{}'", element,
                                           part.stream != nullptr ? "output" : "variable",
                                           printable(part.mapping->name));
      if (const Suspicion* reason = taint.memory().reason(address)) {
        report(*reason, "the value reaches " + name);
      } else if (part.stream != nullptr) {
        report(suspect(CheckKind::Unwritten, issue, {address, size}), "they are " + name);
      }
    };
    for_each_element(block.loops, block.address, block.first_element, static_cast<int>(size),
                     check);
  }
}

void TileChecker::meet_barrier(const IssueView& issue, Zone zone) {
  if (zone == Zone::Local) return;
  races_.forget();
  SupervisorPort& supervisor = *issue.context.supervisor;
  if (zone == Zone::External) {
    const uint32_t transfer = supervisor.read_csr(Csr::LinkTransfer);
    if (transfer >= executable_.link_transfers.size()) return;
    arriving_ = &executable_.link_transfers[transfer];
    send_over_links(*arriving_);
  } else if (zone == Zone::Host) {
    const uint32_t transfer = supervisor.read_csr(Csr::HostTransfer);
    if (transfer >= executable_.host_transfers.size()) return;
    for (const uint32_t index : executable_.host_transfers[transfer].streams) {
      for (const HostPart& part : host_parts_) {
        if (part.stream != &executable_.streams[index]) continue;
        part.stream->is_input ? trust(part) : check_handed_over(issue, part);
      }
    }
  }
}

Machine::Parcels TileChecker::pack(uint32_t address, uint32_t words) {
  return {unwritten().memory().pack(address, words * kWordBytes),
          spoilt().memory().pack(address, words * kWordBytes)};
}

void TileChecker::unpack(const Machine::Parcels& parcels, uint32_t address) {
  for (size_t i = 0; i < taints_.size(); ++i) taints_[i].memory().unpack(parcels[i], address);
}

void TileChecker::after_receipt(const Receipt& receipt) {
  unpack((*machine_.tiles)[receipt.sender].pack(receipt.from_address, receipt.words),
         receipt.to_address);
}

void TileChecker::send_over_links(const LinkTransfer& transfer) {
  ++link_barriers_;
  for (size_t index = 0; index < transfer.copies.size(); ++index) {
    const LinkCopy& copy = transfer.copies[index];
    if (std::cmp_not_equal(copy.from_tile, guide_.tile())) continue;
    Machine::Parcels parcels = pack(copy.from_address, copy.words);
    const std::lock_guard lock(machine_.mutex);
    machine_.in_flight[{link_barriers_, index}] = std::move(parcels);
  }
}

void TileChecker::receive_over_links(const LinkTransfer& transfer) {
  for (size_t index = 0; index < transfer.copies.size(); ++index) {
    const LinkCopy& copy = transfer.copies[index];
    if (std::cmp_not_equal(copy.to_tile, guide_.tile())) continue;
    const std::lock_guard lock(machine_.mutex);
    const auto sent = machine_.in_flight.extract({link_barriers_, index});
    // A tile that has no program never comes to the barrier, and its memory never changes.
    unpack(sent ? sent.mapped()
                : (*machine_.tiles)[copy.from_tile].pack(copy.from_address, copy.words),
           copy.to_address);
  }
}

}  // namespace ipusim::check
