#include "codegen/poplar/emitter.h"

#include <algorithm>
#include <set>
#include <utility>

#include "codegen/layout/chunks.h"
#include "codegen/layout/host_mapping.h"
#include "codegen/layout/overwrite.h"
#include "codegen/layout/redistribution.h"
#include "codegen/layout/views.h"
#include "codegen/poplar/vertices.h"
#include "graph/shapes.h"
#include "support/error.h"
#include "support/text.h"

namespace ipusim::poplar {
namespace {

constexpr int64_t kMostTrips = UINT32_MAX;
/// In elements: enough to be worth a message.
constexpr int64_t kExpansionGrain = 128;

/// Neighbouring copies that do not depend on one another share an exchange, and neighbouring host
/// streams share a transfer.
class Emitter {
 public:
  Emitter(const GraphState& graph, Program& program)
      : graph_(graph), program_(program), places_(graph, program), expansions_(program) {}

  void run(const Sequence& sequence) {
    emit(sequence);
    close_batch();
  }

 private:
  enum class Kind : uint8_t { None, Copies, Inputs, Outputs };

  struct Batch {
    Kind kind = Kind::None;
    std::string name;  ///< of the copies, in profiles
    Simultaneous accesses;
    std::vector<uint32_t> streams;
    std::deque<DistributedTensor> sources;
    std::vector<Overwrite> copies;
    /// The copies cannot go straight from place to place, if one may write a word that one reads.
    bool may_share_words = false;
  };

  void emit(const Sequence& sequence) {
    for (const Step& step : sequence) {
      std::visit([this](const auto& action) { emit(action); }, step.action);
    }
  }

  const DistributedTensor& place(const Tensor& tensor) { return places_.of(tensor.handle().index); }

  void work_on(const std::string& name, const std::string& type) {
    const auto [op, is_new] = ops_.try_emplace({name, type}, program_.ops.size());
    if (is_new) program_.ops.push_back({name, type});
    program_.work_on(op->second);
  }

  void join_batch(Kind kind, const Access& access) {
    if (kind != batch_.kind || batch_.accesses.conflict(access)) close_batch();
    batch_.kind = kind;
    batch_.accesses.add(access);
  }

  void close_batch() {
    if (!batch_.copies.empty()) emit_copies();
    program_.work_on(StepLabel::kNoOp);
    expansions_.emit("expand outputs");
    if (!batch_.streams.empty()) {
      program_.steps.push_back(
          {HostCopy{batch_.streams}, batch_.kind == Kind::Inputs ? "inputs" : "outputs"});
    }
    batch_ = {};
  }

  void emit_copies() {
    work_on(batch_.name, "Copy");
    if (batch_.may_share_words) {
      overwrite(program_, batch_.copies, "copy");
      return;
    }
    Redistribution moves(program_);
    for (const Overwrite& copy : batch_.copies) add_copy(program_, copy, moves);
    moves.emit("copy");
  }

  void emit(const Execute& execute) {
    close_batch();
    const UserComputeSet& set =
        graph_.compute_sets[graph_.own(execute.compute_set.handle, "the compute set")];
    work_on(set.name, "ComputeSet");
    emit_vertices(graph_, set, places_, program_);
    program_.work_on(StepLabel::kNoOp);
  }

  void emit(const Copy& copy) {
    const std::string what = fmt::format("the copy from {} to {}", to_string(copy.from.type()),
                                         to_string(copy.to.type()));
    const Access access{graph_.reading(copy.from, "the source of " + what).reads,
                        graph_.writing(copy.to, "the destination of " + what).writes};
    if (copy.from.dtype() != copy.to.dtype() || copy.from.size() != copy.to.size()) {
      fail("{} needs the same element type and number of elements on both sides", what);
    }
    if (copy.to.size() == 0) return;
    join_batch(Kind::Copies, access);
    if (batch_.copies.empty()) {
      batch_.name = "to " + graph_.variable_of(access.writes.front().begin).name;
    }
    const DistributedTensor& to = place(copy.to);
    batch_.copies.push_back(
        {&batch_.sources.emplace_back(view::reshape(place(copy.from), to.shape)), &to});
    ElementMap written;
    written.assign(access.writes, 0);
    batch_.may_share_words |= to.dtype == DType::F16 || written.first_in(access.reads).has_value();
  }

  void emit(const HostInput& input) {
    const std::string what = fmt::format("the host input '{}'", printable(input.name));
    join_batch(Kind::Inputs, graph_.writing(input.to, what));
    add_stream(input.name, what, place(input.to));
  }

  void emit(const HostOutput& output) {
    const std::string what = fmt::format("the host output '{}'", printable(output.name));
    join_batch(Kind::Outputs, graph_.reading(output.from, what));
    const DistributedTensor& tensor = place(output.from);
    if (is_stored(tensor)) {
      add_stream(output.name, what, tensor);
      return;
    }
    // Broadcasts are the tiles' work, not the host's, and may be far more than their source's
    // tiles can hold.
    const Layout layout = even_layout(tensor.shape, kExpansionGrain, program_.target.tiles);
    const auto addresses =
        expansions_.gather(tensor, layout, program_.add_tensor_label(output.name));
    add_stream(output.name, what, assemble(output.from.type(), layout, addresses));
  }

  void add_stream(const std::string& name, const std::string& what,
                  const DistributedTensor& tensor) {
    if (name.empty()) fail("a host input or output needs a name");
    if (!stream_names_.emplace(name, batch_.kind).second) {
      fail("{} appears twice; give each its own name, or use a Repeat", what);
    }
    if (std::ranges::count(trips_, 0) > 0) fail("{} is inside a Repeat of 0 trips", what);
    UnlinkedStream stream{map_to_host(program_, tensor), batch_.kind == Kind::Inputs};
    stream.place.mapping.name = name;
    Shape& shape = stream.place.mapping.type.shape;
    shape.insert(shape.begin(), trips_.begin(), trips_.end());
    check_shape(shape);
    stream.slices = element_count(trips_);
    batch_.streams.push_back(static_cast<uint32_t>(program_.streams.size()));
    program_.streams.push_back(std::move(stream));
  }

  void emit(const Repeat& repeat) {
    if (repeat.count < 0 || repeat.count > kMostTrips) {
      fail("a Repeat has from 0 to {} trips, not {}", with_commas(kMostTrips), repeat.count);
    }
    close_batch();
    const size_t steps_before = program_.steps.size();
    trips_.push_back(repeat.count);
    program_.begin_repeat(repeat.count);
    run(repeat.body);
    const bool is_empty = program_.steps.size() == steps_before + 1;
    program_.end_repeat();
    trips_.pop_back();
    // A body that never runs has still been checked.
    if (repeat.count == 0 || is_empty) program_.steps.resize(steps_before);
  }

  const GraphState& graph_;
  Program& program_;
  TensorPlaces places_;
  Redistribution expansions_;
  std::map<std::pair<std::string, std::string>, int32_t> ops_;
  std::set<std::pair<std::string, Kind>> stream_names_;
  Shape trips_;  ///< of the open loops
  Batch batch_;
};

}  // namespace

void emit_program(const GraphState& graph, const Sequence& sequence, Program& program) {
  Emitter(graph, program).run(sequence);
}

}  // namespace ipusim::poplar
