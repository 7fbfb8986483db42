// All that an instruction can see and change.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>

#include "isa/csr.h"
#include "isa/instruction.h"
#include "isa/machine/amp.h"
#include "isa/machine/float_unit.h"
#include "isa/machine/tile_memory.h"

namespace ipusim {

/// Sixteen registers, of which only the first `Writable` take writes from instructions.
template <int Writable>
class RegisterFile {
 public:
  /// Four more registers, which nothing can name, swallow the other writes.
  static constexpr int kSink = 16;
  /// A pair that nothing can name, for an engine to keep an old value in.
  static constexpr int kSpare = 20;

  /// A T wider than 32 bits covers the following registers too.
  template <typename T = uint32_t>
  T get(int index) const {
    T value;
    std::memcpy(&value, &words_[index], sizeof(T));
    return value;
  }

  template <typename T>
  void set(int index, const T& value) {
    force(index < Writable ? index : kSink, value);
  }

  /// Writes a read-only register too.
  template <typename T>
  void force(int index, const T& value) {
    static_assert(sizeof(T) % sizeof(uint32_t) == 0 && sizeof(T) <= 4 * sizeof(uint32_t));
    std::memcpy(&words_[index], &value, sizeof(T));
  }

 private:
  alignas(16) std::array<uint32_t, kSpare + 2> words_{};
};

using MainRegisters = RegisterFile<kGeneralMainRegisters>;
using AuxRegisters = RegisterFile<kGeneralAuxRegisters>;

/// The parts of the tile that only the supervisor's instructions reach.
class SupervisorPort {
 public:
  virtual uint32_t read_csr(Csr csr) = 0;
  virtual void write_csr(Csr csr, uint32_t value) = 0;
  virtual void launch_one(uint32_t entry, uint32_t vertex_base) = 0;
  virtual void launch_all(uint32_t entry, uint32_t vertex_base, uint32_t stride) = 0;
  virtual void sync(Zone zone) = 0;
  virtual void load_weights(int first_word, int words) = 0;

  // An instruction first spends its cycles, by `idle` or `send`, then changes the receive side.
  virtual void idle(int cycles) = 0;
  virtual void send(int words, uint32_t address, bool is_wide) = 0;
  virtual void continue_send(int words) = 0;
  virtual void set_receive_pointer(uint32_t address) = 0;
  virtual void set_source(uint32_t tile) = 0;

 protected:
  ~SupervisorPort() = default;
};

/// Where an instruction sends its context next.
enum class Flow : uint8_t {
  Next,
  Branch,  ///< by `flow_value` words
  Jump,    ///< to the address `flow_value`
  Repeat,  ///< through the following body `flow_value` times
  Exit,
};

/// A worker or the supervisor.
struct Context {
  Context(const TileMemory& tile_memory, Weights& tile_weights)
      : memory(tile_memory), weights(&tile_weights) {}

  void transfer(Flow kind, uint32_t value = 0) {
    flow = kind;
    flow_value = value;
  }

  MainRegisters m;
  AuxRegisters a;
  TileMemory memory;

  Flow flow = Flow::Next;  ///< the engine acts on it and resets it
  uint32_t flow_value = 0;
  uint32_t next_pc = 0;  ///< just past the instruction or bundle in hand
  int64_t cycle = 0;     ///< in which that issues

  FloatUnit fp;
  float tas = 0;
  Accumulators accumulators;
  Weights* weights;

  uint32_t worker = 0;
  SupervisorPort* supervisor = nullptr;  ///< null in a worker
};

}  // namespace ipusim
