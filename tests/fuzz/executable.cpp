// .ipux files: loading, listing, symbols, and a brief run with its checks, profiles and trace.
#include "isa/executable.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "isa/disassembler.h"
#include "isa/tile_symbols.h"
#include "sim/check/checker.h"
#include "sim/debug/instruction_profile.h"
#include "sim/device.h"
#include "tests/fuzz/fuzz.h"
#include "traces/profile.h"
#include "traces/summary.h"
#include "traces/trace.h"

namespace ipusim::testing {
namespace {

// Larger programs are loaded but not run, since they would take the fuzzer's time.
constexpr int kMostTiles = 16;
constexpr int64_t kMostElements = 1 << 16;
constexpr int64_t kMostCycles = 40'000;

/// Gives the header the body's length and checksum, as docs/formats.md defines them.
void mend_header(std::vector<std::byte>& file) {
  constexpr size_t kLengthAt = 16;
  constexpr size_t kBodyAt = 32;
  if (file.size() < kBodyAt) return;
  const uint64_t length = file.size() - kBodyAt;
  uint64_t sum = length;
  for (size_t at = kBodyAt; at < file.size(); at += sizeof sum) {
    uint64_t word = 0;
    std::memcpy(&word, &file[at], std::min(sizeof word, file.size() - at));
    sum = std::rotl((sum ^ word) * 0x9e3779b97f4a7c15, 29);
  }
  std::memcpy(&file[kLengthAt], &length, sizeof length);
  std::memcpy(&file[kLengthAt + sizeof length], &sum, sizeof sum);
}

bool is_small(const HostMapping& mapping) {
  return element_count(mapping.type.shape) <= kMostElements;
}

void run_briefly(const std::shared_ptr<const Executable>& program, EngineKind engine) {
  Device device(program, {.engine = engine, .threads = 1});
  for (const HostMapping& variable : program->variables) {
    if (!is_small(variable)) continue;
    is_accepted([&] { device.write_variable(variable.name, device.read_variable(variable.name)); });
  }
  NamedTensors inputs;
  for (const uint32_t index : program->entry_points.front().streams) {
    const Stream& stream = program->streams[index];
    if (!is_small(stream.mapping)) return;
    if (stream.is_input) inputs[stream.mapping.name] = HostTensor::zeros(stream.mapping.type);
  }
  RunOptions options{.max_cycles = kMostCycles, .record_tiles = true};
  Checker checker(*program);
  InstructionProfile profile(*program);
  if (engine == EngineKind::Reference) {
    checker.attach(options);
    profile.attach(options);
  }
  RunRecord record;
  const bool ended = is_accepted([&] { record = device.run(std::move(inputs), options).record; });
  checker.take_findings();
  profile.listing();
  if (!ended) return;
  run_summary(*program, record);
  profile_json(*program, record);
  trace_json(*program, record);
}

void use_every_way(const std::vector<std::byte>& file) {
  const auto program = std::make_shared<const Executable>(deserialize(file, "the file"));
  memory_summary(*program);
  if (program->target.total_tiles() > kMostTiles) return;
  for (int tile = 0; tile < program->target.total_tiles(); ++tile) {
    is_accepted([&] { unpack_symbols(*program, tile); });
  }
  is_accepted([&] { disassemble(*program); });
  run_briefly(program, file.size() % 4 == 0 ? EngineKind::Reference : EngineKind::Fast);
}

}  // namespace
}  // namespace ipusim::testing

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace ipusim::testing;
  std::vector<std::byte> file = bytes_of(data, size);
  is_accepted([&] { ipusim::deserialize(file, "the file"); });
  mend_header(file);
  is_accepted([&] { use_every_way(file); });
  return 0;
}
