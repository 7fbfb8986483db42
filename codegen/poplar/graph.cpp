#include "codegen/poplar/graph.h"

#include <algorithm>
#include <filesystem>

#include "codegen/codelets/user_codelet.h"
#include "codegen/layout/chunks.h"
#include "codegen/link/machine.h"
#include "codegen/poplar/connections.h"
#include "codegen/poplar/emitter.h"
#include "support/error.h"
#include "support/files.h"
#include "support/log.h"
#include "support/text.h"

namespace ipusim::poplar {
namespace {

template <typename List>
int32_t last_index(const List& list) {
  return static_cast<int32_t>(list.size() - 1);
}

int32_t checked_tile(int64_t tile, const Target& target) {
  if (tile < 0 || tile >= target.tiles) {
    fail("there is no tile {}: the target has {}", tile, counted(target.tiles, "tile"));
  }
  return static_cast<int32_t>(tile);
}

void check_variable(const GraphState& graph, const TensorType& type, const std::string& name) {
  if (name.empty()) fail("a variable needs a name");
  const std::string what = fmt::format("the variable '{}'", printable(name));
  if (graph.variable_names.contains(name)) fail("{} exists already", what);
  require_device_type(type.dtype, what);
  graph.check_size(type, what);
}

int32_t keep_codelet(GraphState& graph, const std::string& name, ipusim::Codelet code,
                     const std::vector<Field>& fields, RunsOn runs_on) {
  code.name = name;
  if (runs_on == RunsOn::Supervisor) code.kind = ipusim::Codelet::Kind::Supervisor;
  graph.codelets.push_back({std::move(code), fields});
  return last_index(graph.codelets);
}

}  // namespace

Graph::Graph(const Target& target) : state_(std::make_shared<GraphState>()) {
  if (target.ipus != 1) fail("a graph is for one chip, but the target has ipus={}", target.ipus);
  state_->target = target;
}

const Target& Graph::target() const { return state_->target; }

Tensor Graph::add_variable(DType dtype, const Shape& shape, const std::string& name) {
  const TensorType type{dtype, shape};
  check_variable(*state_, type, name);
  std::vector<UserVariable>& variables = state_->variables;
  const int64_t first = variables.empty() ? 0 : variables.back().elements.end;
  View& whole = state_->views.emplace_back(View{.type = type, .numbers = {dtype, shape}});
  if (element_count(shape) > 0) {
    Piece& piece = whole.numbers.pieces.emplace_back(whole_box(shape));
    piece.variable = 0;
    piece.offset = first;
  }
  variables.push_back(
      {name, type, {first, first + element_count(shape)}, last_index(state_->views)});
  state_->variable_names.insert(name);
  return Tensor({state_, variables.back().view});
}

Tensor Graph::add_variable(const HostTensor& initial, const std::string& name) {
  const auto& [dtype, shape] = initial.type;
  check_variable(*state_, initial.type, name);
  if (std::ssize(initial.bytes) != element_count(shape) * size_of(dtype)) {
    fail("the value of '{}' is {}, but has {} bytes", printable(name), to_string(initial.type),
         initial.bytes.size());
  }
  Tensor tensor = add_variable(dtype, shape, name);
  state_->variables.back().initial = initial;
  return tensor;
}

Tensor Graph::add_constant(const HostTensor& value, const std::string& name) {
  Tensor tensor = add_variable(value, name);
  state_->variables.back().is_constant = true;
  state_->constants.assign(state_->reading(tensor, name).reads, 0);
  return tensor;
}

void Graph::set_tile_mapping(const Tensor& tensor, int64_t tile) {
  state_->tiles.assign(state_->reading(tensor, "the tensor").reads, checked_tile(tile, target()));
}

void Graph::map_linearly(const Tensor& tensor, int64_t grain) {
  state_->own(tensor.handle(), "the tensor");
  if (grain < 1) fail("the grain is {}, but must be at least 1", grain);
  const Tensor flat = tensor.flatten();
  grain = std::min(grain, std::max<int64_t>(flat.size(), 1));
  const std::vector<int64_t> cuts = even_cuts(flat.size(), grain, target().tiles);
  for (int64_t tile = 0; tile + 1 < std::ssize(cuts); ++tile) {
    set_tile_mapping(flat.slice(cuts[tile], cuts[tile + 1]), tile);
  }
}

Codelet Graph::add_codelet(const std::string& path, const std::vector<Field>& fields,
                           RunsOn runs_on) {
  ipusim::Codelet code = assemble_user_codelet(read_text_file(path), path, fields, target());
  const std::string name = std::filesystem::path(path).stem().string();
  return {{state_, keep_codelet(*state_, name, std::move(code), fields, runs_on)}};
}

Codelet Graph::add_codelet_source(const std::string& name, const std::string& source,
                                  const std::vector<Field>& fields, RunsOn runs_on) {
  if (name.empty()) fail("a codelet needs a name");
  ipusim::Codelet code = assemble_user_codelet(source, name, fields, target());
  return {{state_, keep_codelet(*state_, name, std::move(code), fields, runs_on)}};
}

ComputeSet Graph::add_compute_set(const std::string& name) {
  if (name.empty()) fail("a compute set needs a name");
  state_->compute_sets.push_back({name});
  return {{state_, last_index(state_->compute_sets)}};
}

void Graph::add_vertex(const ComputeSet& set, const Codelet& codelet, int64_t tile,
                       const Connections& connections) {
  UserComputeSet& home = state_->compute_sets[state_->own(set.handle, "the compute set")];
  const UserVertex vertex{state_->own(codelet.handle, "the codelet"), checked_tile(tile, target())};
  const auto located = [&](const Error& error) {
    return fmt::format("the vertex of '{}' on tile {} in the compute set '{}': {}",
                       printable(state_->codelets[vertex.codelet].code.name), tile,
                       printable(home.name), error.what());
  };
  try {
    connect_vertex(*state_, vertex, connections, home);
  } catch (const OutOfMemoryError& error) {
    throw OutOfMemoryError(located(error));
  } catch (const Error& error) {
    throw Error(located(error));
  }
}

Executable Graph::compile(const Sequence& program) const {
  configure_logging();
  Program tiles(target());
  emit_program(*state_, program, tiles);
  if (tiles.steps.empty()) fail("the program does nothing: it needs a vertex, a copy or a stream");
  if (log_enabled(LogModule::Poputil, LogLevel::Trace)) {
    log(LogModule::Poputil, LogLevel::Trace, "Tile program:\n" + to_string(tiles));
  }
  MachineProgram machine{target(), {&tiles}};
  for (const UnlinkedStream& stream : tiles.streams) {
    (stream.is_input ? machine.inputs : machine.outputs).push_back(stream.place.mapping.name);
  }
  machine.advice = {"program",
                    "map its variables to more tiles, or give its vertices smaller tensors"};
  return link_machine(machine, [](double) {});
}

}  // namespace ipusim::poplar
