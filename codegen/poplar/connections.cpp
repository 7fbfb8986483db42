#include "codegen/poplar/connections.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "codegen/program/scalar_word.h"
#include "support/error.h"
#include "support/float_formats.h"
#include "support/text.h"

namespace ipusim::poplar {
namespace {

uint32_t float_bits(DType dtype, double number, const std::string& what) {
  HostTensor wide = HostTensor::zeros({DType::F64, {}});
  wide.as<double>()[0] = number;
  const HostTensor narrow = convert(std::move(wide), dtype, what);
  const bool is_half = dtype == DType::F16;
  const float rounded = is_half ? half_to_float(narrow.as<uint16_t>()[0]) : narrow.as<float>()[0];
  if (std::isfinite(number) && !std::isfinite(rounded)) {
    fail("{} is {}, which cannot hold {}", what, to_string(dtype), number);
  }
  return scalar_word(narrow);
}

uint32_t scalar_bits(DType dtype, const Connection& value, const std::string& what) {
  if (std::holds_alternative<Tensor>(value)) fail("{} takes a number, not a tensor", what);
  if (const auto* real = std::get_if<double>(&value)) {
    if (!is_float(dtype)) fail("{} takes an integer, not the float {}", what, *real);
    return float_bits(dtype, *real, what);
  }
  const int64_t number = std::get<int64_t>(value);
  if (is_float(dtype)) return float_bits(dtype, static_cast<double>(number), what);
  const bool fits = dtype == DType::Bool  ? number == 0 || number == 1
                    : dtype == DType::I32 ? std::in_range<int32_t>(number)
                                          : std::in_range<uint32_t>(number);
  if (!fits) fail("{} is {}, which cannot hold {}", what, to_string(dtype), number);
  return static_cast<uint32_t>(number);
}

Access access_of(const GraphState& graph, const Field& field, const Connection& value,
                 const std::string& what) {
  const auto* tensor = std::get_if<Tensor>(&value);
  if (tensor == nullptr) fail("{} takes a tensor, not a number", what);
  if (tensor->dtype() != field.dtype) {
    fail("{} takes {}, not {}", what, to_string(field.dtype), to_string(tensor->type()));
  }
  if (tensor->size() * device_size_of(field.dtype) > graph.target.tile_bytes) {
    fail<OutOfMemoryError>("{} is {}, which is more than a tile's {} bytes", what,
                           to_string(tensor->type()), with_commas(graph.target.tile_bytes));
  }
  return field.role == Field::Role::Input ? graph.reading(*tensor, what)
                                          : graph.writing(*tensor, what);
}

void check_names(const std::vector<Field>& fields, const Connections& connections) {
  std::vector<std::string> names;
  names.reserve(fields.size());
  for (const Field& field : fields) names.push_back(field.name);
  for (const auto& [name, value] : connections) {
    if (std::ranges::count(names, name) == 0) {
      fail("it has no field '{}'; its fields are {}", printable(name), quoted_list(names));
    }
  }
  for (const std::string& name : names) {
    if (!connections.contains(name)) fail("the field '{}' is not connected", name);
  }
}

}  // namespace

void connect_vertex(const GraphState& graph, UserVertex vertex, const Connections& connections,
                    UserComputeSet& set) {
  const std::vector<Field>& fields = graph.codelets[vertex.codelet].fields;
  check_names(fields, connections);
  std::vector<Access> accesses;
  Simultaneous by_field;
  for (int32_t index = 0; index < std::ssize(fields); ++index) {
    const Field& field = fields[index];
    const Connection& value = connections.at(field.name);
    const std::string what = fmt::format("the field '{}'", field.name);
    if (field.role == Field::Role::Scalar) {
      vertex.arguments.push_back(scalar_bits(field.dtype, value, what));
      continue;
    }
    const Access& access = accesses.emplace_back(access_of(graph, field, value, what));
    if (const auto shared = by_field.conflict(access)) {
      fail("{} shares {} with the field '{}', and one of them writes it; use one in-out field",
           what, graph.element_name(shared->range.begin), fields[shared->value].name);
    }
    if (const auto shared = set.accesses.conflict(access)) {
      const UserVertex& other = set.vertices[shared->value];
      fail(
          "{} shares {} with a vertex of '{}' on tile {}, and one of them writes it; use two "
          "compute sets",
          what, graph.element_name(shared->range.begin),
          printable(graph.codelets[other.codelet].code.name), other.tile);
    }
    by_field.add(access, index);
    vertex.arguments.push_back(std::get<Tensor>(value).handle().index);
  }
  for (const Access& access : accesses) {
    set.accesses.add(access, static_cast<int32_t>(set.vertices.size()));
  }
  set.vertices.push_back(std::move(vertex));
}

}  // namespace ipusim::poplar
