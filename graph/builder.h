#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "graph/graph.h"

namespace ipusim {

struct ConvOperands {
  ValueId x = 0;
  ValueId w = 0;
  std::optional<ValueId> bias;
  prim::ConvParams params;  ///< `has_bias` is set from `bias`
};

struct SelectResult {
  ValueId values = 0;
  ValueId indices = 0;  ///< i32
};

/// Adds primitives to a graph. Each function checks shapes and types, and throws Error. One that
/// would change nothing returns its operand. Values may have any element type until `simplify`
/// (graph/passes/simplify.h) makes the graph ready for the compiler.
class GraphBuilder {
 public:
  explicit GraphBuilder(Graph graph = {}) : graph_(std::move(graph)) {}

  const Graph& graph() const { return graph_; }

  // These return copies, which stay valid while nodes are added.
  TensorType type(ValueId x) const { return graph_.type(x); }
  Shape shape(ValueId x) const { return graph_.type(x).shape; }
  DType dtype(ValueId x) const { return graph_.type(x).dtype; }
  int rank(ValueId x) const { return static_cast<int>(graph_.type(x).shape.size()); }
  bool is_empty(ValueId x) const { return element_count(graph_.type(x).shape) == 0; }

  /// The nodes that follow belong to a new node of the user's.
  void begin_origin(Origin origin);
  /// They belong to one that the graph already has.
  void set_origin(int32_t origin) { origin_ = origin; }
  int32_t origin() const { return origin_; }
  /// Says that the current origin is a node of the model, and where the user wants it.
  void place(const Placement& placement);
  /// A value keeps the first name that it is given.
  void name(ValueId x, const std::string& name);

  /// Inside loops, which must have trip counts, these cross the host link in every trip.
  ValueId input(const std::string& name, const TensorType& type);
  void output(const std::string& name, ValueId x, std::optional<DType> host_dtype = {});

  /// A value that lasts from run to run. It starts as `initial`, or as zeros.
  ValueId state(const std::string& name, const TensorType& type,
                std::shared_ptr<const HostTensor> initial = nullptr);
  /// Takes effect when the current scope ends.
  void assign(ValueId state, ValueId x);

  ValueId constant(HostTensor value);
  ValueId constant(std::shared_ptr<const HostTensor> value);
  /// A broadcast scalar.
  ValueId full(const TensorType& type, double value);
  ValueId full_like(ValueId x, double value) { return full(type(x), value); }

  // Elementwise ops broadcast their operands by NumPy's rules.
  ValueId cast(ValueId x, DType dtype);
  ValueId bit_cast(ValueId x, DType dtype);
  ValueId elementwise(ElementwiseOp op, std::vector<ValueId> operands);
  ValueId add(ValueId a, ValueId b) { return elementwise(ElementwiseOp::Add, {a, b}); }
  ValueId mul(ValueId a, ValueId b) { return elementwise(ElementwiseOp::Mul, {a, b}); }
  ValueId max(ValueId a, ValueId b) { return elementwise(ElementwiseOp::Max, {a, b}); }
  ValueId min(ValueId a, ValueId b) { return elementwise(ElementwiseOp::Min, {a, b}); }
  ValueId sub(ValueId a, ValueId b) { return elementwise(ElementwiseOp::Sub, {a, b}); }
  ValueId div(ValueId a, ValueId b) { return elementwise(ElementwiseOp::Div, {a, b}); }
  ValueId equal(ValueId a, ValueId b) { return elementwise(ElementwiseOp::Equal, {a, b}); }
  ValueId less(ValueId a, ValueId b) { return elementwise(ElementwiseOp::Less, {a, b}); }
  ValueId less_equal(ValueId a, ValueId b) { return elementwise(ElementwiseOp::LessEqual, {a, b}); }
  ValueId bit_and(ValueId a, ValueId b) { return elementwise(ElementwiseOp::BitAnd, {a, b}); }
  ValueId sqrt(ValueId x) { return elementwise(ElementwiseOp::Sqrt, {x}); }
  ValueId rsqrt(ValueId x) { return elementwise(ElementwiseOp::Rsqrt, {x}); }
  ValueId reciprocal(ValueId x) { return elementwise(ElementwiseOp::Reciprocal, {x}); }
  ValueId exp(ValueId x) { return elementwise(ElementwiseOp::Exp, {x}); }
  ValueId log(ValueId x) { return elementwise(ElementwiseOp::Log, {x}); }
  ValueId logical_not(ValueId x) { return equal(x, full_like(x, 0)); }
  ValueId where(ValueId condition, ValueId if_true, ValueId if_false) {
    return elementwise(ElementwiseOp::Where, {condition, if_true, if_false});
  }

  /// `axes` are ascending. They are dropped, or kept with length 1.
  ValueId reduce(prim::ReduceOp op, ValueId x, const std::vector<int>& axes,
                 bool keep_axes = false);

