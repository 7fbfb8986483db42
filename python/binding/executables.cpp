// Executables, and the targets that they are for.
#include "isa/target_fields.h"
#include "python/binding/classes.h"
#include "python/binding/gil.h"
#include "support/files.h"
#include "traces/summary.h"

namespace ipusim::python {
namespace {

nb::tuple named_type(const HostMapping& mapping) {
  return nb::make_tuple(to_str(mapping.name), to_raw(mapping.type));
}

nb::list streams(const SharedExecutable& self, bool inputs) {
  nb::list types;
  for (const uint32_t index : self.executable->entry_points.at(0).streams) {
    const Stream& stream = self.executable->streams[index];
    if (stream.is_input == inputs) types.append(named_type(stream.mapping));
  }
  return types;
}

nb::list variables(const SharedExecutable& self) {
  nb::list types;
  for (const HostMapping& variable : self.executable->variables) types.append(named_type(variable));
  return types;
}

nb::bytes to_bytes(const SharedExecutable& self) {
  const std::vector<std::byte> file = without_gil([&] { return serialize(*self.executable); });
  return nb::bytes(file.data(), file.size());
}

void save(const SharedExecutable& self, const nb::bytes& encoded) {
  const std::string path = read_path(encoded);
  call_without_gil([&] { write_file(path, {serialize(*self.executable)}); });
}

SharedExecutable read_executable(const nb::bytes& encoded) {
  const std::string path = read_path(encoded);
  return {without_gil(
      [&] { return std::make_shared<const Executable>(deserialize(read_file(path), path)); })};
}

SharedExecutable parse_executable(const nb::bytes& file) {
  const auto bytes = std::as_bytes(std::span(file.c_str(), file.size()));
  return {without_gil(
      [&] { return std::make_shared<const Executable>(deserialize(bytes, "the data")); })};
}

}  // namespace

void bind_targets(nb::module_& module) {
  nb::class_<Target>(module, "Target")
      .def("with_tiles",
           [](const Target& self, nb::handle tiles) {
             return with_tiles(self, read<int64_t>(tiles, "tiles", "an integer"));
           })
      .def("with_ipus",
           [](const Target& self, nb::handle ipus) {
             return with_ipus(self, read<int64_t>(ipus, "ipus", "an integer"));
           })
      .def("with_fields",
           [](const Target& self, const std::string& json) { return with_fields(self, json); })
      .def("to_json", [](const Target& self) { return to_json(self); });
  module.def("target_presets", target_presets);
  module.def("load_target", [](const nb::bytes& name) { return load_target(read_path(name)); });
  module.def("parse_target", [](const std::string& json) { return parse_target(json, "target"); });
}

void bind_executables(nb::module_& module) {
  nb::class_<SharedExecutable>(module, "Executable")
      .def("streams", streams, nb::arg("inputs"))
      .def("variables", variables)
      .def("target", [](const SharedExecutable& self) { return self.executable->target; })
      .def("memory_summary",
           [](const SharedExecutable& self) { return to_str(memory_summary(*self.executable)); })
      .def("serialize", to_bytes)
      .def("save", save);
  module.def("read_executable", read_executable);
  module.def("parse_executable", parse_executable);
}

}  // namespace ipusim::python
