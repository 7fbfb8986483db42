// The checks that make an executable safe to load, wherever it came from.
#include <algorithm>
#include <tuple>

#include "isa/executable.h"
#include "isa/instruction.h"
#include "support/error.h"
#include "support/text.h"

namespace ipusim {
namespace {

/// The most that one TLM transaction carries.
constexpr int64_t kMaxTensorBytes = UINT32_MAX;
/// NumPy's limit, so that any result can be an array.
constexpr size_t kMaxTensorAxes = 64;

void check_index(int64_t index, size_t count, std::string_view what) {
  if (index < 0 || static_cast<size_t>(index) >= count) {
    fail("it refers to {} {}, but there are {}", what, index, count);
  }
}

/// Runs `check`, and puts what `describe` returns before any error.
template <typename Check, typename Describe>
void within(Describe describe, Check check) {
  try {
    check();
  } catch (const Error& error) {
    fail("{}: {}", describe(), error.what());
  }
}

void check_segments(const Executable& executable, const TileImage& image) {
  const Target& target = executable.target;
  uint64_t free_from = target.memory_base;
  for (const Segment& segment : image.segments) {
    check_index(segment.blob, executable.blobs.size(), "blob");
    const Blob& blob = executable.blobs[segment.blob];
    const uint64_t end = uint64_t{segment.address} + blob.bytes.size();
    if (segment.address < target.memory_base || end > target.memory_end()) {
      fail("the segment from {:#x} to {:#x} is outside memory, which runs from {:#x} to {:#x}",
           segment.address, end, target.memory_base, target.memory_end());
    }
    if (segment.address < free_from) {
      fail("the segment at {:#x} starts before the last one ends, at {:#x}", segment.address,
           free_from);
    }
    if (blob.is_code && end > target.interleaved_base) {
      fail("code runs to {:#x}, but only memory below {:#x} can hold code", end,
           target.interleaved_base);
    }
    if (blob.is_code && (segment.address | end) % kInstructionBytes != 0) {
      fail("the code from {:#x} to {:#x} is not whole, aligned instructions", segment.address, end);
    }
    free_from = end;
  }
}

void check_instruction_address(const Target& target, uint32_t address, std::string_view what) {
  if (address < target.memory_base || address >= target.memory_end() ||
      address % kInstructionBytes != 0) {
    fail("{} is at {:#x}, where no instruction can be", what, address);
  }
}

void check_tile(const Executable& executable, const TileImage& image) {
  check_segments(executable, image);
  if (!image.entries.empty() && image.entries.size() != executable.entry_points.size()) {
    fail("it has {} start addresses for {} entry points", image.entries.size(),
         executable.entry_points.size());
  }
  for (const uint32_t entry : image.entries) {
    check_instruction_address(executable.target, entry, "an entry point");
  }
  for (const StepMark& mark : image.marks) {
    check_index(mark.step, executable.steps.size(), "step");
    check_instruction_address(executable.target, mark.address, "a step mark");
  }
  if (!std::ranges::is_sorted(image.marks, {}, &StepMark::address)) {
    fail("its step marks are out of order");
  }
  if (image.peak_bytes > executable.target.tile_bytes) {
    fail("it needs {} bytes but has {}", image.peak_bytes, executable.target.tile_bytes);
  }
}

/// The lowest and highest element that a nest of loops touches on one side.
struct Reach {
  int64_t low = 0;
  int64_t high = 0;

