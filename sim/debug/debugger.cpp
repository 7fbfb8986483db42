// The debugger's commands.
#include "sim/debug/debugger.h"

#include <cfenv>

#include "sim/debug/run_control.h"
#include "support/text.h"

namespace ipusim {
namespace {

using namespace debug;

struct Quit {};

/// The engines flush denormals, which would then print as 0.
class PlainFloatMode {
 public:
  PlainFloatMode() {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~PlainFloatMode() { std::fesetenv(&saved_); }

 private:
  std::fenv_t saved_{};
};

class Debugger {
 public:
  Debugger(const Executable& executable, DebugConsole& console)
      : executable_(executable),
        console_(console),
        control_(executable, {[this](const std::string& why) { converse(why + view().where()); },
                              [&console] { return console.is_interrupted(); }}) {}

  void run(Device& device, NamedTensors inputs, RunOptions options) {
    control_.attach(options);
    std::string ending;
    try {
      const RunResult result = device.run(std::move(inputs), options);
      ending = fmt::format("The program ended after {}.\n",
                           counted(result.record.cycles.total, "cycle"));
    } catch (const SitedFault& fault) {
      has_faulted_ = true;
      control_.focus = {fault.site().tile, fault.site().worker};
      ending = fmt::format("fault: {}\n", fault.what());
    }
    has_ended_ = true;
    converse(ending);
  }

  bool has_faulted() const { return has_faulted_; }

 private:
  struct Command {
    std::string_view name;
    std::string_view short_name;
    std::string_view usage;
    std::string_view help;
    /// Returns the answer.
    std::string (*perform)(Debugger&, Words&);
  };

  template <std::string (TileView::*Show)() const>
  static std::string show(Debugger& self, Words& /*words*/) {
    return (self.view().*Show)();
  }
  template <std::string (TileView::*Show)(Words&) const>
  static std::string show_with(Debugger& self, Words& words) {
    return (self.view().*Show)(words);
  }
  template <std::string (Debugger::*Act)(Words&)>
  static std::string act(Debugger& self, Words& words) {
    return (self.*Act)(words);
  }

  static std::span<const Command> commands() {
    static const auto kCommands = std::to_array<Command>({
        {"break", "b", "PLACE [tile N] [worker N]", "stop there", act<&Debugger::add_breakpoint>},
        {"watch", "", "ADDRESS [BYTES]", "stop after a write to this tile's memory",
         act<&Debugger::add_watchpoint>},
        {"breakpoints", "", "", "list both kinds", act<&Debugger::list_breakpoints>},
        {"delete", "d", "[N]", "remove one, or all", act<&Debugger::delete_breakpoints>},
        {"continue", "c", "", "run on", act<&Debugger::resume>},
        {"step", "s", "[N]", "run until this thread has issued N times", act<&Debugger::step>},
        {"tile", "", "N", "look at another tile", act<&Debugger::choose_tile>},
        {"worker", "", "N", "look at a worker", act<&Debugger::choose_worker>},
        {"supervisor", "", "", "look at the supervisor", act<&Debugger::choose_supervisor>},
        {"where", "w", "", "this thread's cycle and next instruction", show<&TileView::where>},
        {"threads", "", "", "where each thread is", show<&TileView::threads>},
        {"list", "l", "", "the code around this thread", show<&TileView::code>},
        {"registers", "r", "", "this thread's registers", show<&TileView::registers>},
        {"accumulators", "", "", "this worker's accumulators", show<&TileView::accumulators>},
        {"weights", "", "[TYPE]", "the AMP weights", show_with<&TileView::weights>},
        {"variables", "", "", "this tile's live variables", show<&TileView::variables>},
        {"print", "p", "NAME [TYPE]", "a variable or a register", show_with<&TileView::print>},
        {"memory", "x", "ADDRESS [COUNT] [TYPE]", "values in memory", show_with<&TileView::memory>},
        {"help", "h", "", "this list", act<&Debugger::help>},
        {"quit", "q", "", "leave", [](Debugger&, Words&) -> std::string { throw Quit{}; }},
    });
    return kCommands;
  }

  TileView view() { return control_.view(control_.focus); }

  /// Returns when the run is to go on.
  void converse(const std::string& news) {
    const PlainFloatMode float_mode;
    console_.write(news);
    for (resumes_ = false; !resumes_;) {
      const std::optional<std::string> line = console_.read();
      if (!line) throw Quit{};
      std::string answer;
      try {
        answer = perform(*line);
      } catch (const Error& error) {
        console_.refuse(error);
      }
      console_.write(answer);
    }
  }

