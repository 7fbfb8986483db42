#include "codegen/poplar/graph_state.h"

#include <algorithm>

#include "graph/shapes.h"
#include "support/error.h"
#include "support/text.h"

namespace ipusim::poplar {

int32_t GraphState::own(const Handle& handle, std::string_view what) const {
  if (handle.graph.get() != this) fail("{} belongs to another graph", what);
  return handle.index;
}

void GraphState::check_size(const TensorType& type, const std::string& what) const {
  check_shape(type.shape);
  const int64_t bytes = element_count(type.shape) * device_size_of(type.dtype);
  const int64_t available = int64_t{target.tiles} * target.tile_bytes;
  if (bytes <= available) return;
  fail<OutOfMemoryError>("{} {} needs {} bytes, but all the tiles together have {}", what,
                         to_string(type), with_commas(bytes), with_commas(available));
}

const UserVariable& GraphState::variable_of(int64_t element) const {
  return *std::ranges::upper_bound(variables, element, {},
                                   [](const UserVariable& each) { return each.elements.end; });
}

std::string GraphState::element_name(int64_t element) const {
  const UserVariable& variable = variable_of(element);
  Shape index = variable.type.shape;
  int64_t rest = element - variable.elements.begin;
  for (size_t axis = index.size(); axis-- > 0;) {
    index[axis] = rest % variable.type.shape[axis];
    rest /= variable.type.shape[axis];
  }
  return printable(variable.name) + (index.empty() ? "" : to_string(index));
}

Access GraphState::reading(const Tensor& tensor, const std::string& what) const {
  return {.reads = elements_of(views[own(tensor.handle(), what)].numbers)};
}

Access GraphState::writing(const Tensor& tensor, const std::string& what) const {
  Elements elements = reading(tensor, what).reads;
  if (const auto constant = constants.first_in(elements)) {
    fail("{} is written, but {} is a constant", what, element_name(constant->range.begin));
  }
  int64_t distinct = 0;
  for (const ElementRange& range : elements) distinct += range.end - range.begin;
  if (distinct != tensor.size()) {
    fail("{} is written, but it is a broadcast or repeats a part: of its {}, only {} differ", what,
         counted(tensor.size(), "element"), with_commas(distinct));
  }
  return {.writes = std::move(elements)};
}

}  // namespace ipusim::poplar
