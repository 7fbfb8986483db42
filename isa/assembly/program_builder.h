#pragma once

#include <map>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "isa/assembly/syntax.h"
#include "isa/executable.h"

namespace ipusim::assembly {

/// A Mapping, worked out for one tile.
struct PlacedMapping {
  TensorType type;
  int64_t slices = 1;
  int64_t transfer = 0;
  HostBlock block;
};

/// Gathers what tiles share: equal blobs, and steps, tensors and entry points of the same name.
class ProgramBuilder {
 public:
  ProgramBuilder(const Target& target, const std::vector<std::string>& entry_points);

  TileImage& tile(int index) { return program_.tiles[index]; }

  uint32_t add_blob(Blob blob);
  uint32_t add_name(std::string_view name);
  uint32_t add_step(const Location& at, const Step& step, int64_t flops);
  void add_mapping(const Location& at, const Mapping& mapping, const PlacedMapping& placed);
  void add_link_copy(size_t transfer, const LinkCopy& copy);

  Executable finish() &&;

 private:
  struct Declaration {
    Location at;
    const Mapping* mapping = nullptr;
    PlacedMapping placed;
    uint32_t index = 0;  ///< among the streams or the variables
  };

  uint32_t declare(const Mapping& mapping, const PlacedMapping& placed);
  void give_streams_to_entry_points();

  Executable program_;
  std::unordered_multimap<size_t, uint32_t> blobs_by_hash_;
  std::map<std::string, uint32_t> names_;
  std::map<std::string, uint32_t> steps_;
  std::map<std::string, int32_t> ops_;
  std::map<std::pair<Mapping::Role, std::string>, Declaration> tensors_;
};

}  // namespace ipusim::assembly
