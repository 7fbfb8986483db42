// ONNX models and tensors: parsing, and importing for inference, for fp16 and for training.
#include "graph/onnx/import.h"
#include "graph/proto/proto.h"
#include "tests/fuzz/fuzz.h"

namespace ipusim::testing {
namespace {

onnx::ImportOptions options_for(const onnx::Model& model) {
  onnx::ImportOptions options;
  for (const onnx::InputInfo& input : model.inputs()) {
    for (const onnx::Dimension& axis : input.shape.value_or(std::vector<onnx::Dimension>{})) {
      if (!axis.symbol.empty()) options.dims[axis.symbol] = 3;
    }
  }
  for (const onnx::InputInfo& input : model.optional_inputs()) onnx::to_string(input);
  return options;
}

void import_every_way(std::string_view file) {
  const onnx::Model model = onnx::Model::parse(file, "the model");
  onnx::ImportOptions options = options_for(model);
  const Graph graph = onnx::import_model(model, options);
  is_accepted([&] { use_half_precision(graph); });

  // Only a model that ends in one number can be trained.
  const Port& last = graph.outputs.back();
  if (element_count(graph.type(last.value).shape) != 1) return;
  options.step.training = {.loss = last.name, .recomputation = Recomputation::Balanced};
  onnx::import_model(model, options);
}

}  // namespace
}  // namespace ipusim::testing

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace ipusim::testing;
  const std::string_view file = text_of(data, size);
  if (!is_accepted([&] { import_every_way(file); })) {
    is_accepted([&] { ipusim::onnx::parse_tensor(file, "the tensor"); });
  }
  return 0;
}
