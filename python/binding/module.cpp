#include <exception>

#include "cli/command_line.h"
#include "python/binding/classes.h"
#include "python/binding/gil.h"
#include "support/files.h"

namespace ipusim::python {
namespace {

void set_error(const char* kind, std::string_view message) {
  PyErr_SetObject(nb::module_::import_("ipusim._errors").attr(kind).ptr(), to_str(message).ptr());
}

/// nanobind translates what this lets through, such as std::bad_alloc.
void translate(const std::exception_ptr& thrown, void*) {
  try {
    std::rethrow_exception(thrown);
  } catch (const OutOfMemoryError& error) {
    set_error("OutOfMemoryError", error.what());
  } catch (const Fault& fault) {
    set_error("Fault", fault.what());
  } catch (const Error& error) {
    set_error("Error", error.what());
  } catch (const std::logic_error& bug) {
    set_error("InternalError", fmt::format("a bug in ipusim: {}", bug.what()));
  }
}

int run_command(const std::vector<nb::bytes>& arguments) {
  std::vector<std::string> words{"ipusim"};
  for (const nb::bytes& argument : arguments) words.emplace_back(argument.c_str());
  std::vector<char*> argv;
  argv.reserve(words.size());
  for (std::string& word : words) argv.push_back(word.data());
  return run_command_line(static_cast<int>(argv.size()), argv.data());
}

void bind(nb::module_& module) {
  nb::set_leak_warnings(false);  // a daemon thread may hold a device to the end
  nb::register_exception_translator(translate);
  stop_work_at_exit();
  module.attr("__version__") = IPUSIM_VERSION;
  bind_targets(module);
  bind_executables(module);
  bind_models(module);
  bind_devices(module);
  bind_poplar(module);
  module.def("write_file", [](const nb::bytes& path, const nb::bytes& contents) {
    write_text_file(read_path(path), {contents.c_str(), contents.size()});
  });
  module.def("check_writable_file",
             [](const nb::bytes& path) { check_writable_file(read_path(path)); });
  module.def("run_command_line", run_command);
}

}  // namespace
}  // namespace ipusim::python

NB_MODULE(_core, module) { ipusim::python::bind(module); }
