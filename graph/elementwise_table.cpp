#include "graph/elementwise_table.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "support/error.h"

namespace ipusim {
namespace {

double float_max(const double* x) {
  if (std::isnan(x[0]) || std::isnan(x[1])) return NAN;
  if (x[0] == x[1]) return std::signbit(x[0]) ? x[1] : x[0];
  return std::max(x[0], x[1]);
}

WideInt wrapping_product(const WideInt* x) {
  const uint64_t low_bits = static_cast<uint64_t>(x[0]) * static_cast<uint64_t>(x[1]);
  return low_bits;
}

using Row = std::pair<ElementwiseOp, ElementwiseRule>;

constexpr std::array kRules{
    Row{ElementwiseOp::Cast, {"cast", 1}},
    Row{ElementwiseOp::Add,
        {"add", 2, true, [](const double* x) { return x[0] + x[1]; },
         [](const WideInt* x) { return x[0] + x[1]; }}},
    Row{ElementwiseOp::Mul,
        {"mul", 2, true, [](const double* x) { return x[0] * x[1]; }, wrapping_product}},
    Row{ElementwiseOp::Max,
        {"max", 2, false, float_max, [](const WideInt* x) { return std::max(x[0], x[1]); }}},
    Row{ElementwiseOp::BitAnd,
        {"bit_and", 2, false, nullptr, [](const WideInt* x) { return x[0] & x[1]; }}},
};

}  // namespace

const ElementwiseRule& elementwise_rule(ElementwiseOp op) {
  const auto* row = std::ranges::find(kRules, op, &Row::first);
  ensure(row != kRules.end(), "every elementwise op has a rule");
  return row->second;
}

}  // namespace ipusim
