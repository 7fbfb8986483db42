// One tile, loaded from assembly and driven without the rest of the chip.
#pragma once

#include <cstdint>
#include <cstring>
#include <string>
#include <vector>

#include "sim/core/tile_core.h"
#include "tests/sim/core/guarded_memory.h"

namespace ipusim::testing {

/// On mk2, where code starts and where the interleaved region does.
inline constexpr uint32_t kCode = 0x4C000;
inline constexpr uint32_t kInterleaved = 0x80000;

struct Engine {
  EngineKind kind = EngineKind::Reference;
  VectorLevel level = VectorLevel::Portable;
};

/// The reference engine, then the fast one at each vector level that this host has.
std::vector<Engine> all_engines();

/// Four tiles of a preset.
Target test_target(const std::string& preset = "mk2");

/// For the last tile, which is the one that TestTile runs.
Executable assemble_tile(const std::string& source, const Target& target = test_target());

class TestTile {
 public:
  static constexpr int kTile = 3;
  static constexpr int64_t kBarrierCycles = 100;

  /// Ready to run from cycle 0. `program` must outlive it.
  TestTile(const Executable& program, Engine engine);

  /// Runs to the end, a fault or `limit`, and describes each stop, mark and exchange event with
  /// its cycle. Barriers take kBarrierCycles, and `sync receive` one.
  std::string run(int64_t limit = 10'000'000);

  template <typename T>
  void write(uint32_t address, const std::vector<T>& values) {
    std::memcpy(&memory[address - base_], values.data(), values.size() * sizeof(T));
  }

  template <typename T>
  std::vector<T> read(uint32_t address, size_t count) const {
    std::vector<T> values(count);
    std::memcpy(values.data(), &memory[address - base_], count * sizeof(T));
    return values;
  }

  bool has_memory_of(const TestTile& other) const {
    return std::memcmp(memory.data(), other.memory.data(), memory.size()) == 0;
  }

  GuardedMemory guarded;
  std::span<std::byte> memory;
  CodeCache code;
  TileCore core;

 private:
  uint32_t base_;
};

/// A supervisor that runs `body` on one worker, and then ends.
std::string on_one_worker(const std::string& body);

/// Stores m0-m11 and then a0-a7 at the worker's m13, or loads them from there.
std::string store_registers();
std::string load_registers();

}  // namespace ipusim::testing
