#include "codegen/ops/custom/custom.h"

#include "codegen/codelets/user_codelet.h"
#include "codegen/ops/elementwise/evaluate.h"
#include "codegen/ops/elementwise/operands.h"
#include "graph/custom_op.h"
#include "support/error.h"
#include "support/log.h"
#include "support/text.h"

namespace ipusim {
namespace {

std::vector<UserField> fields_of(const Graph& graph, const Node& node, const CustomOp& op) {
  std::vector<UserField> fields{UserField::output("out", graph.type(node.outputs[0]).dtype)};
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    fields.push_back(UserField::input(fmt::format("in{}", i), graph.type(node.inputs[i]).dtype));
  }
  for (const auto& [name, value] : op.parameters)
    fields.push_back(UserField::scalar(name, value.dtype));
  return fields;
}

/// They are not refused: a model's attributes may be meant for another implementation of the op.
void log_ignored_attributes(const Program& program, const CustomOp& op,
                            const std::vector<UserField>& fields) {
  if (!log_enabled(LogModule::Poputil, LogLevel::Warn)) return;
  const std::vector<std::string> names =
      unnamed_scalars(op.source, op.file, fields, program.target);
  if (names.empty()) return;
  log(LogModule::Poputil, LogLevel::Warn,
      fmt::format("Ignoring attributes of node '{}': {} never names {}",
                  printable(program.op_name()), printable(op.file), quoted_list(names)));
}

/// Nodes of one op share its code if they have the same fields.
const Codelet& codelet_for(Program& program, const CustomOp& op,
                           const std::vector<UserField>& fields) {
  std::string list;
  for (const UserField& field : fields) {
    list += fmt::format("{}{} {}", list.empty() ? "" : ", ", to_string(field.dtype), field.name);
  }
  const std::string name = fmt::format("{}::{}({})", op.domain, op.name, list);
  try {
    return program.codelets.get(
        name, [&] { return assemble_user_codelet(op.source, op.file, fields, program.target); });
  } catch (const Error& error) {
    fail("{}\nin the codelet of node '{}', which is {}", error.what(), printable(program.op_name()),
         printable(name));
  }
}

}  // namespace

void lower(Lowering& lowering, const Node& node, const prim::Custom& custom) {
  Program& program = lowering.program();
  const CustomOp& op = *custom.op;
  const std::vector<UserField> fields = fields_of(lowering.graph(), node, op);
  const Codelet& codelet = codelet_for(program, op, fields);
  log_ignored_attributes(program, op, fields);
  const ValueId result = node.outputs[0];
  const TensorType& type = lowering.graph().type(result);
  const auto [layout, where] = elementwise::choose_layout(lowering, node.inputs, type.shape);
  const auto inputs = elementwise::bring_operands(lowering, node.inputs, layout);
  const auto outputs = allocate(program, type.dtype, layout, lowering.label(result));
  ComputeSet set;
  for (size_t block = 0; block < layout.size(); ++block) {
    const int64_t size = layout[block].end_offset();
    std::vector<StateWord> state{outputs[block], size};
    for (const std::vector<Address>& input : inputs) {
      state.insert(state.end(), {StateWord::read_only(input[block]), size});
    }
    for (const auto& [name, value] : op.parameters) state.emplace_back(value.bits);
    set.vertices.push_back({layout[block].tile, &codelet, std::move(state)});
  }
  program.add("codelet", std::move(set));
  program.note_plan(fmt::format("a custom codelet on {} tiles, {}", layout.size(), where));
  lowering.define(result, assemble(type, layout, outputs));
}

}  // namespace ipusim
