#pragma once

#include "graph/onnx/import.h"
#include "python/binding/values.h"

namespace ipusim::python {

/// From the ImportOptions of _model.py. Throws Error for a field of the wrong type.
onnx::ImportOptions read_import_options(nb::handle options, const onnx::Model& model);

}  // namespace ipusim::python
