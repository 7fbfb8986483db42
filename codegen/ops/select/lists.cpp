#include "codegen/ops/select/lists.h"

namespace ipusim::selection {

std::string to_string(Order order) {
  if (order == Order::ByIndex) return "by_index";
  return order == Order::Largest ? "largest" : "smallest";
}

KeyOrder::KeyOrder(CodeletBuilder& b, const KeyFormat& format, Order order) : b_(b), order_(order) {
  if (format.is_float && order != Order::ByIndex) b.set(top_.emplace(b.main()), format.top);
}

void KeyOrder::level(Operand key) const {
  if (top_) b_.emit("min", key, key, *top_);
}

void KeyOrder::load(Operand key, Operand base, Operand delta) const {
  b_.emit("ld32", key, base, delta, order_ == Order::ByIndex ? 1 : 0);
  level(key);
}

void KeyOrder::better(Operand flag, Operand x, Operand y) const {
  if (order_ == Order::Largest) std::swap(x, y);
  b_.emit(order_ == Order::ByIndex ? "cmpult" : "cmpslt", flag, x, y);
}

int64_t Merge::result_length() const {
  const int64_t whole_pairs = std::max<int64_t>(ceil_div(left.length, 2 * run) - 1, 0);
  const int64_t done = whole_pairs * 2 * run;
  const int64_t last_pair =
      std::min(left.length - done, run) + std::clamp<int64_t>(right.length - done, 0, run);
  return whole_pairs * std::min(keep, 2 * run) +
         std::max<int64_t>(std::min(keep, last_pair) - skip, 0);
}

}  // namespace ipusim::selection
