#include "graph/ipus/copier.h"

namespace ipusim {

void NodeCopier::bind(ValueId value, ValueId copy) {
  copies_[value] = copy;
  builder_.name(copy, source_.values[value].name);
}

void NodeCopier::forget(ValueId value) { copies_.erase(value); }

ValueId NodeCopier::get(ValueId value) {
  std::vector<ValueId> chain;
  ValueId copy = -1;
  for (; is_floating(source_.producer(value)); value = source_.producer(value).inputs[0]) {
    chain.push_back(value);
    if (source_.producer(value).inputs.empty()) break;
  }
  if (!is_floating(source_.producer(value))) copy = copies_.at(value);
  for (size_t i = chain.size(); i-- > 0;) {
    const Node& node = source_.producer(chain[i]);
    const auto [entry, is_new] = floating_.try_emplace({chain[i], copy});
    if (is_new) {
      builder_.set_origin(node.origin);
      entry->second = builder_.add_node(node.primitive, std::vector(node.inputs.size(), copy),
                                        {source_.type(chain[i])})[0];
      builder_.name(entry->second, source_.values[chain[i]].name);
    }
    copy = entry->second;
  }
  return copy;
}

void NodeCopier::copy(const Node& node, const std::vector<ValueId>& inputs,
                      const std::vector<ValueId>& outputs) {
  std::vector<ValueId> operands = inputs;
  for (ValueId& operand : operands) operand = get(operand);
  std::vector<TensorType> types;
  types.reserve(outputs.size());
  for (const ValueId output : outputs) types.push_back(source_.type(output));
  builder_.set_origin(node.origin);
  const std::vector<ValueId> results = builder_.add_node(node.primitive, operands, types);
  for (size_t i = 0; i < outputs.size(); ++i) bind(outputs[i], results[i]);
}

void NodeCopier::copy(Unit unit) {
  for (size_t i = unit.begin; i < unit.end; ++i) {
    const Node& node = source_.nodes[i];
    if (!is_floating(node)) copy(node, node.inputs, node.outputs);
  }
}

}  // namespace ipusim
