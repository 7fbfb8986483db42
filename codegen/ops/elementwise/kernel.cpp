#include "codegen/ops/elementwise/kernel.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

#include "codegen/codelets/builder.h"
#include "codegen/codelets/code_timings.h"
#include "codegen/ops/elementwise/recipes.h"
#include "codegen/ops/elementwise/register_allocation.h"
#include "codegen/program/extend_variable.h"
#include "graph/elementwise_table.h"
#include "support/arithmetic.h"

namespace ipusim::elementwise {
namespace {

/// The vertex state: each worker makes kTrips trips, and the first kExtraTrips make one more. The
/// output, the inputs, the scalars and the scratch memory, if any, follow.
enum Field : uint8_t { kTrips, kExtraTrips, kArrays };

/// A short body is unrolled, so that one copy's loads and stores hide behind another's arithmetic.
constexpr int kUnrolledStatements = 24;
constexpr int kMaxUnroll = 4;

std::string codelet_name(const Expression& expression) {
  std::string name = "elementwise";
  for (const Term& term : expression) {
    name += fmt::format("_{}.", to_string(term.dtype));
    if (term.kind == Term::Kind::Op) {
      name += fmt::format("{}({})", elementwise_rule(term.op).name, fmt::join(term.operands, ","));
    } else {
      name += term.kind == Term::Kind::Input ? "in" : term.kind == Term::Kind::Zero ? "0" : "k";
    }
  }
  return name;
}

class CodeletWriter {
 public:
  CodeletWriter(const Expression& expression, const std::vector<int>& element_bytes, size_t scalars)
      : expression_(expression), element_bytes_(element_bytes) {
    for (size_t i = 0; i < element_bytes.size(); ++i) pointers_.push_back(b_.main());
    for (const Term& term : expression) lanes = std::max(lanes, lanes_per_part(term.dtype));
    if (lanes > 1) {
      const int statements = static_cast<int>(body().statements.size());
      lanes *= std::clamp(kUnrolledStatements / statements, 1, kMaxUnroll);
    }
    loop = allocate_registers(b_, body());
    scratch_field_ = first_scalar_field() + static_cast<int>(scalars);
  }

  Codelet write() {
    take_share();
    for (const Operation& operation : loop.preheader) b_.emit(operation);
    entry_slots = b_.slots_so_far() + 2;  // with the loop's start and the exit
    const auto emit_body = [&] {
      for (const Operation& operation : loop.body) b_.emit(operation);
    };
    if (loop.body.size() <= kMaxRepeatBundles) {
      b_.repeat(trips_, emit_body);
    } else {
      const Label test = b_.label();
      b_.emit("bri", test);
      const Label start = b_.here();
      emit_body();
      b_.bind(test);
      b_.emit("brnzdec", trips_, start);
    }
    b_.exit();
    trip_slots = b_.slots_so_far() - entry_slots;
    for (const Operation& operation : loop.body) trip_slots += operation.row->slots - 1;
    return b_.finish();
  }

  int lanes = 1;
  AllocatedLoop loop;
  int64_t entry_slots = 0;
  int64_t trip_slots = 0;

 private:
  int first_scalar_field() const { return kArrays + static_cast<int>(pointers_.size()); }

  /// Works back from each part of the result, which keeps few values live.
  LoopBody body() const {
    LoopBody body(scratch_);
    std::map<std::pair<int32_t, int>, Argument> parts;
    const PartOf part_of = [&](int32_t index, int lane) -> Argument {
      const Term& term = expression_[index];
      const int first_lane =
          term.kind == Term::Kind::Scalar ? 0 : lane - lane % lanes_per_part(term.dtype);
      const std::pair key(index, first_lane);
      if (!parts.contains(key)) parts.emplace(key, emit_part(body, term, first_lane, part_of));
      return parts.at(key);
    };
    const DType dtype = expression_.back().dtype;
    for (int lane = 0; lane < lanes; lane += lanes_per_part(dtype)) {
      const Argument part = part_of(static_cast<int32_t>(expression_.size() - 1), lane);
      body.store(register_kind(dtype), part, pointers_[0]);
    }
    return body;
  }

