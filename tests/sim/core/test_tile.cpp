#include "tests/sim/core/test_tile.h"

#include <fmt/core.h>

#include <algorithm>

#include "isa/assembler.h"
#include "isa/instruction.h"

namespace ipusim::testing {
namespace {

std::string describe(const ExchangeEvents& events) {
  std::string text;
  for (const SendEvent& send : events.sends) {
    text += fmt::format("send {}{} from {:#x} @{}, ", send.words, send.is_wide ? " wide" : "",
                        send.address, send.cycle);
  }
  for (const MuxEvent& mux : events.muxes) {
    text += fmt::format("listen to {}{} @{}, ", mux.source, mux.is_wide ? " wide" : "", mux.cycle);
  }
  for (const PointerEvent& pointer : events.pointers) {
    text += fmt::format("point at {:#x} @{}, ", pointer.address, pointer.cycle);
  }
  return text;
}

std::string describe(const TileFault& fault) {
  const std::string thread = fault.worker == TileFault::kSupervisor
                                 ? "supervisor"
                                 : fmt::format("worker {}", fault.worker);
  return fmt::format("{} in {} @{}", to_string(fault.kind), thread, fault.cycle);
}

std::string move_registers(const char* mnemonic) {
  std::string text;
  for (int i = 0; i < kGeneralMainRegisters + kGeneralAuxRegisters; ++i) {
    const bool is_main = i < kGeneralMainRegisters;
    text += fmt::format("{} ${}{}, $m13, $m15, {}\n", mnemonic, is_main ? 'm' : 'a',
                        is_main ? i : i - kGeneralMainRegisters, i);
  }
  return text;
}

}  // namespace

std::vector<Engine> all_engines() {
  std::vector<Engine> engines(1);
  for (const VectorLevel level : {VectorLevel::Portable, VectorLevel::Avx2, VectorLevel::Avx512}) {
    if (level <= host_vector_level()) engines.push_back({EngineKind::Fast, level});
  }
  return engines;
}

Target test_target(const std::string& preset) {
  return with_tiles(load_target(preset), TestTile::kTile + 1);
}

Executable assemble_tile(const std::string& source, const Target& target) {
  return assemble(fmt::format(".tiles {}\n{}\n", TestTile::kTile, source), target, "test.s");
}

TestTile::TestTile(const Executable& program, Engine engine)
    : guarded(program.target.tile_bytes),
      memory(guarded.bytes()),
      code(program.target, program.blobs, engine.level),
      core(program.target, kTile, memory, program.tiles[kTile], code, engine.kind),
      base_(program.target.memory_base) {
  for (const Segment& segment : program.tiles[kTile].segments) {
    write(segment.address, program.blobs[segment.blob].bytes);
  }
  core.start(program.tiles[kTile].entries[0], 0);
}

std::string TestTile::run(int64_t limit) {
  std::string text;
  while (true) {
    const TileStop stop = core.run(limit);
    for (const PassedMark& mark : core.passed_marks()) {
      text += fmt::format("step {} @{}, ", mark.step, mark.cycle);
    }
    core.passed_marks().clear();
    switch (stop.reason) {
      case StopReason::End:
        return text + fmt::format("end @{}", stop.cycle);
      case StopReason::Fault:
        return text + describe(core.fault());
      case StopReason::CycleLimit:
        return text + fmt::format("limit @{}", stop.cycle);
      case StopReason::SyncReceive:
        text += describe(core.exchange_events()) + fmt::format("receive @{}, ", stop.cycle);
        core.resume(stop.cycle + 1);
        continue;
      case StopReason::SyncInternal:
        text += fmt::format("barrier @{}, ", stop.cycle);
        break;
      case StopReason::SyncHost:
        text += fmt::format("transfer {} @{}, ", core.host_transfer(), stop.cycle);
        break;
      case StopReason::SyncExternal:
        text += fmt::format("link transfer {} @{}, ", core.link_transfer(), stop.cycle);
        break;
    }
    core.resume(stop.cycle + kBarrierCycles);
  }
}

std::string on_one_worker(const std::string& body) {
  return "setzi $m0, worker; setzi $m1, 0x60000; run $m0, $m1, 0; exitz $m15\nworker:\n" + body +
         "\n";
}

std::string store_registers() { return move_registers("st32"); }
std::string load_registers() { return move_registers("ld32"); }

}  // namespace ipusim::testing
