#include "python/binding/gil.h"

#include <nanobind/nanobind.h>
#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <exception>
#include <thread>

namespace ipusim::python {
namespace {

namespace nb = nanobind;
using Clock = std::chrono::steady_clock;

/// Taking the GIL from a busy thread costs 5 ms.
constexpr std::chrono::milliseconds kSignalInterval{50};

/// Unwinds the work. The Python exception that caused it waits in the thread's state.
class Interrupted : public std::exception {};

/// A thread's time without the GIL.
struct Absence {
  PyThreadState* state = nullptr;
  bool handles_signals = false;
  Clock::time_point next_check;
};

thread_local Absence absence;
std::atomic<int> threads_at_work = 0;
std::atomic<bool> interpreter_ended = false;
/// Asked for once: any Python code can end a daemon thread at shutdown, with C++ on its stack.
unsigned long main_thread = 0;

bool is_main_thread() { return main_thread == PyThread_get_thread_ident(); }

/// Before 3.14, Python ends a daemon thread that asks for the GIL during shutdown by unwinding its
/// stack, which aborts in C++. Such a thread sleeps here instead, until the process is gone.
void take_gil(PyThreadState* state) {
  try {
    PyEval_RestoreThread(state);
  } catch (...) {
    while (true) pause();
  }
}

}  // namespace

void call_without_gil(const std::function<void()>& work) {
  const Absence outer = absence;  // a signal handler may come back here
  absence = {.handles_signals = is_main_thread(), .next_check = Clock::now() + kSignalInterval};
  ++threads_at_work;
  absence.state = PyEval_SaveThread();
  std::exception_ptr error;
  try {
    work();
  } catch (...) {
    error = std::current_exception();
  }
  --threads_at_work;
  take_gil(std::exchange(absence, outer).state);
  if (PyErr_Occurred() != nullptr) throw nb::python_error();
  if (error) std::rethrow_exception(error);
}

void check_for_interrupt() {
  if (interpreter_ended) throw Interrupted();
  if (!absence.handles_signals || Clock::now() < absence.next_check) return;
  take_gil(absence.state);
  const bool raised = PyErr_Occurred() != nullptr || PyErr_CheckSignals() != 0;
  PyEval_SaveThread();
  if (raised) throw Interrupted();
  absence.next_check = Clock::now() + kSignalInterval;
}

void stop_work_at_exit() {
  main_thread = nb::cast<unsigned long>(
      nb::module_::import_("threading").attr("main_thread")().attr("ident"));
  pthread_atfork(nullptr, nullptr, [] {
    threads_at_work = 0;
    main_thread = PyThread_get_thread_ident();
  });
  Py_AtExit([] {
    interpreter_ended = true;
    while (threads_at_work > 0) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  });
}

}  // namespace ipusim::python
