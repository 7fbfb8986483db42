// All that the simulator sees of a program. Its tile numbers count across the whole machine.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "isa/code_source.h"
#include "isa/memory_plan.h"
#include "isa/target.h"
#include "support/strided.h"
#include "support/tensor.h"

namespace ipusim {

/// Bytes to load. Tiles that hold the same codelet share one blob, wherever they put it.
struct Blob {
  std::string name;  ///< for faults and listings; may be empty
  bool is_code = false;
  std::vector<std::byte> bytes;
  CodeSource source;

  bool operator==(const Blob&) const = default;
};

struct Segment {
  uint32_t address = 0;
  uint32_t blob = 0;

  bool operator==(const Segment&) const = default;
};

/// When the supervisor reaches `address`, it is working on `step`.
struct StepMark {
  uint32_t address = 0;
  uint32_t step = 0;

  bool operator==(const StepMark&) const = default;
};

/// One tile's sparse memory image; the rest starts as zero. Code lies in the plain region, only
/// code can be run, and nothing below the end of the last code segment can be written.
struct TileImage {
  std::vector<Segment> segments;   ///< by address
  std::vector<uint32_t> entries;   ///< the supervisor's start address for each entry point
  std::vector<StepMark> marks;     ///< by address
  uint32_t peak_bytes = 0;         ///< the most that is live at once, code included
  std::vector<std::byte> symbols;  ///< packed until needed: see isa/tile_symbols.h
  uint32_t first_name = 0;         ///< in Executable::symbol_names, from which its symbols count

  bool operator==(const TileImage&) const = default;
};

/// A strided part of a host tensor (`from`) and its place on a tile (`to`).
struct HostBlock {
  uint32_t tile = 0;
  uint32_t address = 0;
  int64_t first_element = 0;
  std::vector<CopyLoop> loops;

  int64_t elements() const { return trip_count(loops); }

  bool operator==(const HostBlock&) const = default;
};

/// A tensor that the host reads or writes. Tiles hold it as `to_device_storage` gives it.
/// An element that no block covers reads as zero. Several chips may hold the same element: a
/// write reaches them all, and a variable is read from the first block that has it.
struct HostMapping {
  std::string name;
  TensorType type;  ///< as the user sees it
  DType device_dtype = DType::F32;
  std::vector<HostBlock> blocks;

  bool operator==(const HostMapping&) const = default;
};

/// An input or output. The user's tensor is `slices` equal parts, end to end, and each transfer
/// in a run moves the next one. Blocks index one part. Each chip counts the parts by itself.
struct Stream {
  HostMapping mapping;
  bool is_input = true;
  int64_t slices = 1;

  bool operator==(const Stream&) const = default;
};

/// The streams that one `sync host` moves: those of their blocks that lie on its chip.
struct HostTransfer {
  std::vector<uint32_t> streams;

  bool operator==(const HostTransfer&) const = default;
};

/// Words of 4 bytes, between aligned addresses on two different chips.
struct LinkCopy {
  uint32_t from_tile = 0;
  uint32_t from_address = 0;
  uint32_t to_tile = 0;
  uint32_t to_address = 0;
  uint32_t words = 0;

  bool operator==(const LinkCopy&) const = default;
};

/// What one `sync external` moves, all at once. What a copy writes, no other reads or writes.
struct LinkTransfer {
  std::vector<LinkCopy> copies;

  bool operator==(const LinkTransfer&) const = default;
};

struct EntryPoint {
  std::string name;
  std::vector<uint32_t> streams;  ///< those that a run from here reads or writes

  bool operator==(const EntryPoint&) const = default;
};

/// One of the user's nodes.
struct OpLabel {
  std::string name;
  std::string type;
  std::string plan;  ///< how the compiler mapped it, for people
  bool reads_f16 = false;

  bool operator==(const OpLabel&) const = default;
};

enum class StepKind : uint8_t { Compute = 0, Exchange = 1, Host = 2 };

constexpr std::string_view to_string(StepKind kind) {
  return kind == StepKind::Compute ? "compute" : kind == StepKind::Exchange ? "exchange" : "host";
}

struct CodeletUse {
  std::string name;
  int64_t vertices = 0;

  bool operator==(const CodeletUse&) const = default;
};

/// A compute set, an exchange or a host transfer. Only tiles that take part have its mark, and
/// the mark of an exchange or host step is at its `sync`. A link transfer is an exchange whose
/// mark is at a `sync external`. Chips may share a step: each one's runs are counted apart.
struct StepLabel {
  static constexpr int32_t kNoOp = -1;

  std::string name;
  StepKind kind = StepKind::Compute;
  int32_t op = kNoOp;
  int64_t flops = 0;  ///< useful work each time that a chip runs it
  int64_t bytes = 0;  ///< that tiles receive from the fabric, or that cross the host link
  std::vector<CodeletUse> codelets;

  bool operator==(const StepLabel&) const = default;
};

struct Executable {
  Target target;
  std::vector<Blob> blobs;
  std::vector<TileImage> tiles;          ///< chip by chip; a tile with no entries never runs
  std::vector<EntryPoint> entry_points;  ///< the first is the default
  std::vector<Stream> streams;
  std::vector<HostTransfer> host_transfers;
  std::vector<LinkTransfer> link_transfers;
  std::vector<HostMapping> variables;  ///< keep their values between runs
  std::vector<OpLabel> ops;
  std::vector<StepLabel> steps;
  std::vector<MemoryPlan> memory_plans;  ///< one for each chip of a replica; assembly has none
  std::vector<std::string> symbol_names;

  /// For each tile.
  std::vector<size_t> code_bytes() const;

  bool operator==(const Executable&) const = default;
};

/// Throws Error if an index, address or block is out of range. What passes is safe to load.
void validate(const Executable& executable);

std::vector<std::byte> serialize(const Executable& executable);

/// Whether `bytes` start as a saved executable does.
bool is_executable_file(std::span<const std::byte> bytes);

/// Checks the version and the checksum, and validates. `source` names the file in errors.
Executable deserialize(std::span<const std::byte> bytes, const std::string& source);

}  // namespace ipusim
