// ipusim/poplar/ checks the types of what users pass.
#include "codegen/poplar/graph.h"
#include "python/binding/classes.h"
#include "traces/engine_options.h"

namespace ipusim::python {
namespace {

using poplar::Graph;
using poplar::Sequence;
using poplar::Step;
using poplar::Tensor;

/// A list of names, roles and types.
std::vector<poplar::Field> read_fields(const nb::list& raws) {
  using enum poplar::Field::Role;
  std::vector<poplar::Field> fields;
  for (const nb::handle raw : raws) {
    const auto role = read_choice<poplar::Field::Role>(
        raw[1], "a role",
        {{"Input", Input}, {"Output", Output}, {"InOut", InOut}, {"Scalar", Scalar}});
    fields.push_back({nb::cast<std::string>(raw[0]), role, read_type(raw[2]).dtype});
  }
  return fields;
}

poplar::RunsOn runs_on(bool supervisor) {
  return supervisor ? poplar::RunsOn::Supervisor : poplar::RunsOn::Workers;
}

void add_vertex(Graph& graph, const poplar::ComputeSet& set, const poplar::Codelet& codelet,
                int64_t tile, const nb::dict& given) {
  poplar::Connections connections;
  for (const auto [name, value] : given) {
    connections.emplace(nb::cast<std::string>(name),
                        nb::isinstance<Tensor>(value) ? poplar::Connection(nb::cast<Tensor>(value))
                        : nb::isinstance<nb::int_>(value)
                            ? poplar::Connection(nb::cast<int64_t>(value))
                            : poplar::Connection(nb::cast<double>(value)));
  }
  graph.add_vertex(set, codelet, tile, connections);
}

/// It keeps the GIL, so that no other thread can change the graph meanwhile.
SharedExecutable compile(const Graph& graph, const Step& program) {
  try {
    return {std::make_shared<const Executable>(graph.compile({program}))};
  } catch (const OutOfMemoryError& error) {
    write_auto_report({}, graph.target(), error);
    throw;
  }
}

void bind_tensor(nb::module_& module) {
  nb::class_<Tensor>(module, "Tensor")
      .def("type", [](const Tensor& tensor) { return to_raw(tensor.type()); })
      .def("strided", &Tensor::strided)
      .def("at", &Tensor::at)
      .def("reshape", &Tensor::reshape)
      .def("transpose", &Tensor::transpose)
      .def("broadcast", &Tensor::broadcast)
      .def_static("concat", poplar::concat);
}

void bind_step(nb::module_& module) {
  using Name = const std::string&;
  nb::class_<Step>(module, "Step")
      .def_static("execute",
                  [](const poplar::ComputeSet& set) { return Step(poplar::Execute{set}); })
      .def_static("copy",
                  [](const Tensor& from, const Tensor& to) { return Step(poplar::Copy{from, to}); })
      .def_static("host_input",
                  [](Name name, const Tensor& to) { return Step(poplar::HostInput{name, to}); })
      .def_static(
          "host_output",
          [](Name name, const Tensor& from) { return Step(poplar::HostOutput{name, from}); })
      .def_static("repeat", [](int64_t count,
                               const Step& body) { return Step(poplar::Repeat{count, {body}}); })
      .def_static("sequence", [](Sequence steps) { return Step(std::move(steps)); });
}

void bind_graph(nb::module_& module) {
  using Name = const std::string&;
  nb::class_<poplar::Codelet>(module, "Codelet").doc() = "From Graph.add_codelet.";
  nb::class_<poplar::ComputeSet>(module, "ComputeSet").doc() = "From Graph.add_compute_set.";
  nb::class_<Graph>(module, "Graph")
      .def(nb::init<const Target&>())
      .def("target", [](const Graph& graph) { return graph.target(); })
      .def("add_variable",
           [](Graph& graph, nb::handle raw, Name name) {
             const TensorType type = read_type(raw);
             return graph.add_variable(type.dtype, type.shape, name);
           })
      .def("add_value",
           [](Graph& graph, nb::handle raw, Name name, bool is_constant) {
             const HostTensor value = read_tensor(raw);
             return is_constant ? graph.add_constant(value, name) : graph.add_variable(value, name);
           })
      .def("set_tile_mapping", &Graph::set_tile_mapping)
      .def("map_linearly", &Graph::map_linearly)
      .def("add_codelet",
           [](Graph& graph, const nb::bytes& path, const nb::list& fields, bool supervisor) {
             return graph.add_codelet(read_path(path), read_fields(fields), runs_on(supervisor));
           })
      .def("add_codelet_source",
           [](Graph& graph, Name name, Name source, const nb::list& fields, bool supervisor) {
             return graph.add_codelet_source(name, source, read_fields(fields),
                                             runs_on(supervisor));
           })
      .def("add_compute_set", &Graph::add_compute_set)
      .def("add_vertex", add_vertex)
      .def("compile", compile);
}

}  // namespace

void bind_poplar(nb::module_& module) {
  bind_tensor(module);
  bind_graph(module);
  bind_step(module);
}

}  // namespace ipusim::python
