// prim::WindowReduce and prim::WindowSpread: each tile fetches all that its block of results
// reads, halo included, and pads it itself.
#include <algorithm>
#include <limits>

#include "codegen/layout/redistribution.h"
#include "codegen/layout/views.h"
#include "codegen/ops/ops.h"
#include "codegen/ops/window/planner.h"
#include "graph/scalars.h"
#include "support/arithmetic.h"
#include "support/error.h"
#include "support/text.h"

namespace ipusim {
namespace window {
namespace {

Shape as_planes(Shape shape) {
  shape[1] *= shape[0];
  shape.erase(shape.begin());
  return shape;
}

class WindowLowering {
 public:
  WindowLowering(Lowering& lowering, const Node& node, prim::WindowOp op,
                 const prim::Window& window)
      : lowering_(lowering), program_(lowering.program()), node_(node) {
    const TensorType& input = lowering.graph().type(node.inputs[0]);
    const TensorType& output = lowering.graph().type(node.outputs[0]);
    problem_ = {.kernel = {op, input.dtype, output.dtype, node.inputs.size() > 1},
                .window = window,
                .spreads = node.is<prim::WindowSpread>(),
                .channels = input.shape[1],
                .input = as_planes(input.shape),
                .output = as_planes(output.shape)};
    std::vector<Lie> lies;
    for (const ValueId value : node.inputs) {
      lies.push_back(lowering.is_free(value) ? Lie{.is_free = true}
                                             : lie_of(program_, operand(value)));
    }
    // Planning lists a window's taps, which a hopeless kernel has too many of.
    Region one_vector(problem_.output.size(), {0, 1});
    one_vector[0].count = problem_.kernel.lanes();
    require_room(reach_of(problem_, one_vector));
    plan_ = plan_windows(lowering.target(), problem_, lies);
    cut_results();
  }

  void run() {
    const ValueId result = node_.outputs[0];
    const DType dtype = problem_.kernel.output;
    const std::vector<Address> inputs = fetch();
    const std::vector<Address> outputs =
        allocate(program_, dtype, results_, lowering_.label(result));
    ComputeSet set;
    for (size_t i = 0; i < regions_.size(); ++i) {
      for (Pass& pass : passes_of(problem_, regions_[i], plan_.grain)) {
        pass.input = inputs[i];
        pass.mask_distance = bytes_of(operands_[i]);
        pass.output = outputs[i] + pass.output.offset;
        set.vertices.push_back(vertex_for(program_, problem_.kernel, pass));
      }
    }
    const int64_t windows = element_count(problem_.spreads ? problem_.input : problem_.output);
    program_.add("windows", std::move(set), windows * element_count(problem_.window.kernel));
    program_.note_plan(
        fmt::format("{} blocks of up to {}, in grains of {} channels, estimated {} cycles",
                    regions_.size(), to_string(plan_.block), plan_.grain, plan_.cycles));

    const Shape& shape = problem_.output;
    const DistributedTensor all = assemble({dtype, in_whole_grains(shape)}, results_, outputs);
    const DistributedTensor real =
        view::slice(all, shape, Shape(shape.size(), 0), Shape(shape.size(), 1));
    lowering_.define(result, view::reshape(real, lowering_.graph().type(result).shape));
  }

 private:
  Shape in_whole_grains(Shape shape) const {
    shape[0] = round_up(shape[0], plan_.grain);
    return shape;
  }

  int64_t bytes_of(const Block& operand) const {
    return operand.end_offset() * device_size_of(problem_.kernel.input);
  }

  /// Operands' blocks are in coordinates that start with the padding.
  void cut_results() {
    const Shape shape = in_whole_grains(problem_.output);
    regions_ = {Region{}};
    for (size_t dim = 0; dim < shape.size(); ++dim) {
      std::vector<Region> finer;
      for (const Region& region : regions_) {
        for (int64_t first = 0; first < shape[dim]; first += plan_.block[dim]) {
          finer.emplace_back(region).push_back(
              {first, std::min(plan_.block[dim], shape[dim] - first)});
        }
      }
      regions_ = std::move(finer);
    }
    lower_ = {0};
    padded_ = in_whole_grains(problem_.input);
    const Region all_read = reach_of(problem_, whole(shape));
    for (size_t axis = 0; axis < problem_.axes(); ++axis) {
      const Span reach = all_read[axis + 1];
      lower_.push_back(std::max<int64_t>(-reach.first, 0));
      padded_[axis + 1] = lower_.back() + std::max(padded_[axis + 1], reach.first + reach.count);
    }
    const std::vector<int32_t> tiles = lowering_.emptiest_tiles(std::ssize(regions_));
    for (size_t i = 0; i < regions_.size(); ++i) {
      results_.push_back({tiles[i], {blocked(regions_[i], plan_.grain)}});
      operands_.push_back({tiles[i], {blocked(padded_reach(regions_[i]), plan_.grain)}});
    }
  }

  Region padded_reach(const Region& outputs) const {
    Region region = reach_of(problem_, outputs);
    require_room(region);
    for (size_t dim = 1; dim < region.size(); ++dim) region[dim].first += lower_[dim];
    return region;
  }

