#include "codegen/poplar/vertices.h"

#include "codegen/layout/overwrite.h"
#include "codegen/layout/redistribution.h"

namespace ipusim::poplar {
namespace {

class VertexEmitter {
 public:
  VertexEmitter(const GraphState& graph, TensorPlaces& places, Program& program)
      : graph_(graph), places_(places), program_(program), fetches_(program), returns_(program) {}

  void emit(const UserComputeSet& set) {
    ipusim::ComputeSet vertices;
    for (const UserVertex& vertex : set.vertices) {
      const UserCodelet& codelet = graph_.codelets[vertex.codelet];
      std::vector<StateWord> state;
      for (size_t i = 0; i < codelet.fields.size(); ++i) {
        const Field& field = codelet.fields[i];
        if (field.role == Field::Role::Scalar) {
          state.emplace_back(vertex.arguments[i]);
          continue;
        }
        // Vertices that share a tensor only read it, so those of one tile can share a copy.
        const auto view = static_cast<int32_t>(vertex.arguments[i]);
        const auto [known, is_new] = addresses_.try_emplace({view, vertex.tile});
        if (is_new) known->second = address_for(field, places_.of(view), vertex.tile);
        const Address address = known->second;
        state.push_back(field.role == Field::Role::Input ? StateWord::read_only(address) : address);
        state.emplace_back(element_count(graph_.views[view].type.shape));
      }
      vertices.vertices.push_back({vertex.tile, &codelet.code, std::move(state)});
    }
    fetches_.emit("fetch");
    program_.add("vertices", std::move(vertices));
    returns_.emit("return");
  }

 private:
  /// Where the tensor starts, if it lies dense and aligned on the tile.
  std::optional<Address> in_place(const DistributedTensor& tensor, int32_t tile) const {
    const std::vector<int64_t> strides = row_major_strides(tensor.shape);
    std::optional<Address> start;
    for (Piece piece : tensor.pieces) {
      for (size_t dim = 0; dim < strides.size(); ++dim) {
        piece.offset -= piece.origin[dim] * strides[dim];
      }
      for (const Axis& axis : piece.axes) {
        if (axis.count > 1 && axis.stride != axis.step * strides[axis.dim]) return std::nullopt;
      }
      if (start && start != tensor.address_of(piece)) return std::nullopt;
      start = tensor.address_of(piece);
    }
    if (!start || program_.tile_of(*start) != tile || start->offset % kVariableAlignment != 0) {
      return std::nullopt;
    }
    return start;
  }

  Address address_for(const Field& field, const DistributedTensor& tensor, int32_t tile) {
    const Shape& shape = tensor.shape;
    const int64_t bytes = element_count(shape) * device_size_of(tensor.dtype);
    if (bytes == 0) return {};
    if (tensor.dtype == DType::F16 && field.role != Field::Role::Output) {
      program_.ops[program_.current_op()].reads_f16 = true;
    }
    // A codelet may write up to the next boundary, where there must be no other element.
    if (const auto start = in_place(tensor, tile)) {
      const bool owns_its_end = bytes % kVariableAlignment == 0 || places_.is_end(*start + bytes);
      if (field.role == Field::Role::Input || owns_its_end) return *start;
    }
    const auto [label, is_new] = labels_.try_emplace(field.name);
    if (is_new) label->second = program_.add_label(field.name);
    const Layout dense{{tile, {whole_box(shape)}}};
    const std::vector<Address> buffer = allocate(program_, tensor.dtype, dense, label->second);
    if (field.role != Field::Role::Output) fetches_.copy(tensor, dense, buffer);
    if (field.role != Field::Role::Input) {
      const DistributedTensor result = assemble({tensor.dtype, shape}, dense, buffer);
      add_copy(program_, {&result, &tensor}, returns_);
    }
    return buffer[0];
  }

  const GraphState& graph_;
  TensorPlaces& places_;
  Program& program_;
  Redistribution fetches_;
  Redistribution returns_;
  std::map<std::string, int32_t> labels_;
  std::map<std::pair<int32_t, int32_t>, Address> addresses_;  ///< by view and tile
};

}  // namespace

void emit_vertices(const GraphState& graph, const UserComputeSet& set, TensorPlaces& places,
                   Program& program) {
  VertexEmitter(graph, places, program).emit(set);
}

}  // namespace ipusim::poplar
