// Bodies of one instruction a bundle, in three shapes: a store; a load and a store of it; and two
// loads, a pick of one half from each, and a store of that. Also a lone `ldst64pace`. Accesses keep
// their order, so source and destination may overlap.
#include "sim/core/fast/copy_loop.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <optional>
#include <string_view>
#include <vector>

#include "isa/machine/context.h"
#include "isa/machine/packed_pointers.h"
#include "sim/core/fast/address_range.h"

namespace ipusim {
namespace {

enum TransferOperand : uint8_t { kData, kBase, kDelta, kAmount };

/// Fewer passes are quicker one by one.
constexpr uint32_t kFewestPasses = 4;
constexpr size_t kMaxTransfers = 3;

/// A load into aux registers, or a store from them.
struct Transfer {
  OperandValues operands{};
  int bytes = 0;
  bool stores = false;
  bool steps = false;
  bool amount_in_register = false;

  /// Its offset or stride, in bytes.
  int64_t amount(const Context& context) const {
    const int32_t value = operands[kAmount];
    return int64_t{amount_in_register ? context.m.get<int32_t>(value) : value} * bytes;
  }
};

std::optional<Transfer> as_transfer(const DecodedInstruction& instruction) {
  const Instruction& row = *instruction.row;
  std::string_view name = row.mnemonic;
  const bool steps = name.ends_with("step");
  if (steps) name.remove_suffix(4);
  int bytes = 0;
  if (name == "ldb16") bytes = 2;
  if (name == "ld32" || name == "st32") bytes = 4;
  if (name == "ld64" || name == "st64") bytes = 8;
  if (bytes == 0 || !is_aux(row.operands[kData].kind)) return std::nullopt;
  return Transfer{instruction.operands, bytes, row.memory == MemoryUse::Store, steps,
                  row.operands[kAmount].kind == OperandKind::Main};
}

/// Whether each pass moves every address by a fixed amount.
bool has_constant_steps(std::span<const Transfer> transfers) {
  for (const Transfer& stepper : transfers) {
    if (!stepper.steps) continue;
    const int reg = stepper.operands[kDelta];
    const auto conflicts = [&](const Transfer& other) {
      const auto& o = other.operands;
      return o[kBase] == reg || (other.amount_in_register && o[kAmount] == reg) ||
             (&other != &stepper && other.steps && o[kDelta] == reg);
    };
    if (reg == kZeroRegister || std::ranges::any_of(transfers, conflicts)) return false;
  }
  return true;
}

/// Host memory, pass by pass.
struct Cursor {
  std::byte* start = nullptr;
  int64_t step = 0;

  template <typename T>
  T load(uint32_t pass) const {
    T value;
    std::memcpy(&value, start + pass * step, sizeof value);
    return value;
  }

  template <typename T>
  void store(uint32_t pass, T value) const {
    std::memcpy(start + pass * step, &value, sizeof value);
  }
};

template <typename T>
void fill(Cursor to, T value, uint32_t passes) {
  for (uint32_t pass = 0; pass < passes; ++pass) to.store(pass, value);
}

template <typename T>
void copy(Cursor from, Cursor to, uint32_t passes) {
  const size_t bytes = passes * sizeof(T);
  const bool dense = from.step == sizeof(T) && to.step == sizeof(T);
  if (dense && (to.start <= from.start || to.start >= from.start + bytes)) {
    std::memmove(to.start, from.start, bytes);
    return;
  }
  for (uint32_t pass = 0; pass < passes; ++pass) to.store(pass, from.load<T>(pass));
}

void merge_halves(Cursor low, Cursor high, Cursor to, uint32_t passes) {
  for (uint32_t pass = 0; pass < passes; ++pass) {
    to.store(pass, low.load<uint16_t>(pass) | uint32_t{high.load<uint16_t>(pass)} << 16);
  }
}

/// The load, and the byte within it, that one half of a merged word comes from.
struct HalfSource {
  size_t load = 0;
  int offset = 0;
};

using Merge = std::array<HalfSource, 2>;

class CopyLoopRoutine final : public LoopRoutine {
 public:
  CopyLoopRoutine(std::span<const Issue> body, std::vector<Transfer> transfers, Merge merge = {})
      : transfers_(std::move(transfers)), merge_(merge) {
    for (const Issue& issue : body) ops_.push_back(plain_ops(issue, VectorLevel::Portable)[0]);
  }