  void require_room(const Region& region) const {
    double bytes = device_size_of(problem_.kernel.input);
    for (const Span& span : region) bytes *= static_cast<double>(span.count);
    if (bytes > static_cast<double>(program_.target.tile_bytes)) {
      fail<OutOfMemoryError>(
          "the model does not fit: the windows of '{}' read {:.0f} bytes on one tile, but {} are "
          "available\nhint: try more tiles or a smaller kernel",
          program_.op_name(), bytes, with_commas(program_.target.tile_bytes));
    }
  }

  DistributedTensor operand(ValueId value) {
    if (lowering_.is_free(value)) {
      const TensorType& type = lowering_.graph().type(value);
      const Layout layout = lowering_.spread(free_chunks(program_.target, problem_, plan_.grain));
      const auto addresses = allocate(program_, type.dtype, layout, lowering_.label(value));
      lowering_.place(
          value,
          view::reshape(assemble({type.dtype, problem_.input}, layout, addresses), type.shape));
    }
    return view::reshape(lowering_.tensor(value), problem_.input);
  }

  /// Each tile's operands lie one after the other in one variable.
  std::vector<Address> fetch() {
    const int32_t label = program_.add_label("operands");
    std::vector<Address> starts;
    for (const Block& block : operands_) {
      starts.push_back(
          program_.add_variable(block.tile, bytes_of(block) * std::ssize(node_.inputs), label));
    }
    Redistribution moves(program_);
    std::vector<Address> next = starts;
    for (const ValueId value : node_.inputs) {
      DistributedTensor tensor = operand(value);
      if (problem_.kernel.op == prim::WindowOp::Sum) {
        tensor = view::pad(std::move(tensor), padded_, lower_, Shape(padded_.size(), 1));
      } else {
        pad_with_lowest(moves, next);
        shift(tensor);
      }
      moves.copy(tensor, operands_, next);
      for (size_t i = 0; i < next.size(); ++i) next[i] = next[i] + bytes_of(operands_[i]);
    }
    moves.emit("fetch");
    return starts;
  }

  /// Into padded coordinates. Only the planes that fill up the last grain become zeros.
  void shift(DistributedTensor& tensor) const {
    const Shape ones(padded_.size(), 1);
    tensor =
        view::pad(std::move(tensor), in_whole_grains(problem_.input), Shape(ones.size(), 0), ones);
    tensor.shape = padded_;
    for (Piece& piece : tensor.pieces) {
      for (size_t dim = 0; dim < lower_.size(); ++dim) piece.origin[dim] += lower_[dim];
    }
  }

  /// Each tile at the border repeats a grain of -infinity of its own.
  void pad_with_lowest(Redistribution& moves, const std::vector<Address>& addresses) {
    const DType dtype = problem_.kernel.input;
    const HostTensor lowest = scalar_tensor(dtype, -std::numeric_limits<double>::infinity());
    DistributedTensor border = view::pad({dtype, in_whole_grains(problem_.input)}, padded_, lower_,
                                         Shape(padded_.size(), 1));
    for (Piece& piece : border.pieces) {
      const auto planes = std::ranges::remove(piece.axes, 0, &Axis::dim);
      piece.axes.erase(planes.begin(), planes.end());
      piece.axes.insert(piece.axes.end(),
                        {{0, padded_[0] / plan_.grain, plan_.grain, 0}, {0, plan_.grain, 1, 1}});
    }
    const int32_t label = program_.add_label("padding");
    for (size_t i = 0; i < operands_.size(); ++i) {
      if (!reaches_padding(operands_[i].pieces[0])) continue;
      const Address grain =
          program_.add_variable(operands_[i].tile, plan_.grain * std::ssize(lowest.bytes), label);
      Variable& variable = program_.variables[grain.variable];
      variable.persistent = true;
      for (int64_t lane = 0; lane < plan_.grain; ++lane) {
        variable.contents.insert(variable.contents.end(), lowest.bytes.begin(), lowest.bytes.end());
      }
      for (Piece& piece : border.pieces) piece.variable = grain.variable;
      moves.copy(border, {operands_[i]}, {addresses[i]});
    }
  }

  bool reaches_padding(const Piece& piece) const {
    const Index last = piece.last();
    for (size_t dim = 1; dim < last.size(); ++dim) {
      if (piece.origin[dim] < lower_[dim] || last[dim] >= lower_[dim] + problem_.input[dim])
        return true;
    }
    return false;
  }

  Lowering& lowering_;
  Program& program_;
  const Node& node_;
  Problem problem_;
  Plan plan_;
  Shape lower_;   ///< the padding before the operands,
  Shape padded_;  ///< and their shape with it
  std::vector<Region> regions_;
  Layout results_;
  Layout operands_;
};

}  // namespace
}  // namespace window

void lower(Lowering& lowering, const Node& node, const prim::WindowReduce& reduce) {
  window::WindowLowering(lowering, node, reduce.op, reduce.window).run();
}

void lower(Lowering& lowering, const Node& node, const prim::WindowSpread& spread) {
  window::WindowLowering(lowering, node, prim::WindowOp::Sum, spread.window).run();
}

}  // namespace ipusim
