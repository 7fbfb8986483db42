#include "codegen/ops/conv/problem.h"

#include "graph/conv_shape.h"

namespace ipusim {

ConvProblem::ConvProblem(const TensorType& x, const TensorType& w, DType result_type,
                         prim::ConvParams conv)
    : params(std::move(conv)),
      operands(x.dtype),
      partials(conv_partials_type(params, result_type)),
      result(result_type),
      input_field(x.shape.begin() + 2, x.shape.end()) {
  const Shape output = conv_output_shape(x.shape, w.shape, params);
  sizes = {params.groups, output[0]};
  sizes.insert(sizes.end(), output.begin() + 2, output.end());
  sizes.push_back(output[1] / params.groups);
  sizes.insert(sizes.end(), w.shape.begin() + 1, w.shape.end());
}

int64_t ConvProblem::product(const ConvDims& dims, size_t first) {
  int64_t result = 1;
  for (size_t i = first; i < dims.size(); ++i) result *= dims[i];
  return result;
}

}  // namespace ipusim
