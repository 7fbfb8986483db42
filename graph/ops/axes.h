// What the ops that work along axes share.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "graph/ops/op.h"

namespace ipusim::onnx {

/// A list attribute that has `length` entries, which are all `fallback` if it is absent.
std::vector<int64_t> sized_list(OpCall& node, const std::string& name, int64_t length,
                                int64_t fallback);

/// From the attributes strides, dilations and pads.
prim::Window read_window(OpCall& node, const Shape& kernel);

enum class AutoPad : uint8_t { NotSet, Valid, SameUpper, SameLower };

/// Refuses the attribute if the window has padding too.
AutoPad read_auto_pad(OpCall& node, const prim::Window& window);

/// Replaces the padding of a window over x, if the attribute auto_pad asks for that.
void apply_auto_pad(OpCall& node, const Shape& x, prim::Window& window);

/// Refuses a table of constants that no chip could hold, before it is made.
void check_table_size(double entries);

/// A constant of this rank with `count` entries along `axis`, or one if they are all the same.
ValueId axis_table(GraphBuilder& b, DType dtype, int rank, int axis, int64_t count,
                   const std::function<double(int64_t)>& entry);

/// In f32. The axes are kept, with length 1.
ValueId mean_in_f32(GraphBuilder& b, ValueId x, const std::vector<int>& axes);

/// The axes from `first` on.
std::vector<int> axes_from(int first, int rank);

struct Span {
  int64_t start = 0;
  int64_t count = 0;
  int64_t step = 1;
};

ValueId slice_axis(GraphBuilder& b, ValueId x, int axis, const Span& span);
ValueId reverse_axis(GraphBuilder& b, ValueId x, int axis);

/// Whole makes a b a b, and Each makes a a b b.
enum class Repeat : uint8_t { Whole, Each };

ValueId repeat_axis(GraphBuilder& b, ValueId x, int axis, int64_t copies, Repeat repeat);

}  // namespace ipusim::onnx