  bool run(Context& context, uint32_t passes) const override {
    if (passes < kFewestPasses) return false;
    std::array<Cursor, kMaxTransfers> cursors;
    for (size_t i = 0; i < transfers_.size(); ++i) {
      if (!find_cursor(context, i, passes, cursors[i])) return false;
    }
    // The last pass runs as ordinary ops, which leave the aux registers right.
    move(context, cursors, passes - 1);
    for (const Transfer& transfer : transfers_) {
      if (!transfer.steps) continue;
      const int reg = transfer.operands[kDelta];
      const auto stride = static_cast<uint32_t>(transfer.amount(context));
      context.m.set(reg, context.m.get(reg) + stride * (passes - 1));
    }
    for (const Op& op : ops_) op.run(context, op.operands);
    return true;
  }

 private:
  /// False if any of the transfer's accesses would fault.
  bool find_cursor(const Context& context, size_t index, uint32_t passes, Cursor& cursor) const {
    const Transfer& transfer = transfers_[index];
    const int delta = transfer.operands[kDelta];
    int64_t first = context.m.get(transfer.operands[kBase]) + context.m.get(delta);
    if (!transfer.steps) first += transfer.amount(context);
    for (size_t i = 0; i < transfers_.size(); ++i) {
      if (!transfers_[i].steps || transfers_[i].operands[kDelta] != delta) continue;
      cursor.step = transfers_[i].amount(context);
      if (i < index) first += cursor.step;
    }
    const AddressRange range = AddressRange{first, first}.swept(cursor.step, passes);
    const bool stays_aligned = (cursor.step & (transfer.bytes - 1)) == 0;
    if (!stays_aligned || !range.is_allowed(context.memory, transfer.bytes, transfer.stores)) {
      return false;
    }
    cursor.start = context.memory.host(static_cast<uint32_t>(first));
    return true;
  }

  void move(const Context& context, const std::array<Cursor, kMaxTransfers>& cursors,
            uint32_t passes) const {
    if (transfers_.size() == kMaxTransfers) {
      const auto half = [&](const HalfSource& source) {
        return Cursor{cursors[source.load].start + source.offset, cursors[source.load].step};
      };
      merge_halves(half(merge_[0]), half(merge_[1]), cursors[2], passes);
    } else if (transfers_[0].bytes == sizeof(uint64_t)) {
      move_words<uint64_t>(context, cursors, passes);
    } else {
      move_words<uint32_t>(context, cursors, passes);
    }
  }

  template <typename T>
  void move_words(const Context& context, const std::array<Cursor, kMaxTransfers>& cursors,
                  uint32_t passes) const {
    if (transfers_.size() == 1) {
      fill(cursors[0], context.a.get<T>(transfers_[0].operands[kData]), passes);
    } else {
      copy<T>(cursors[0], cursors[1], passes);
    }
  }

  std::vector<Transfer> transfers_;
  Merge merge_;
  std::vector<Op> ops_;
};

/// Consecutive double words pass through one register pair, or through one and then another.
class PacedCopyRoutine final : public LoopRoutine {
 public:
  explicit PacedCopyRoutine(const OperandValues& operands)
      : loaded_(operands[0]), stored_(operands[1]), pointers_(operands[2]) {}

  bool run(Context& context, uint32_t passes) const override {
    constexpr uint32_t kSize = kPaceWordBytes;
    const uint32_t lag = loaded_ == stored_ ? 1 : 2;
    const auto packed = context.m.get<uint64_t>(pointers_);
    const uint32_t from = packed_pointer(packed, 0);
    const uint32_t to = packed_pointer(packed, 2);
    const TileMemory& memory = context.memory;
    if (passes < lag || !is_safe(memory, AddressRange{from, from}.swept(kSize, passes),
                                 AddressRange{to, to}.swept(kSize, passes))) {
      return false;
    }
    const Cursor source{memory.host(from), kSize};
    const Cursor destination{memory.host(to), kSize};
    destination.store(0, context.a.get<uint64_t>(stored_));
    destination.store(lag - 1, context.a.get<uint64_t>(loaded_));
    std::memcpy(destination.start + lag * kSize, source.start, size_t{passes - lag} * kSize);
    context.a.set(stored_, source.load<uint64_t>(passes - lag));
    context.a.set(loaded_, source.load<uint64_t>(passes - 1));
    context.m.set(pointers_, pack_pointers(from + passes * kSize, packed_pointer(packed, 1),
                                           to + passes * kSize));
    return true;
  }