  void extend(int64_t count, int64_t stride) {
    int64_t span = 0;
    int64_t& side = stride < 0 ? low : high;
    if (__builtin_mul_overflow(count - 1, stride, &span) ||
        __builtin_add_overflow(side, span, &side)) {
      fail("a block's strides overflow");
    }
  }
};

void check_block(const Target& target, const HostBlock& block, int64_t host_elements,
                 int64_t element_bytes) {
  const int64_t tile_elements = target.tile_bytes / element_bytes;
  Reach host{block.first_element, block.first_element};
  Reach tile;
  int64_t elements = 1;
  for (const CopyLoop& loop : block.loops) {
    if (loop.count < 0) fail("a block has a loop of {} steps", loop.count);
    if (loop.count == 0) return;
    if (__builtin_mul_overflow(elements, loop.count, &elements) || elements > tile_elements) {
      fail("a block on tile {} has more elements than a tile can hold", block.tile);
    }
    host.extend(loop.count, loop.from_stride);
    tile.extend(loop.count, loop.to_stride);
  }
  if (host.low < 0 || host.high >= host_elements) {
    fail("the block on tile {} covers elements {} to {}, but there are {}", block.tile, host.low,
         host.high, host_elements);
  }
  const int64_t offset = int64_t{block.address} - target.memory_base;
  if (offset < 0 || offset % element_bytes != 0 || tile.low < -offset / element_bytes ||
      tile.high >= tile_elements - offset / element_bytes) {
    fail("the block at {:#x} on tile {} is misaligned or outside memory", block.address,
         block.tile);
  }
}

void check_mapping(const Executable& executable, const HostMapping& mapping, int64_t slices) {
  if (static_cast<int>(mapping.type.dtype) >= kDTypeCount ||
      static_cast<int>(mapping.device_dtype) >= kDTypeCount ||
      device_type(mapping.device_dtype) != mapping.device_dtype) {
    fail("its element type is not one that tiles hold");
  }
  if (mapping.type.shape.size() > kMaxTensorAxes) {
    fail("it has {} axes, and the limit is {}", mapping.type.shape.size(), kMaxTensorAxes);
  }
  const int64_t elements = element_count(mapping.type.shape);
  if (elements > kMaxTensorBytes / device_size_of(mapping.device_dtype)) {
    fail("it is {}, but the host link carries at most {} bytes of a tensor",
         to_string(mapping.type), with_commas(kMaxTensorBytes));
  }
  if (slices < 1 || elements % slices != 0) {
    fail("{} elements do not make {} equal slices", elements, slices);
  }
  for (const HostBlock& block : mapping.blocks) {
    check_index(block.tile, executable.tiles.size(), "tile");
    check_block(executable.target, block, elements / slices, device_size_of(mapping.device_dtype));
  }
}

void check_streams_exist(const Executable& executable, const std::vector<uint32_t>& streams) {
  for (const uint32_t stream : streams) check_index(stream, executable.streams.size(), "stream");
}

void check_interface(const Executable& executable) {
  for (const Stream& stream : executable.streams) {
    within([&] { return fmt::format("stream '{}'", stream.mapping.name); },
           [&] { check_mapping(executable, stream.mapping, stream.slices); });
  }
  for (const HostMapping& variable : executable.variables) {
    within([&] { return fmt::format("variable '{}'", variable.name); },
           [&] { check_mapping(executable, variable, 1); });
  }
  for (const HostTransfer& transfer : executable.host_transfers) {
    within([] { return "a host transfer"; },
           [&] { check_streams_exist(executable, transfer.streams); });
  }
  if (executable.entry_points.empty()) fail("the program has no entry point");
  for (const EntryPoint& entry : executable.entry_points) {
    within([&] { return fmt::format("entry point '{}'", entry.name); },
           [&] { check_streams_exist(executable, entry.streams); });
  }
}

/// One end of a link copy.
struct LinkEnd {
  uint32_t tile = 0;
  uint64_t begin = 0;
  uint64_t end = 0;
  bool is_written = false;
};

void check_link_end(const Executable& executable, const LinkEnd& side) {
  check_index(side.tile, executable.tiles.size(), "tile");
  const Target& target = executable.target;
  if (side.begin % sizeof(uint32_t) != 0 || side.begin < target.memory_base ||
      side.end > target.memory_end()) {
    fail("the words from {:#x} to {:#x} on tile {} are misaligned or outside memory", side.begin,
         side.end, side.tile);
  }
}

/// `ends` holds no empty ones.
void check_link_overlaps(std::vector<LinkEnd> ends) {
  std::ranges::sort(ends, {}, [](const LinkEnd& side) { return std::tie(side.tile, side.begin); });
  uint64_t used_to = 0;
  uint64_t written_to = 0;
  for (size_t i = 0; i < ends.size(); ++i) {
    const LinkEnd& side = ends[i];
    if (i > 0 && side.tile != ends[i - 1].tile) used_to = written_to = 0;
    if (side.begin < (side.is_written ? used_to : written_to)) {
      fail("one copy writes {:#x} on tile {}, and another reads or writes it", side.begin,
           side.tile);
    }
    used_to = std::max(used_to, side.end);
    if (side.is_written) written_to = side.end;
  }
}

void check_link_transfer(const Executable& executable, const LinkTransfer& transfer,
                         std::span<const uint64_t> code_ends) {
  const Target& target = executable.target;
  std::vector<LinkEnd> ends;
  for (const LinkCopy& copy : transfer.copies) {
    const uint64_t bytes = uint64_t{copy.words} * sizeof(uint32_t);
    const LinkEnd from{copy.from_tile, copy.from_address, copy.from_address + bytes, false};
    const LinkEnd to{copy.to_tile, copy.to_address, copy.to_address + bytes, true};
    check_link_end(executable, from);
    check_link_end(executable, to);
    if (target.ipu_of(from.tile) == target.ipu_of(to.tile)) {
      fail("tiles {} and {} are both on IPU {}; use an exchange within a chip", from.tile, to.tile,
           target.ipu_of(to.tile));
    }
    if (to.begin < code_ends[to.tile]) {
      fail("it writes {:#x} on tile {}, whose code runs to {:#x}", to.begin, to.tile,
           code_ends[to.tile]);
    }
    if (bytes > 0) ends.insert(ends.end(), {from, to});
  }
  check_link_overlaps(std::move(ends));
}

/// The tiles' segments have been checked.
void check_link_transfers(const Executable& executable) {
  std::vector<uint64_t> code_ends;
  for (const TileImage& image : executable.tiles) {
    uint64_t& end = code_ends.emplace_back();
    for (const Segment& segment : image.segments) {
      const Blob& blob = executable.blobs[segment.blob];
      if (blob.is_code) end = segment.address + blob.bytes.size();
    }
  }
  for (size_t index = 0; index < executable.link_transfers.size(); ++index) {
    within([&] { return fmt::format("link transfer {}", index); },
           [&] { check_link_transfer(executable, executable.link_transfers[index], code_ends); });
  }
}

void check_step(const Executable& executable, const StepLabel& step) {
  if (step.kind > StepKind::Host) fail("its kind is unknown");
  if (step.op != StepLabel::kNoOp) check_index(step.op, executable.ops.size(), "op");
  if (step.flops < 0) fail("it has {} flops", step.flops);
  if (step.bytes < 0) fail("it moves {} bytes", step.bytes);
}

void check_source(const CodeSource& source) {
  for (const SourceLine& line : source.lines) check_index(line.file, source.files.size(), "file");
  if (!std::ranges::is_sorted(source.lines, {}, &SourceLine::offset)) fail("it is out of order");
}

void check_memory_plan(const Target& target, const MemoryPlan& plan) {
  if (std::ssize(plan.tiles) != target.tiles) {
    fail("it has {} tiles, but a chip has {}", plan.tiles.size(), target.tiles);
  }
  check_index(plan.fullest_tile, plan.tiles.size(), "tile");
  const auto check_variables = [&](const std::vector<LiveBytes>& variables) {
    for (const LiveBytes& live : variables) {
      check_index(live.name, plan.names.size(), "name");
      check_index(std::max(live.first_step, live.last_step), plan.steps.size(), "step");
    }
  };
  check_variables(plan.fullest_tile_variables);
  for (const TileMemoryUse& tile : plan.tiles) {
    check_index(tile.peak_step, plan.steps.size(), "step");
    check_variables(tile.largest);
  }
}

}  // namespace

void validate(const Executable& executable) {
  const auto tiles = static_cast<size_t>(executable.target.total_tiles());
  if (executable.tiles.size() != tiles) {
    fail("the program has {} tile images for {} tiles", executable.tiles.size(), tiles);
  }
  check_interface(executable);
  for (size_t tile = 0; tile < tiles; ++tile) {
    within([&] { return fmt::format("tile {}", tile); },
           [&] { check_tile(executable, executable.tiles[tile]); });
  }
  check_link_transfers(executable);
  for (const Blob& blob : executable.blobs) {
    within([&] { return fmt::format("the source of '{}'", blob.name); },
           [&] { check_source(blob.source); });
  }
  for (const StepLabel& step : executable.steps) {
    within([&] { return fmt::format("step '{}'", step.name); },
           [&] { check_step(executable, step); });
  }
  for (const MemoryPlan& plan : executable.memory_plans) {
    within([] { return "a memory plan"; }, [&] { check_memory_plan(executable.target, plan); });
  }
}

}  // namespace ipusim
