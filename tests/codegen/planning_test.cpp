// Planners take their hardware numbers from the target, and every primitive is lowered.
#include "codegen/ops/select/estimate.h"
#include "support/error.h"
#include "tests/codegen/test_graph.h"

namespace ipusim::test {
namespace {

TEST_CASE("A lone worker's selection is estimated to slow down with the number of workers") {
  const auto cycles_with = [](int workers) {
    Target target = load_target("mk2");
    target.workers = workers;
    selection::Plan plan{.split = {1, 1, 1, 4000},
                         .batch_rows = 1,
                         .segment = 4000,
                         .chunk_columns = 4000,
                         .block = 1};
    selection::estimate(plan, {DType::F32, 1, 4000, {.k = 1}}, target);
    return plan.cycles;
  };
  CHECK(cycles_with(6) / cycles_with(3) == Approx(2).epsilon(0.01));
}

TEST_CASE("A lookup does without a second barrier where barriers are slow") {
  const auto plan_with = [](int sync_cycles) {
    GraphBuilder b;
    const ValueId table = b.input("table", {DType::F32, {1, 3000, 24}});
    const ValueId indices = b.input("indices", {DType::I32, {1, 5}});
    b.begin_origin({"lookup", "Gather"});
    b.output("rows", b.gather(table, indices));
    Target target = with_tiles(load_target("mk2"), 64);
    target.sync_cycles = sync_cycles;
    return compile(simplify(b.graph()), target).ops.at(0).plan;
  };
  CHECK_THAT(plan_with(150), !contains("x 1 owners"));
  CHECK_THAT(plan_with(1'000'000), contains("x 1 owners"));
}

TEST_CASE("A primitive that should have gone before lowering is not passed over") {
  GraphBuilder b;
  b.output("y", b.identity(b.input("x", {DType::F32, {4}})));
  CHECK_THROWS_WITH(compile(b.graph(), with_tiles(load_target("mk2"), 1)), contains("simplified"));
}

}  // namespace
}  // namespace ipusim::test