 private:
  /// No access faults, and none depends on another.
  static bool is_safe(const TileMemory& memory, AddressRange read, AddressRange written) {
    if (!read.is_allowed(memory, kPaceWordBytes, false) ||
        !written.is_allowed(memory, kPaceWordBytes, true) || !read.is_apart_from(written)) {
      return false;
    }
    const auto pairs = [&](AddressRange range) {
      return AddressRange{memory.bank(range.lowest) / 2, memory.bank(range.highest) / 2};
    };
    const bool alternates = std::max(read.lowest, written.lowest) >= memory.interleaved_base() &&
                            (read.lowest - written.lowest) / kPaceWordBytes % 2 != 0;
    return alternates || pairs(read).is_apart_from(pairs(written));
  }

  int loaded_;
  int stored_;
  int pointers_;
};

bool is_paced_copy(const Issue& issue) {
  if (issue.main.row->mnemonic != "ldst64pace") return false;
  const OperandValues& main = issue.main.operands;
  const OperandValues& aux = issue.aux.operands;
  const bool is_dense = main[4] == 0;
  if (!is_dense || std::max(main[0], main[1]) >= kGeneralAuxRegisters) return false;
  if (main[0] == main[1]) return issue.aux.row->mnemonic == "fnop";
  return issue.aux.row->mnemonic == "or64" && aux[0] == main[1] && aux[1] == main[0] &&
         aux[2] >= kGeneralAuxRegisters;
}

bool is_copy(const Transfer& load, const Transfer& store) {
  const int reg = load.operands[kData];
  return reg < kGeneralAuxRegisters && reg == store.operands[kData] && load.bytes == store.bytes;
}

std::optional<Merge> as_merge(const Issue& issue, std::span<const Transfer> transfers) {
  const std::string_view name = issue.aux.row->mnemonic;
  const OperandValues& o = issue.aux.operands;
  const bool picks = name == "sort4x16lo" || name == "sort4x16hi" || name == "roll16";
  const bool is_stored = o[0] < kGeneralAuxRegisters && o[0] == transfers[2].operands[kData];
  const bool are_words = std::ranges::all_of(transfers, [](auto& t) { return t.bytes <= 4; });
  if (!picks || !is_stored || !are_words || issue.main.row->mnemonic != "nop") return std::nullopt;

  const std::array<bool, 2> picks_high = {name != "sort4x16lo", name == "sort4x16hi"};
  Merge merge;
  for (size_t half = 0; half < merge.size(); ++half) {
    const int reg = o[1 + half];
    const size_t load = transfers[1].operands[kData] == reg ? 1 : 0;
    if (reg >= kGeneralAuxRegisters || transfers[load].operands[kData] != reg) return std::nullopt;
    merge[half] = {load, picks_high[half] ? transfers[load].bytes - 2 : 0};
  }
  return merge;
}

}  // namespace

std::unique_ptr<LoopRoutine> match_copy_loop(std::span<const Issue> body) {
  constexpr size_t kMergeBundles = 4;
  constexpr size_t kPickBundle = 2;
  if (body.size() == 1 && is_paced_copy(body[0])) {
    return std::make_unique<PacedCopyRoutine>(body[0].main.operands);
  }
  const bool merges = body.size() == kMergeBundles;
  if (body.size() > 2 && !merges) return nullptr;

  std::vector<Transfer> transfers;
  for (size_t i = 0; i < body.size(); ++i) {
    if (merges && i == kPickBundle) continue;
    const std::optional<Transfer> transfer = as_transfer(body[i].main);
    const bool is_last = i + 1 == body.size();
    if (!transfer || transfer->stores != is_last || body[i].aux.row->mnemonic != "fnop") {
      return nullptr;
    }
    transfers.push_back(*transfer);
  }
  if (!has_constant_steps(transfers)) return nullptr;
  if (merges) {
    const std::optional<Merge> merge = as_merge(body[kPickBundle], transfers);
    return merge ? std::make_unique<CopyLoopRoutine>(body, transfers, *merge) : nullptr;
  }
  if (transfers.size() == 2 && !is_copy(transfers[0], transfers[1])) return nullptr;
  return std::make_unique<CopyLoopRoutine>(body, transfers);
}

}  // namespace ipusim
