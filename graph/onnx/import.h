// From ONNX files to graphs. Every function throws Error on what it cannot use.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "graph/graph.h"
#include "graph/passes/precision.h"
#include "graph/proto/dimension.h"
#include "graph/training/options.h"
#include "support/tensor.h"

namespace ipusim::onnx {

/// An input as the model declares it.
struct InputInfo {
  std::string name;
  DType dtype = DType::F32;
  std::optional<std::vector<Dimension>> shape;  ///< absent if even the rank is open
  bool fixes_shape = false;  ///< its value (k, axes, a shape) must be in ImportOptions::constants
};

/// "f32[batch,3,?]"
std::string to_string(const InputInfo& input);
using ipusim::to_string;

struct ModelProto;

/// A parsed model. It is immutable, and cheap to copy.
class Model {
 public:
  /// `what` names the file in errors. One error lists all the ops that are not supported.
  static Model parse(std::string_view bytes, const std::string& what);
  /// The same for the bytes of the file at `path`, whose folder may hold external data.
  static Model parse_file(std::string_view bytes, const std::string& path);

  /// In the model's order, without those that have an initializer: the order of `input_N.pb`.
  std::vector<InputInfo> inputs() const;
  /// Those that have one. It gives way if ImportOptions has the input's shape or value.
  std::vector<InputInfo> optional_inputs() const;

  const ModelProto& proto() const { return *proto_; }

 private:
  std::shared_ptr<const ModelProto> proto_;
};

struct ImportOptions {
  /// Sizes of symbolic dimensions.
  std::map<std::string, int64_t> dims;
  /// Shapes of inputs. They must agree with the model and with `dims`, and fix what those leave
  /// open.
  std::map<std::string, Shape> input_shapes;
  /// Inputs to compile in, of the declared type. They are not among the graph's inputs.
  std::map<std::string, HostTensor> constants;
  /// Poplibs' convolution options for the whole model. A node's own hints override them.
  std::map<std::string, std::string> conv_options;
  /// Values to return after the model's own outputs. In training, also gradients and states.
  std::vector<std::string> anchors;
  /// Return only the anchors, and not the model's own outputs.
  bool anchors_only = false;
  /// Batches, states and training.
  StepOptions step;
  Precision precision = Precision::AsDeclared;
  /// The path of each custom op's assembly file, by "domain::Type" or by "Type" alone.
  std::map<std::string, std::string> codelets;
};

/// The simplified graph. Its ports are in the model's order, and an unused input keeps its port.
Graph import_model(const Model& model, const ImportOptions& options = {});

/// The type of every named value, with the element type that ONNX gives it. In training, also of
/// the states and of the gradients that are anchored. No shape has the host's leading axis.
std::map<std::string, TensorType> infer_types(const Model& model,
                                              const ImportOptions& options = {});

/// Reads a serialised TensorProto, such as `input_0.pb`. `what` names the file in errors.
HostTensor parse_tensor(std::string_view bytes, const std::string& what);

}  // namespace ipusim::onnx
