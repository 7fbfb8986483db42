// Reads and checks the operands and attributes that many ops have in common.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "graph/ops/op.h"

namespace ipusim::onnx {

/// x, which must have one element, with no axes.
ValueId as_scalar(GraphBuilder& b, ValueId x, std::string_view name);

/// A scalar's value, if constants alone decide it. The type holds every value of every other.
std::optional<long double> known_value(const GraphBuilder& b, ValueId scalar);

/// The first input, which must be floats with at least this many axes.
ValueId floats_of_rank(OpCall& node, const GraphBuilder& b, int least_rank);

/// Where `name`, the value of `attribute`, is among `names`.
size_t position_among(const std::string& attribute, const std::string& name,
                      const std::vector<std::string>& names, bool any_case = false);

/// A string attribute as an enum, or a bool, in the order of `names`. The first is the default.
template <typename Choice>
Choice choose(OpCall& node, const std::string& attribute, const std::vector<std::string>& names) {
  return static_cast<Choice>(position_among(attribute, node.text(attribute, names.front()), names));
}

void require_entries(size_t entries, size_t wanted, std::string_view name);

/// In the user's order. With none, they are the first `fallback` axes.
std::vector<int> listed_axes(const std::vector<int64_t>& axes, size_t fallback, int rank);

}  // namespace ipusim::onnx
