// From a model file and the compile flags to an executable.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cli/commands.h"
#include "cli/inputs.h"
#include "graph/onnx/import.h"
#include "isa/executable.h"

namespace ipusim::cli {

Target chosen_target(const CompileFlags& flags);

onnx::Model parse_model(std::span<const std::byte> file, const std::string& path);

std::vector<DeclaredInput> declared_inputs(const onnx::Model& model);

/// Imports for the shapes of `inputs`. Those whose values fix shapes move into the graph.
Graph import_for_inputs(const onnx::Model& model, const CompileFlags& flags, NamedTensors& inputs);

/// If the graph does not fit, it writes the reports that are asked for before it throws.
Executable compile_showing_progress(const Graph& graph, const Target& target,
                                    const std::optional<std::string>& report);

void save_report(const std::string& path, std::string_view page);

}  // namespace ipusim::cli