  Argument emit_part(LoopBody& body, const Term& term, int lane, const PartOf& part_of) const {
    switch (term.kind) {
      case Term::Kind::Input:
        return body.load(register_kind(term.dtype), pointers_[1 + term.index]);
      case Term::Kind::Scalar:
        return body.temporary(register_kind(term.dtype), first_scalar_field() + term.index);
      case Term::Kind::Zero:
        return is_float(term.dtype) ? kAuxZeroPair : kZero;
      default:
        return emit_op(body, expression_, term, lane, part_of);
    }
  }

  void point_at(Operand pointer, int field, Operand offset) {
    b_.load_field(pointer, field);
    b_.emit("add", pointer, pointer, offset);
  }

  /// Sets the trips and the pointers for this worker's run of elements.
  void take_share() {
    const Register worker = b_.worker_number();
    const Register first_trip = b_.field(kExtraTrips);
    const Register offset = b_.main();
    b_.load_field(trips_, kTrips);
    if (loop.scratch_bytes > 0) {
      b_.emit("mul", offset, worker, loop.scratch_bytes);
      point_at(scratch_, scratch_field_, offset);
    }
    b_.emit("cmpult", offset, worker, first_trip);
    b_.emit("min", first_trip, first_trip, worker);
    b_.emit("mul", worker, worker, trips_);
    b_.emit("add", first_trip, first_trip, worker);
    b_.emit("add", trips_, trips_, offset);
    for (size_t i = 0; i < pointers_.size(); ++i) {
      if (i == 0 || element_bytes_[i] != element_bytes_[i - 1]) {
        b_.emit("mul", offset, first_trip, lanes * element_bytes_[i]);
      }
      point_at(pointers_[i], kArrays + static_cast<int>(i), offset);
    }
  }

  const Expression& expression_;
  const std::vector<int>& element_bytes_;
  CodeletBuilder b_;
  Register trips_ = b_.main();
  Register scratch_ = b_.main();
  std::vector<Register> pointers_;
  int scratch_field_ = 0;
};

}  // namespace

Kernel::Kernel(Program& program, const Expression& expression, std::vector<uint32_t> scalars)
    : program_(program), scalars_(std::move(scalars)) {
  element_bytes_.push_back(device_size_of(expression.back().dtype));
  for (const Term& term : expression) {
    if (term.kind == Term::Kind::Input) element_bytes_.push_back(device_size_of(term.dtype));
  }
  CodeletWriter writer(expression, element_bytes_, scalars_.size());
  Codelet codelet = writer.write();
  codelet_ = &program.codelets.get(codelet_name(expression), [&] { return std::move(codelet); });
  entry_slots_ = writer.entry_slots;
  trip_slots_ = writer.trip_slots;
  lanes_ = writer.lanes;
  scratch_bytes_ = writer.loop.scratch_bytes;
  if (scratch_bytes_ > 0) scratch_label_ = program.add_label("scratch");
}

int64_t Kernel::estimate_cycles(int64_t elements) const {
  const int64_t trips = ceil_div(elements, int64_t{lanes_} * program_.target.workers);
  return vertex_cycles(program_.target, entry_slots_ + trips * trip_slots_);
}

void Kernel::add_vertices(ComputeSet& set, Address output, const std::vector<Address>& inputs,
                          int64_t elements) const {
  const int32_t tile = program_.tile_of(output);
  const int64_t workers = program_.target.workers;
  const int64_t most_trips = workers * program_.target.max_repeat;
  const int64_t all_trips = ceil_div(elements, lanes_);
  for (int64_t first = 0; first < all_trips; first += most_trips) {
    const int64_t trips = std::min(all_trips - first, most_trips);
    Vertex vertex{tile, codelet_, {trips / workers, trips % workers}};
    for (size_t i = 0; i < element_bytes_.size(); ++i) {
      const Address array = i == 0 ? output : inputs[i - 1];
      const int64_t trip_bytes = int64_t{lanes_} * element_bytes_[i];
      vertex.state.emplace_back(array + first * trip_bytes);
      extend_variable(program_, array + (first + trips) * trip_bytes);
    }
    vertex.state.insert(vertex.state.end(), scalars_.begin(), scalars_.end());
    if (scratch_bytes_ > 0) {
      vertex.state.emplace_back(
          program_.add_variable(tile, workers * scratch_bytes_, scratch_label_));
    }
    set.vertices.push_back(std::move(vertex));
  }
}

}  // namespace ipusim::elementwise
