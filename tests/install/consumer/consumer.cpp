// A user of the installed package who has a `main`, and no SystemC of their own.
// Usage: consumer MODEL.onnx X.npy FOLDER. Each way in to the simulator writes a file there.
#include <ipusim/codegen/compile.h>
#include <ipusim/codegen/poplar/graph.h>
#include <ipusim/graph/onnx/import.h>
#include <ipusim/isa/assembler.h>
#include <ipusim/sim/device.h>
#include <ipusim/support/files.h>
#include <ipusim/support/npy.h>

#include <memory>
#include <string>
#include <utility>

using namespace ipusim;

constexpr const char* kEcho = R"(
  .input x, f32[4], words
  .output y, f32[4], words, transfer=0
    sync host
    exitz $mzero
  .data
  words: .zero 16
)";

int main(int, char* argv[]) {
  const Target target = with_tiles(load_target("mk2"), 4);
  const auto run = [&](const std::string& name, Executable executable) {
    Device device(std::make_shared<const Executable>(std::move(executable)));
    const RunResult result = device.run({{"x", read_npy(argv[2])}});
    write_npy(std::string(argv[3]) + "/" + name + ".npy", result.outputs.at("y"));
  };

  run("assembled", assemble(kEcho, target, "echo.s"));
  const onnx::Model model = onnx::Model::parse(read_text_file(argv[1]), argv[1]);
  run("compiled", compile(onnx::import_model(model), target));

  poplar::Graph graph(target);
  const poplar::Tensor x = graph.add_variable(DType::F32, {4}, "from");
  const poplar::Tensor y = graph.add_variable(DType::F32, {4}, "to");
  for (int tile = 0; tile < 4; ++tile) {
    graph.set_tile_mapping(x[tile], tile);
    graph.set_tile_mapping(y[tile], 3 - tile);
  }
  run("copied",
      graph.compile({poplar::HostInput{"x", x}, poplar::Copy{x, y}, poplar::HostOutput{"y", y}}));
}
