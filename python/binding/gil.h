// Long work that lets Python's other threads run, and that Ctrl-C can stop.
#pragma once

#include <functional>
#include <optional>
#include <type_traits>
#include <utility>

namespace ipusim::python {

/// Calls `work` with the GIL released. It must touch no Python object.
void call_without_gil(const std::function<void()>& work);

template <typename Work>
auto without_gil(const Work& work) {
  std::optional<std::invoke_result_t<Work>> result;
  call_without_gil([&] { result.emplace(work()); });
  return std::move(*result);  // NOLINT(bugprone-unchecked-optional-access)
}

/// For that work to call often. It runs Python's signal handlers, and throws if one of them
/// raises, as Ctrl-C's does, or if the interpreter has ended.
void check_for_interrupt();

/// Makes the process stop such work, and wait for it, before static objects are destroyed.
void stop_work_at_exit();

}  // namespace ipusim::python
