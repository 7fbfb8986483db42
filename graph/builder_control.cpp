// State and control flow.
#include "graph/builder.h"
#include "support/error.h"

namespace ipusim {
namespace {

void require_condition(const TensorType& type) {
  if (type.dtype != DType::Bool || element_count(type.shape) != 1) {
    fail("a condition must be one bool, not {}", to_string(type));
  }
}

void require_same(const std::vector<TensorType>& first, const std::vector<TensorType>& second,
                  std::string_view first_name, std::string_view second_name) {
  if (first.size() != second.size()) {
    fail("there are {} values {}, but {} {}", first.size(), first_name, second.size(), second_name);
  }
  for (size_t i = 0; i < first.size(); ++i) {
    if (first[i] == second[i]) continue;
    fail("value {} is {} {}, but {} {}; shapes and types are static", i, to_string(first[i]),
         first_name, to_string(second[i]), second_name);
  }
}

}  // namespace

std::vector<TensorType> GraphBuilder::types(const Values& values) const {
  std::vector<TensorType> result;
  result.reserve(values.size());
  for (const ValueId value : values) result.push_back(type(value));
  return result;
}

ValueId GraphBuilder::state(const std::string& name, const TensorType& type,
                            std::shared_ptr<const HostTensor> initial) {
  ensure(initial == nullptr || initial->type == type, "a state starts with a value of its type");
  const ValueId x = add_node(prim::State{std::move(initial)}, {}, {type}).front();
  this->name(x, name);
  graph_.states.push_back({name, x, type.dtype});
  return x;
}

void GraphBuilder::assign(ValueId state, ValueId x) {
  ensure(graph_.producer(state).is<prim::State>(), "only a state can be assigned to");
  require_same({type(state)}, {type(x)}, "as a state", "when updated");
  if (x != state) add_node(prim::Assign{}, {state, x}, {});
}

GraphBuilder::Values GraphBuilder::loop(prim::LoopBegin begin, const Values& initial,
                                        const LoopBody& body) {
  const int32_t origin = origin_;
  const std::vector<TensorType> carried = types(initial);
  const Values next = body(add_node(begin, initial, carried));
  require_same(carried, types(next), "before the loop", "after a trip");
  origin_ = origin;
  return add_node(prim::LoopEnd{}, next, carried);
}

GraphBuilder::Values GraphBuilder::repeat(int64_t trips, const Values& initial,
                                          const LoopBody& body, bool pipelined) {
  constexpr int64_t kMaxTrips = INT32_MAX;
  if (trips > kMaxTrips) fail("a loop can count up to {} trips, not {}", kMaxTrips, trips);
  return trips <= 0 ? initial : loop({trips, pipelined}, initial, body);
}

GraphBuilder::Values GraphBuilder::repeat_while(const Values& initial, const LoopBody& body) {
  require_condition(type(initial.at(0)));
  return loop({}, initial, body);
}

GraphBuilder::Values GraphBuilder::branch(ValueId condition, const std::function<Values()>& if_true,
                                          const std::function<Values()>& if_false) {
  require_condition(type(condition));
  const int32_t origin = origin_;
  add_node(prim::IfBegin{}, {condition}, {});
  const Values first = if_true();
  origin_ = origin;
  add_node(prim::Else{}, first, {});
  const Values second = if_false();
  require_same(types(first), types(second), "if the condition is true", "if it is false");
  origin_ = origin;
  return add_node(prim::IfEnd{}, second, types(first));
}

GraphBuilder::Mark GraphBuilder::mark() const {
  return {graph_.values.size(), graph_.nodes.size(), graph_.origins.size(), graph_.states.size(),
          origin_};
}

void GraphBuilder::rewind(const Mark& mark) {
  graph_.values.resize(mark.values);
  graph_.nodes.resize(mark.nodes);
  graph_.origins.resize(mark.origins);
  graph_.states.resize(mark.states);
  origin_ = mark.origin;
}

}  // namespace ipusim
