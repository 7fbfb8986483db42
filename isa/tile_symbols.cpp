// Neighbouring records are alike, so most fields are stored as the change from the record before.
#include "isa/tile_symbols.h"

#include "isa/varint.h"

namespace ipusim {
namespace {

class Packer {
 public:
  void number(uint32_t value) { append_varint(bytes, value); }
  void change(uint32_t value, uint32_t before) {
    append_varint(bytes, zigzag(static_cast<int32_t>(value - before)));
  }
  template <typename T>
  void length(const std::vector<T>& list) {
    append_varint(bytes, list.size());
  }

  std::vector<std::byte> bytes;
};

class Unpacker {
 public:
  explicit Unpacker(std::span<const std::byte> bytes) : rest_(bytes) {}

  template <typename T>
  void number(T& value) {
    value = static_cast<T>(take_varint(rest_));
  }
  void change(uint32_t& value, uint32_t before) {
    value = before + static_cast<uint32_t>(unzigzag(take_varint(rest_)));
  }
  template <typename T>
  void length(std::vector<T>& list) {
    const uint64_t size = take_varint(rest_);
    if (size > rest_.size()) fail("a list of {} items is longer than its bytes", size);
    list.resize(size);
  }

 private:
  std::span<const std::byte> rest_;
};

template <typename Symbols, typename Coder>
void code_symbols(Symbols& symbols, Coder& coder) {
  coder.length(symbols.variables);
  TileVariable before;
  for (auto& variable : symbols.variables) {
    coder.change(variable.name, before.name);
    coder.change(variable.address, before.address);
    coder.number(variable.bytes);
    coder.number(variable.is_preset);
    coder.change(variable.live.begin, before.live.begin);
    coder.change(variable.live.end, variable.live.begin);
    before = variable;
  }
  coder.length(symbols.vertices);
  uint32_t launch_end = 0;
  uint32_t state_end = 0;
  uint32_t last_variable = 0;
  for (auto& vertex : symbols.vertices) {
    coder.change(vertex.launch.begin, launch_end);
    coder.change(vertex.launch.end, vertex.launch.begin);
    coder.change(vertex.state_address, state_end);
    coder.number(vertex.state_bytes);
    coder.length(vertex.variables);
    for (auto& variable : vertex.variables) {
      coder.change(variable, last_variable);
      last_variable = variable;
    }
    launch_end = vertex.launch.end;
    state_end = vertex.state_address + vertex.state_bytes;
  }
}

void check_symbols(const TileSymbols& symbols, const Executable& executable) {
  const Target& target = executable.target;
  for (const TileVariable& variable : symbols.variables) {
    if (variable.name >= executable.symbol_names.size()) fail("there is no name {}", variable.name);
    if (variable.address < target.memory_base ||
        uint64_t{variable.address} + variable.bytes > target.memory_end()) {
      fail("{} bytes at {:#x} are outside memory", variable.bytes, variable.address);
    }
  }
  for (const TileVertex& vertex : symbols.vertices) {
    for (const uint32_t variable : vertex.variables) {
      if (variable >= symbols.variables.size()) fail("there is no variable {}", variable);
    }
  }
}

}  // namespace

std::vector<std::byte> pack_symbols(const TileSymbols& symbols) {
  if (symbols == TileSymbols{}) return {};
  Packer packer;
  code_symbols(symbols, packer);
  packer.bytes.shrink_to_fit();
  return std::move(packer.bytes);
}

TileSymbols unpack_symbols(const Executable& executable, int tile) {
  const TileImage& image = executable.tiles[tile];
  TileSymbols symbols;
  if (image.symbols.empty()) return symbols;
  try {
    Unpacker unpacker(image.symbols);
    code_symbols(symbols, unpacker);
    for (TileVariable& variable : symbols.variables) variable.name += image.first_name;
    check_symbols(symbols, executable);
  } catch (const Error& error) {
    fail("the symbols of tile {} are damaged: {}", tile, error.what());
  }
  return symbols;
}

}  // namespace ipusim
