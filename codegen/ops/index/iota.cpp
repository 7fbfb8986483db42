#include "codegen/codelets/worker_loop.h"
#include "codegen/ops/ops.h"

namespace ipusim {
namespace {

enum Field : uint8_t { kResult, kCount, kFirst };

Codelet write_iota(int workers) {
  CodeletBuilder b;
  const Register result = b.field(kResult);
  const Register first = b.field(kFirst);
  const Register value = b.main();
  for_each_item(b, b.field(kCount), workers, [&](Operand item) {
    b.emit("add", value, first, item);
    b.emit("st32", value, result, kZero, item);
  });
  b.exit();
  return b.finish();
}

}  // namespace

void lower(Lowering& lowering, const Node& node, const prim::Iota& /*iota*/) {
  Program& program = lowering.program();
  const TensorType& type = lowering.graph().type(node.outputs[0]);
  const Layout layout = lowering.default_layout(type.shape);
  const auto addresses = allocate(program, type.dtype, layout, lowering.label(node.outputs[0]));
  const Codelet& codelet =
      program.codelets.get("iota", [&] { return write_iota(program.target.workers); });
  ComputeSet set;
  for (size_t i = 0; i < layout.size(); ++i) {
    const Block& block = layout[i];
    set.vertices.push_back(
        {block.tile, &codelet, {addresses[i], block.end_offset(), block.pieces[0].origin[0]}});
  }
  program.add("iota", std::move(set));
  lowering.define(node.outputs[0], assemble(type, layout, addresses));
}

}  // namespace ipusim