  std::string perform(const std::string& line) {
    Words words(line);
    if (words.empty()) return "";
    line_ = printable(line.substr(line.find_first_not_of(" \t")));
    const std::string name = to_lower(words.take("the command"));
    for (const Command& command : commands()) {
      if (name.empty() || (name != command.name && name != command.short_name)) continue;
      std::string answer = command.perform(*this, words);
      words.expect_end();
      return answer;
    }
    fail("there is no command '{}'; 'help' lists them", printable(name));
  }

  std::string help(Words& /*words*/) {
    std::string text;
    for (const Command& command : commands()) {
      text += fmt::format("{:<2}{:<32}{}\n", command.short_name,
                          fmt::format("{} {}", command.name, command.usage), command.help);
    }
    return text +
           "A PLACE is a label, a codelet, FILE:LINE, an address, 'op NAME', 'cycle N' or 'tile "
           "N'.\n"
           "An ADDRESS is a number, a variable or a main register, with or without +BYTES.\n"
           "A TYPE is f32, f16, i32, u32 or hex. Double quotes keep spaces in a name.\n";
  }

  std::string add(Breakpoint breakpoint) {
    breakpoint.command = line_;
    const std::string_view kind = breakpoint.is_watchpoint() ? "Watchpoint" : "Breakpoint";
    return fmt::format("{} {} is set.\n", kind, control_.add(std::move(breakpoint)));
  }

  std::string add_breakpoint(Words& words) {
    return add(parse_breakpoint(words, executable_, control_.focus.tile));
  }

  std::string add_watchpoint(Words& words) {
    Breakpoint watchpoint{.tile = control_.focus.tile};
    const std::vector<Stretch> stretches = view().locate(words.take("the address"));
    const auto bytes = words.take_optional_number("the size", 1, executable_.target.tile_bytes);
    words.expect_end();
    for (Stretch stretch : stretches) {
      stretch.bytes = bytes.value_or(std::max(stretch.bytes, 1U));
      const std::span<const std::byte> now = view().bytes_at(stretch.address, stretch.bytes);
      watchpoint.watched.push_back({stretch, {now.begin(), now.end()}});
    }
    return add(std::move(watchpoint));
  }

  std::string list_breakpoints(Words& /*words*/) {
    std::string text;
    for (const auto& [number, breakpoint] : control_.breakpoints) {
      text += fmt::format("{}: {}{}\n", number, breakpoint.command,
                          breakpoint.tile ? fmt::format(" (on tile {})", *breakpoint.tile) : "");
    }
    return text.empty() ? "There are none.\n" : text;
  }

  std::string delete_breakpoints(Words& words) {
    const std::optional<int64_t> number = words.take_optional_number("the number", 1, INT32_MAX);
    words.expect_end();
    if (!number) {
      control_.breakpoints.clear();
    } else if (control_.breakpoints.erase(static_cast<int>(*number)) == 0) {
      fail("there is no breakpoint {}; 'breakpoints' lists them", *number);
    }
    return "";
  }

  std::string resume(Words& words) {
    words.expect_end();
    if (has_ended_) fail("the program has {}", has_faulted_ ? "faulted" : "ended");
    resumes_ = true;
    return "";
  }

  std::string step(Words& words) {
    const int64_t issues = words.take_optional_number("the count", 1, INT64_MAX).value_or(1);
    resume(words);
    control_.step(issues);
    return "";
  }

  std::string look_at(Focus focus, const Words& words) {
    words.expect_end();
    std::string place = control_.view(focus).where();
    control_.focus = focus;
    return place;
  }

  std::string choose_tile(Words& words) {
    return look_at({take_tile(words, executable_), control_.focus.worker}, words);
  }

  std::string choose_worker(Words& words) {
    const int64_t worker = words.take_number("the worker", 0, executable_.target.workers - 1);
    return look_at({control_.focus.tile, static_cast<int>(worker)}, words);
  }

  std::string choose_supervisor(Words& words) { return look_at({control_.focus.tile}, words); }

  const Executable& executable_;
  DebugConsole& console_;
  RunControl control_;
  std::string line_;  ///< the command in hand
  bool resumes_ = false;
  bool has_ended_ = false;
  bool has_faulted_ = false;
};

}  // namespace

bool debug_program(const std::shared_ptr<const Executable>& executable, NamedTensors inputs,
                   RunOptions options, DebugConsole& console) {
  Device device(executable, {.threads = 1});
  Debugger debugger(*executable, console);
  try {
    debugger.run(device, std::move(inputs), std::move(options));
  } catch (const Quit&) {
    return debugger.has_faulted();
  }
  throw InternalError("only quitting ends a conversation");
}

}  // namespace ipusim