  /// Results have `result_dtype`, which can only be f32, or else their operands' type.
  std::vector<ValueId> convolutions(const std::vector<ConvOperands>& convs,
                                    const MultiConvOptions& options = {},
                                    std::optional<DType> result_dtype = {});
  ValueId convolution(const ConvOperands& conv) { return convolutions({conv}).front(); }

  ValueId window_reduce(prim::WindowOp op, ValueId x, const prim::Window& window);
  /// y has an element for each window over `shape`, and `taps` comes from WindowOp::ArgMax.
  ValueId window_spread(ValueId y, std::optional<ValueId> taps, const prim::Window& window,
                        const Shape& shape);

  /// Along `axis`, which has `params.k` entries in the results.
  SelectResult select(ValueId x, int axis, const prim::Select& params);

  // Indices have any integer type. Constant ones are checked here, and the others on the tiles.
  /// In the primitives' own form.
  ValueId gather(ValueId data, ValueId indices, prim::Gather params = {});
  ValueId scatter(ValueId data, ValueId indices, ValueId updates, prim::Scatter params = {});
  /// Whole slices, as numpy.take: the axes of `indices` take the place of `axis`.
  ValueId index_select(ValueId x, int axis, ValueId indices, prim::Gather params = {});
  /// `updates` has the shape that `index_select` gives.
  ValueId index_update(ValueId x, int axis, ValueId indices, ValueId updates,
                       prim::Scatter params = {});
  /// Single elements, as torch.gather: the result has the shape of `indices`.
  ValueId take_along_axis(ValueId x, int axis, ValueId indices, prim::Gather params = {});
  /// `updates` has the shape of `indices`.
  ValueId put_along_axis(ValueId x, int axis, ValueId indices, ValueId updates,
                         prim::Scatter params = {});
  /// Each element's position along `axis`, as i32.
  ValueId iota(const Shape& shape, int axis);

  ValueId random(const Shape& shape, const prim::Random& params = {});
  /// Adds the state of graph/random_seed.h, as 0, unless it is there. `random` calls this.
  void declare_random_seed();

  // Views.
  /// x, as a new value.
  ValueId identity(ValueId x) { return add_view(prim::Identity{}, {x}, shape(x)); }
  /// x, which training treats as a constant. It costs nothing.
  ValueId stop_gradient(ValueId x) { return add_view(prim::Identity{true}, {x}, shape(x)); }
  ValueId reshape(ValueId x, const Shape& shape);
  ValueId transpose(ValueId x, const std::vector<int>& permutation);
  /// The other axes keep their order.
  ValueId move_axis(ValueId x, int from, int to);
  /// Element i of the result, which has `shape`, is element starts + i * steps of x.
  ValueId slice(ValueId x, const std::vector<int64_t>& starts, const Shape& shape,
                std::vector<int64_t> steps = {});
  ValueId concat(const std::vector<ValueId>& parts, int axis);
  /// Spaces the elements `steps` apart, and then adds zeros. Negative amounts cut.
  ValueId pad(ValueId x, const std::vector<int64_t>& lower, const std::vector<int64_t>& upper,
              std::vector<int64_t> steps = {});
  /// Adds leading axes as needed.
  ValueId broadcast(ValueId x, const Shape& shape);
  /// Repeats a vector along all the axes of `shape` but `axis`.
  ValueId broadcast_along(ValueId vector, int axis, const Shape& shape);

  // Control flow. What a body builds may be used afterwards only through what it returns.
  using Values = std::vector<ValueId>;
  using LoopBody = std::function<Values(const Values& carried)>;
  /// Each trip turns the carried values into new ones of the same types. Returns the last. With
  /// no trips, `body` is not called.
  Values repeat(int64_t trips, const Values& initial, const LoopBody& body, bool pipelined = false);
  /// The same, for as long as the first carried value, one bool, is true.
  Values repeat_while(const Values& initial, const LoopBody& body);
  /// `condition` is one bool. Both branches return the same types.
  Values branch(ValueId condition, const std::function<Values()>& if_true,
                const std::function<Values()>& if_false);

  /// How far the graph has come.
  struct Mark {
    size_t values = 0;
    size_t nodes = 0;
    size_t origins = 0;
    size_t states = 0;
    int32_t origin = Origin::kNone;
  };
  Mark mark() const;
  /// Takes back what was built since, which must be whole scopes without inputs or outputs.
  void rewind(const Mark& mark);

  /// Checks only the results' sizes: this is for passes, which copy nodes that are known to be
  /// good.
  std::vector<ValueId> add_node(Primitive primitive, std::vector<ValueId> inputs,
                                const std::vector<TensorType>& results);

 private:
  ValueId add_view(Primitive view, std::vector<ValueId> inputs, const Shape& shape);

  Values loop(prim::LoopBegin begin, const Values& initial, const LoopBody& body);
  std::vector<TensorType> types(const Values& values) const;

  Graph graph_;
  int open_scopes_ = 0;
  int32_t origin_ = Origin::kNone;
};

}  // namespace ipusim
