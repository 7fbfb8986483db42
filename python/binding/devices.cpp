#include <optional>
#include <utility>

#include "python/binding/classes.h"
#include "python/binding/gil.h"
#include "sim/check/checker.h"
#include "sim/debug/instruction_profile.h"
#include "sim/device.h"
#include "support/files.h"
#include "traces/engine_options.h"
#include "traces/profile.h"
#include "traces/summary.h"
#include "traces/trace.h"

namespace ipusim::python {
namespace {

struct Record {
  std::shared_ptr<const Executable> executable;
  RunRecord run;
};

/// None gives 0, which C++ takes for the default.
template <typename Integer>
Integer read_positive(nb::handle given, std::string_view what) {
  if (given.is_none()) return 0;
  constexpr std::string_view kWanted = "a positive integer or None";
  const auto number = read<Integer>(given, what, kWanted);
  if (number < 1) refuse(given, what, kWanted);
  return number;
}

TraceRequest read_trace_request(nb::handle tiles, nb::handle instructions, const Target& target) {
  TraceRequest request;
  if (!instructions.is_none()) {
    request.instructions_of = read<int>(instructions, "trace_instructions", "a tile's number");
  }
  if (tiles.is_none()) return request;
  try {
    request.tiles = parse_tile_list(nb::cast<std::string>(tiles), target.total_tiles());
  } catch (const Error& error) {
    fail("trace_tiles: {}", error.what());
  }
  return request;
}

std::optional<std::string> read_output_path(nb::handle given) {
  if (given.is_none()) return std::nullopt;
  std::string path = read_path(nb::cast<nb::bytes>(given));
  check_writable_file(path);
  return path;
}

/// The machine that a Python Device holds while it is open.
class OpenDevice {
 public:
  OpenDevice(const SharedExecutable& program, nb::handle engine, nb::handle threads,
             nb::handle engine_options, nb::handle check)
      : executable_(program.executable), engine_options_(read_options_with_paths(engine_options)) {
    const DeviceOptions options{
        read_choice<EngineKind>(engine, "engine",
                                {{"fast", EngineKind::Fast}, {"reference", EngineKind::Reference}}),
        read_positive<int>(threads, "threads")};
    read_engine_options(engine_options_);  // a mistake shows before the first run
    device_ = without_gil([&] { return std::make_unique<Device>(executable_, options); });
    if (read<bool>(check, "check", "True or False")) checker_.emplace(*executable_);
  }

  nb::tuple run(nb::handle raw_inputs, nb::handle max_cycles, nb::handle entry_point,
                nb::handle trace_path, nb::handle trace_tiles, nb::handle trace_instructions,
                nb::handle listing_path) {
    const AutoReport report = read_engine_options(engine_options_);
    const std::optional<std::string> trace = read_output_path(trace_path);
    const std::optional<std::string> listing = read_output_path(listing_path);
    NamedResults results{.trace = trace};
    if (trace) results.all.push_back(*trace);
    if (listing) results.all.push_back(*listing);
    check_apart(report, std::move(results));
    RunOptions options{
        .entry_point =
            entry_point.is_none() ? "" : read<std::string>(entry_point, "entry_point", "a name"),
        .max_cycles = read_positive<int64_t>(max_cycles, "max_cycles"),
        .record_tiles = report.trace || trace,
        .on_progress = [](int64_t) { check_for_interrupt(); },
        .trace = read_trace_request(trace_tiles, trace_instructions, executable_->target)};
    NamedTensors inputs = read_tensors(raw_inputs);
    std::optional<InstructionProfile> profile;
    if (listing) profile.emplace(*executable_).attach(options);
    if (checker_) checker_->attach(options);
    RunResult result = without_gil([&] {
      RunResult done = device_->run(std::move(inputs), options);
      if (trace) write_text_file(*trace, trace_json(*executable_, done.record));
      if (listing) write_text_file(*listing, profile->listing());
      write_auto_report(report, *executable_, done.record);
      return done;
    });
    return nb::make_tuple(in_program_order(std::move(result.outputs)),
                          Record{executable_, std::move(result.record)});
  }

  nb::list take_findings() {
    nb::list findings;
    if (!checker_) return findings;
    for (const Finding& finding : checker_->take_findings()) {
      findings.append(nb::make_tuple(to_str(to_string(finding.kind)), finding.tile, finding.worker,
                                     finding.cycle, to_str(finding.op), to_str(finding.codelet),
                                     to_str(finding.source), to_str(finding.text)));
    }
    return findings;
  }

  nb::tuple read_variable(nb::handle given_name) {
    const std::string name = variable_name(given_name);
    return to_raw(without_gil([&] { return device_->read_variable(name); }));
  }

  void write_variable(nb::handle given_name, nb::handle raw) {
    const std::string name = variable_name(given_name);
    HostTensor value = read_tensor(raw);
    call_without_gil([&] { device_->write_variable(name, std::move(value)); });
    if (checker_) checker_->note_written(name);
  }

 private:
  static std::string variable_name(nb::handle given) {
    return read<std::string>(given, "a variable's name", "a string");
  }

  nb::list in_program_order(NamedTensors outputs) const {
    nb::list ordered;
    for (const Stream& stream : executable_->streams) {
      if (stream.is_input) continue;
      if (const auto output = outputs.extract(stream.mapping.name)) {
        ordered.append(nb::make_tuple(to_str(output.key()), to_raw(std::move(output.mapped()))));
      }
    }
    return ordered;
  }

  std::shared_ptr<const Executable> executable_;
  EngineOptions engine_options_;
  std::optional<Checker> checker_;
  std::unique_ptr<Device> device_;
};

}  // namespace

void bind_devices(nb::module_& module) {
  nb::class_<Record>(module, "Record")
      .def("cycles", [](const Record& self) { return self.run.cycles.total; })
      .def("profile",
           [](const Record& self) {
             return to_str(without_gil([&] { return profile_json(*self.executable, self.run); }));
           })
      .def("trace_warnings",
           [](const Record& self) {
             nb::list warnings;
             for (const std::string& warning : trace_warnings(self.run))
               warnings.append(to_str(warning));
             return warnings;
           })
      .def("summary",
           [](const Record& self) { return to_str(run_summary(*self.executable, self.run)); });
  const auto any = nb::arg().none();
  nb::class_<OpenDevice>(module, "Device")
      .def(nb::init<const SharedExecutable&, nb::handle, nb::handle, nb::handle, nb::handle>(),
           nb::arg(), any, any, nb::arg(), any)
      .def("run", &OpenDevice::run, nb::arg(), any, any, any, any, any, any)
      .def("take_findings", &OpenDevice::take_findings)
      .def("read_variable", &OpenDevice::read_variable, any)
      .def("write_variable", &OpenDevice::write_variable, any, nb::arg());
}

}  // namespace ipusim::python
