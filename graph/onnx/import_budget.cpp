#include "graph/onnx/import_budget.h"

#include "support/error.h"
#include "support/text.h"

namespace ipusim::onnx {
namespace {

constexpr int64_t kMaxNodes = 1'000'000;
constexpr int64_t kMaxPrimitives = 2'000'000;
constexpr int64_t kMaxMadeBytes = int64_t{256} << 20;

}  // namespace

void ImportBudget::charge(const NodeProto& node, std::span<const Node> primitives) {
  if (++nodes_ > kMaxNodes) {
    fail("the model has over {} nodes, when a loop's body counts twice", with_commas(kMaxNodes));
  }
  // The nodes of its subgraphs have been charged for theirs.
  if (!node.subgraphs().empty()) return;
  if ((primitives_ += std::ssize(primitives)) > kMaxPrimitives) {
    fail("the model breaks into over {} primitives", with_commas(kMaxPrimitives));
  }
  for (const Node& primitive : primitives) {
    const auto* constant = std::get_if<prim::Constant>(&primitive.primitive);
    // One that the model's file holds has another owner.
    if (constant != nullptr && constant->value.use_count() == 1) {
      made_bytes_ += std::ssize(constant->value->bytes);
    }
  }
  if (made_bytes_ > kMaxMadeBytes) {
    fail("the model's ops need over {} MiB of tables", kMaxMadeBytes >> 20);
  }
}

}  // namespace ipusim::onnx
