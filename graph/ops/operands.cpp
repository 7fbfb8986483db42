#include "graph/ops/operands.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "graph/fold/fold.h"
#include "graph/scalars.h"
#include "graph/shapes.h"
#include "support/error.h"
#include "support/text.h"

namespace ipusim::onnx {

ValueId as_scalar(GraphBuilder& b, ValueId x, std::string_view name) {
  if (element_count(b.shape(x)) != 1) {
    fail("{} must be one value, not {}", name, to_string(b.type(x)));
  }
  return b.reshape(x, {});
}

std::optional<long double> known_value(const GraphBuilder& b, ValueId scalar) {
  const std::optional<HostTensor> value = evaluate(b.graph(), scalar);
  if (!value) return {};
  if (!is_float(b.dtype(scalar))) return static_cast<long double>(load_integer(*value, 0));
  return convert(*value, DType::F64, "a scalar").as<double>().front();
}

ValueId floats_of_rank(OpCall& node, const GraphBuilder& b, int least_rank) {
  const ValueId x = node.input(0);
  if (!is_float(b.dtype(x))) fail("it needs floats, not {}", to_string(b.dtype(x)));
  if (b.rank(x) < least_rank) {
    fail("the input {} must have at least {} axes", to_string(b.shape(x)), least_rank);
  }
  return x;
}

size_t position_among(const std::string& attribute, const std::string& name,
                      const std::vector<std::string>& names, bool any_case) {
  const auto found = std::ranges::find(names, any_case ? to_lower(name) : name);
  if (found == names.end()) {
    fail("{} is '{}', but it must be one of {}", attribute, printable(name),
         fmt::join(names, ", "));
  }
  return found - names.begin();
}

void require_entries(size_t entries, size_t wanted, std::string_view name) {
  if (entries != wanted)
    fail("{} has {}, but it needs {}", name, counted(static_cast<int64_t>(entries), "value"),
         wanted);
}

std::vector<int> listed_axes(const std::vector<int64_t>& axes, size_t fallback, int rank) {
  normalize_axes(axes, rank);
  std::vector<int> result;
  for (size_t i = 0; i < (axes.empty() ? fallback : axes.size()); ++i) {
    result.push_back(normalize_axis(axes.empty() ? static_cast<int64_t>(i) : axes[i], rank));
  }
  return result;
}

}  // namespace ipusim::onnx
