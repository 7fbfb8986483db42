// The ops themselves are tested end to end, in tests/ops.
#include "graph/onnx/import.h"

#include "graph/print.h"
#include "support/error.h"
#include "support/files.h"
#include "tests/catch.h"
#include "tests/graph/helpers.h"

using namespace ipusim;
using namespace std::string_literals;

namespace {

// Just enough of the wire format to write small messages by hand.
std::string field(int number, const std::string& bytes) {
  REQUIRE(bytes.size() < 128);
  return std::string{static_cast<char>(number << 3 | 2), static_cast<char>(bytes.size())} + bytes;
}

std::string field(int number, int value) {
  return {static_cast<char>(number << 3), static_cast<char>(value)};
}

std::string graph_input(const std::string& name, int element_type, const std::string& dimension) {
  const std::string tensor_type = field(1, element_type) + field(2, field(1, dimension));
  return field(11, field(1, name) + field(2, field(1, tensor_type)));
}

/// values, indices = TopK(x: f32[n], k: i64[1]), with only the values as an output.
onnx::Model top_k_model() {
  const std::string node =
      field(1, "x") + field(1, "k") + field(2, "values") + field(2, "indices") + field(4, "TopK");
  const std::string graph = field(1, node) + graph_input("x", 1, field(2, "n")) +
                            graph_input("k", 7, field(1, 1)) + field(12, field(1, "values"));
  return onnx::Model::parse(field(7, graph) + field(8, field(2, 11)), "model");
}

onnx::ImportOptions top_2_of_5() {
  return {.dims = {{"n", 5}}, .constants = {{"k", i64({1}, {2})}}};
}

bool imports(const std::string& bytes) {
  try {
    onnx::import_model(onnx::Model::parse(bytes, "model"));
    return true;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

TEST_CASE("A model lists its inputs, and which of them fix shapes") {
  const std::vector<onnx::InputInfo> inputs = top_k_model().inputs();
  REQUIRE(inputs.size() == 2);
  CHECK(to_string(inputs[0]) == "f32[n]");
  CHECK_FALSE(inputs[0].fixes_shape);
  CHECK(to_string(inputs[1]) == "i64[1]");
  CHECK(inputs[1].fixes_shape);
}

TEST_CASE("Every named value has a type, and can be anchored") {
  onnx::ImportOptions options = top_2_of_5();
  const auto types = onnx::infer_types(top_k_model(), options);
  CHECK(types.size() == 4);
  CHECK(types.at("indices") == TensorType{DType::I64, {2}});

  options.anchors = {"indices", "values"};
  CHECK(to_string(onnx::import_model(top_k_model(), options)) ==
        "%0 'x': f32[5] = input\n"
        "%1 'values': f32[2], %2 'indices': i32[2] = select<largest k=2>(%0)  # values (TopK)\n"
        "output 'values': f32 = %1\n"
        "output 'indices': i64 = %2\n");
}

TEST_CASE("Options that disagree with the model, or leave it open, are refused") {
  onnx::ImportOptions options = top_2_of_5();
  const auto refused = [&](const std::string& words) {
    CHECK_THROWS_WITH(onnx::import_model(top_k_model(), options), contains(words));
    options = top_2_of_5();
  };
  options.dims.clear();
  refused("--dim n=N");
  options.dims["m"] = 1;
  refused("no symbolic dimension 'm'");
  options.input_shapes["x"] = {6};
  refused("makes 'n' 5");
  options.constants.clear();
  refused("'k' fixes a shape");
  options.constants["k"] = f32({1}, {2});
  refused("'k' is i64[1], but it was given f32[1]");
  options.anchors = {"ghost"};
  refused("'ghost'");
}

TEST_CASE("A tensor's elements may be raw, packed or one to a field") {
  const std::string header = field(1, 2) + field(2, 7);
  const HostTensor expected = i64({2}, {3, 4});
  CHECK(onnx::parse_tensor(header + field(7, 3) + field(7, 4), "t") == expected);
  CHECK(onnx::parse_tensor(header + field(7, "\3\4"), "t") == expected);
  CHECK(onnx::parse_tensor(header + field(9, "\3\0\0\0\0\0\0\0\4\0\0\0\0\0\0\0"s), "t") ==
        expected);
  CHECK_THROWS_WITH(onnx::parse_tensor(header + field(7, 3), "t.pb"),
                    contains("t.pb") && contains("needs 16 bytes"));
}

TEST_CASE("No cut and no flipped bit gets past the importer as anything but an Error") {
  const std::string whole = read_text_file("examples/edges/edges.onnx");
  REQUIRE(imports(whole));
  for (size_t position = 0; position < whole.size(); ++position) {
    REQUIRE_FALSE(imports(whole.substr(0, position)));
    for (int bit = 0; bit < 8; ++bit) {
      std::string damaged = whole;
      damaged[position] = static_cast<char>(damaged[position] ^ (1 << bit));
      REQUIRE_NOTHROW(imports(damaged));
    }
  }
}
