// What ONNX ops cannot reach. The rules are compared with PyTorch in tests/training.
#include "graph/fold/fold.h"
#include "graph/training/autodiff.h"
#include "support/error.h"
#include "tests/catch.h"
#include "tests/graph/helpers.h"

namespace ipusim {
namespace {

using Values = GraphBuilder::Values;

const TensorType kScalar{DType::F32, {}};

std::map<ValueId, ValueId> gradients(GraphBuilder& b, ValueId loss, ValueId x) {
  return differentiate(b, loss, b.full_like(loss, 1), {x});
}

std::string refusal(GraphBuilder& b, ValueId loss, ValueId x) {
  try {
    gradients(b, loss, x);
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

TEST_CASE("a stopped gradient leaves the other paths") {
  GraphBuilder b;
  const ValueId x = b.full(kScalar, 3);
  const ValueId gradient = gradients(b, b.mul(x, b.stop_gradient(x)), x).at(x);
  CHECK(evaluate(b.graph(), gradient) == f32({}, {3}));
  CHECK(gradients(b, b.stop_gradient(x), x).empty());
}

TEST_CASE("a loop between a value and the loss is refused by name") {
  GraphBuilder b;
  const ValueId x = b.input("x", kScalar);
  const ValueId other = b.input("other", kScalar);
  b.begin_origin({"twice", "Loop"});
  const ValueId y = b.repeat(2, {b.full(kScalar, 1)}, [&](const Values& carried) {
    return Values{b.mul(carried[0], x)};
  })[0];
  const ValueId loss = b.mul(y, other);
  CHECK(gradients(b, loss, other).contains(other));
  CHECK(refusal(b, loss, x) ==
        "cannot train through node 'twice' (Loop): the loss depends on a loop, which has no "
        "gradient");
}

TEST_CASE("so is a branch, though only its first arm reads the value") {
  GraphBuilder b;
  const ValueId x = b.input("x", kScalar);
  const ValueId condition = b.input("condition", {DType::Bool, {}});
  b.begin_origin({"choice", "If"});
  const Values y =
      b.branch(condition, [&] { return Values{x}; }, [&] { return Values{b.full(kScalar, 0)}; });
  CHECK(refusal(b, y[0], x).starts_with("cannot train through node 'choice' (If)"));
}

}  // namespace
}  // namespace ipusim
