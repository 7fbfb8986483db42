// Arbitrary instruction words. The first word of an input chooses a machine, and the rest are a
// program. The sanitizers cannot see into generated host code, so this guards tile memory itself,
// and holds the fast engine to the reference one.
#include <algorithm>
#include <cstring>
#include <memory>
#include <set>

#include "sim/check/checker.h"
#include "sim/core/tile_core.h"
#include "sim/core/tile_observer.h"
#include "sim/device.h"
#include "tests/fuzz/fuzz.h"
#include "tests/sim/core/guarded_memory.h"
#include "tests/sim/core/random_programs.h"
#include "tests/sim/core/test_tile.h"

namespace ipusim::testing {
namespace {

constexpr int64_t kSlotsOfEachWorker = 3000;
constexpr int64_t kBarrierCycles = 100;

/// Mk2's memory, which is whole pages. With one worker no two threads run at once, so none race.
Target chosen_target(uint32_t choice) {
  static const Target mk2 = test_target();
  Target target = mk2;
  if ((choice & 1) == 0) target.workers = 1;
  if ((choice & 6) == 6) target.amp_units = 8;
  if ((choice & 24) == 24) target.exchange_bytes_per_cycle = 1 << (choice >> 5 & 7);
  return target;
}

/// Threads may race if two of them use memory, and one stores.
class RaceWatch final : public TileObserver {
 public:
  void before_issue(const IssueView& issue) override {
    if (issue.main.row == nullptr || issue.main.row->memory == MemoryUse::None) return;
    // Weights are loaded only while no worker runs.
    if (issue.main.row->pipe == Pipe::Supervisor) return;
    threads_.insert(issue.worker);
    stores_ |= issue.main.row->memory == MemoryUse::Store;
  }

  bool may_race() const { return stores_ && threads_.size() > 1; }

 private:
  std::set<int> threads_;
  bool stores_ = false;
};

struct History {
  std::vector<int64_t> events;
  std::optional<TileFault> fault;
  bool syncs = false;

  bool operator==(const History&) const = default;

  void note(std::initializer_list<int64_t> numbers) { events.insert(events.end(), numbers); }
};

History run_alone(const Executable& program, Engine engine, std::span<std::byte> memory,
                  TileObserver* observer) {
  const Target& target = program.target;
  static const std::vector<uint32_t> data = [&] {
    Dice dice(1);
    return random_data(dice, target.tile_bytes / sizeof(uint32_t), 20);
  }();
  std::memcpy(memory.data(), data.data(), memory.size());
  std::ranges::copy(program.blobs[0].bytes, memory.begin());
  const CodeCache code(target, program.blobs, engine.level);
  TileCore core(target, TestTile::kTile, memory, program.tiles[0], code, engine.kind);
  core.observe(observer);
  core.start(target.memory_base, 0);

  History history;
  while (true) {
    const TileStop stop = core.run(kSlotsOfEachWorker * target.workers);
    history.note({static_cast<int64_t>(stop.reason), stop.cycle});
    if (stop.reason == StopReason::Fault) {
      history.fault = core.fault();
      return history;
    }
    history.note({core.instructions_retired()});
    if (stop.reason == StopReason::End || stop.reason == StopReason::CycleLimit) return history;
    history.syncs = true;
    const ExchangeEvents& events = core.exchange_events();
    for (const SendEvent& send : events.sends) history.note({send.cycle, send.address, send.words});
    for (const MuxEvent& mux : events.muxes) history.note({mux.cycle, mux.source, mux.is_wide});
    for (const PointerEvent& pointer : events.pointers) {
      history.note({pointer.cycle, pointer.address});
    }
    core.resume(stop.cycle + (stop.reason == StopReason::SyncReceive ? 1 : kBarrierCycles));
  }
}

Executable program_of(const Target& target, std::vector<std::byte> code) {
  Executable program{.target = target, .blobs = {{"code", true, std::move(code)}}};
  program.tiles.push_back({.segments = {{target.memory_base, 0}}, .entries = {target.memory_base}});
  program.entry_points.push_back({"main"});
  return program;
}

/// Returns whether the program reaches a `sync`, the only way out of its tile.
bool check_one_tile(const Executable& program) {
  static const GuardedMemory expected(program.target.tile_bytes);
  static const GuardedMemory actual(program.target.tile_bytes);
  RaceWatch watch;
  const History reference = run_alone(program, {}, expected.bytes(), &watch);
  for (const Engine engine : all_engines()) {
    if (engine.kind == EngineKind::Reference) continue;
    const History fast = run_alone(program, engine, actual.bytes(), nullptr);
    if (program.target.workers > 1 && watch.may_race()) continue;
    ensure(fast == reference, "the engines stop at the same cycles, for the same reasons");
    // After a fault, other threads of the fast engine may have run on.
    ensure(fast.fault || std::memcmp(actual.bytes().data(), expected.bytes().data(),
                                     actual.bytes().size()) == 0,
           "the engines leave the same memory");
  }
  return reference.syncs;
}

/// Two chips of six tiles, whose memories lie end to end on the host. The middle pair of each
/// runs the program. The others are idle, and hold canaries in the pages at both their ends.
class Machine {
 public:
  explicit Machine(Executable program) {
    Target& target = program.target = with_ipus(with_tiles(program.target, kTiles), 2);
    target.workers = 1;
    target.host_latency_cycles = target.global_sync_cycles = kBarrierCycles;
    const TileImage image = program.tiles[0];
    program.tiles.assign(target.total_tiles(), {});
    HostMapping canaries{"canaries", {DType::U32, {0}}, DType::U32};
    HostMapping edges{"edges", {DType::U32, {0}}, DType::U32};
    for (int tile = 0; tile < target.total_tiles(); ++tile) {
      const bool runs = tile % kTiles / 2 == 1;
      if (runs) program.tiles[tile] = image;
      add_page(runs ? edges : canaries, tile, target.memory_end() - kPageBytes);
      add_page(runs ? edges : canaries, tile, runs ? kBusyAddress : target.memory_base);
    }
    program.variables = {canaries, edges};
    for (const bool is_input : {true, false}) {
      Stream stream{edges, is_input, kSlices};
      stream.mapping.name = is_input ? "x" : "y";
      stream.mapping.type.shape[0] *= kSlices;
      program.streams.push_back(stream);
    }
    program.entry_points[0].streams = {0, 1};
    program.host_transfers = {{{0}}, {{1}}, {{0, 1}}};
    const uint32_t last = target.memory_end() - kPageBytes;
    program.link_transfers = {{{{2, kBusyAddress, kTiles + 3, last, kPageWords}}}};
    program_ = std::make_shared<const Executable>(std::move(program));
  }

