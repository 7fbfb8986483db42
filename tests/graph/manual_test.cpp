// Keeps the list in docs/ops.md the same as the table of ops.
#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <set>
#include <string>

#include "graph/ops/registry.h"
#include "support/files.h"
#include "tests/catch.h"

namespace ipusim::onnx {
namespace {

constexpr const char* kManual = "docs/ops.md";
constexpr std::string_view kMarker =
    "<!-- Generated from the table: IPUSIM_REWRITE_DOCS=1 build/tests/graph_tests -->\n";

/// The first sentence, and the rest.
std::pair<std::string_view, std::string_view> split_limits(std::string_view limits) {
  const std::string_view types = limits.substr(0, limits.find('.'));
  return {types, limits.substr(std::min(types.size() + 2, limits.size()))};
}

std::string reference_for(const Domain& domain) {
  std::string text = fmt::format("\n## {}, opset {}", domain.name.empty() ? "ai.onnx" : domain.name,
                                 domain.oldest_opset);
  if (domain.newest_opset > domain.oldest_opset) text += fmt::format(" to {}", domain.newest_opset);
  text += "\n\n| Op | Types | Inputs that fix shapes | Notes |\n| --- | --- | --- | --- |\n";
  for (const OpDefinition& op : all_ops()) {
    if (op.domain != &domain) continue;
    const auto [types, notes] = split_limits(op.limits);
    text += fmt::format("| {} | {} | {} | {} |\n", op.type, types,
                        fmt::join(op.shape_operands, ", "), notes);
  }
  return text;
}

TEST_CASE("The manual's list of ops is current") {
  const std::string manual = read_text_file(kManual);
  const size_t marker = manual.find(kMarker);
  REQUIRE(marker != std::string::npos);
  const std::string current =
      manual.substr(0, marker + kMarker.size()) + reference_for(kOnnx) + reference_for(kGraphcore);
  if (std::getenv("IPUSIM_REWRITE_DOCS") != nullptr) write_text_file(kManual, current);
  const bool is_current = read_text_file(kManual) == current;
  INFO("run this suite with IPUSIM_REWRITE_DOCS=1 to rewrite " << kManual);
  CHECK(is_current);
}

TEST_CASE("Every op states its types in the manual's words") {
  const std::set<std::string_view> known{"Any type", "Bool", "Floats", "Floats and integers"};
  for (const OpDefinition& op : all_ops()) {
    INFO(op.type);
    CHECK(known.contains(split_limits(op.limits).first));
  }
}

}  // namespace
}  // namespace ipusim::onnx
