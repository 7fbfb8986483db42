#include <bit>

#include "codegen/codelets/worker_loop.h"
#include "codegen/ops/ops.h"
#include "codegen/ops/random/seeding.h"
#include "support/arithmetic.h"

namespace ipusim {
namespace {

enum Field : uint8_t { kResult, kPairs };

/// Stores a pair from `draw` for each item.
Codelet write_pairs(CodeletBuilder& b, int workers, const std::function<void(Operand)>& draw) {
  const Register result = b.field(kResult);
  const Register pair = b.aux_pair();
  for_each_item(b, b.field(kPairs), workers, [&](Operand item) {
    draw(pair);
    b.emit("st64", pair, result, kZero, item);
  });
  b.exit();
  return b.finish();
}

/// Takes only as many bits as an f32 holds, so that nothing rounds up to 1.
Codelet write_uniform(int workers) {
  constexpr uint32_t kSteps = 1U << 24U;
  CodeletBuilder b;
  const Register mask = b.aux_pair();
  const Register step = b.aux();
  b.set(mask.low(), kSteps - 1);
  b.move(mask.high(), mask.low());
  b.set(step, std::bit_cast<uint32_t>(1.0F / kSteps));
  return write_pairs(b, workers, [&](Operand pair) {
    b.emit("urand64", pair);
    b.emit("and64", pair, pair, mask);
    b.emit("f32fromui32", pair.low(), pair.low());
    b.emit("f32fromui32", pair.high(), pair.high());
    b.emit("f32v2mul", pair, step.broadcast(), pair);
  });
}

Codelet write_normal(int workers) {
  CodeletBuilder b;
  return write_pairs(b, workers, [&](Operand pair) { b.emit("f32v2grand", pair); });
}

}  // namespace

void lower(Lowering& lowering, const Node& node, const prim::Random& random) {
  Program& program = lowering.program();
  const TensorType& type = lowering.graph().type(node.outputs[0]);
  const Layout layout = lowering.default_layout(type.shape);
  const auto addresses = allocate(program, type.dtype, layout, lowering.label(node.outputs[0]));
  const bool is_uniform = random.distribution == prim::Random::Distribution::Uniform;
  const Codelet& codelet = program.codelets.get(is_uniform ? "uniform" : "normal", [&] {
    return (is_uniform ? write_uniform : write_normal)(program.target.workers);
  });
  ComputeSet set;
  for (size_t i = 0; i < layout.size(); ++i) {
    const Block& block = layout[i];
    if (random.salt) set.vertices.push_back(stir_generators(program, block.tile, *random.salt));
    set.vertices.push_back({block.tile, &codelet, {addresses[i], ceil_div(block.end_offset(), 2)}});
  }
  program.add("random", std::move(set));
  lowering.define(node.outputs[0], assemble(type, layout, addresses));
}

}  // namespace ipusim