  struct Outcome {
    std::string fault;
    NamedTensors tensors;
    int64_t instructions = 0;

    bool operator==(const Outcome&) const = default;
  };

  Outcome run(EngineKind engine, std::byte canary) const {
    Device device(program_, {.engine = engine, .threads = 1});
    const HostTensor canaries = filled(program_->variables[0], canary);
    device.write_variable("canaries", canaries);
    RunOptions options{.max_cycles = kSlotsOfEachWorker};
    Checker checker(*program_);
    if (engine == EngineKind::Reference) checker.attach(options);
    Outcome outcome;
    try {
      RunResult result =
          device.run({{"x", filled(program_->streams[0].mapping, std::byte{0x3C})}}, options);
      outcome = {"", std::move(result.outputs), result.record.instructions};
      outcome.tensors["edges"] = device.read_variable("edges");
    } catch (const Fault& fault) {
      outcome.fault = fault.what();
    }
    checker.take_findings();
    const HostTensor after = device.read_variable("canaries");
    ensure(std::memcmp(after.bytes.data(), canaries.bytes.data(), after.bytes.size()) == 0,
           "no program writes outside its tiles");
    return outcome;
  }

 private:
  static constexpr int kTiles = 6;
  static constexpr int kSlices = 2;
  static constexpr uint32_t kPageWords = 256;
  static constexpr uint32_t kPageBytes = kPageWords * sizeof(uint32_t);
  static constexpr uint32_t kBusyAddress = 0x84000;  // where the random programs keep their data

  static void add_page(HostMapping& mapping, int tile, uint32_t address) {
    int64_t& words = mapping.type.shape[0];
    mapping.blocks.push_back({static_cast<uint32_t>(tile), address, words, {{kPageWords, 1, 1}}});
    words += kPageWords;
  }

  static HostTensor filled(const HostMapping& mapping, std::byte value) {
    HostTensor tensor = HostTensor::zeros(mapping.type);
    std::memset(tensor.bytes.data(), static_cast<int>(value), tensor.bytes.size());
    return tensor;
  }

  std::shared_ptr<const Executable> program_;
};

}  // namespace
}  // namespace ipusim::testing

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace ipusim;
  using namespace ipusim::testing;
  const size_t words = std::min<size_t>(size / kInstructionBytes, 1 << 14);
  if (words < 2) return 0;
  const Executable program = program_of(
      chosen_target(data[0]), bytes_of(data + kInstructionBytes, (words - 1) * kInstructionBytes));
  // The whole machine is slow, but only there does the checker see a program.
  if (!check_one_tile(program) && data[1] % 4 != 0) return 0;
  // The canaries differ, so a program that reads one makes the outcomes differ too.
  const Machine machine(program);
  ensure(machine.run(EngineKind::Fast, std::byte{0xA5}) ==
             machine.run(EngineKind::Reference, std::byte{0x5A}),
         "the engines agree on a whole machine");
  return 0;
}
