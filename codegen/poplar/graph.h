// A Poplar-style way into the compiler's tile program. docs/codelets.md is the manual.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "codegen/poplar/field.h"
#include "codegen/poplar/program.h"
#include "codegen/poplar/tensor.h"
#include "isa/executable.h"
#include "isa/target.h"

namespace ipusim::poplar {

struct Codelet {
  Handle handle;
};

/// The threads that start at a codelet's first instruction.
enum class RunsOn : uint8_t { Workers, Supervisor };

/// What a vertex has in a field of its codelet.
using Connection = std::variant<Tensor, int64_t, double>;
using Connections = std::map<std::string, Connection>;

/// A function that throws Error leaves the graph as it was. One thread at a time may use a graph
/// and its tensors.
class Graph {
 public:
  /// For one chip.
  explicit Graph(const Target& target);

  const Target& target() const;

  /// A variable keeps its values from run to run, and a Device reads and writes it by name.
  Tensor add_variable(DType dtype, const Shape& shape, const std::string& name);
  Tensor add_variable(const HostTensor& initial, const std::string& name);
  Tensor add_constant(const HostTensor& value, const std::string& name);

  /// Every element needs a tile, and the last one given holds.
  void set_tile_mapping(const Tensor& tensor, int64_t tile);
  /// Spreads the elements evenly over the tiles, in row-major order and in whole `grain`s.
  void map_linearly(const Tensor& tensor, int64_t grain = 1);

  /// From an assembly file, whose stem becomes its name.
  Codelet add_codelet(const std::string& path, const std::vector<Field>& fields,
                      RunsOn runs_on = RunsOn::Workers);
  Codelet add_codelet_source(const std::string& name, const std::string& source,
                             const std::vector<Field>& fields, RunsOn runs_on = RunsOn::Workers);

  ComputeSet add_compute_set(const std::string& name);
  /// Tensors may lie anywhere: what is not in place on the tile is copied there and back.
  void add_vertex(const ComputeSet& set, const Codelet& codelet, int64_t tile,
                  const Connections& connections);

  /// Throws OutOfMemoryError if it does not fit.
  Executable compile(const Sequence& program) const;

 private:
  std::shared_ptr<GraphState> state_;
};

}  // namespace ipusim::poplar
