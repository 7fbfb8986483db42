#include "sim/debug/run_control.h"

#include <algorithm>
#include <cstring>

#include "isa/machine/effects.h"
#include "sim/code_place.h"

namespace ipusim::debug {

class RunControl::Watcher final : public TileObserver {
 public:
  Watcher(RunControl& control, int tile) : control_(control), guide_(control.executable_, tile) {}

  TileView view(int worker) {
    if (tile_ == nullptr) {
      fail("tile {0} has not started, as chips take turns; try 'break tile {0}'", guide_.tile());
    }
    catch_up();
    return {guide_, *tile_, *supervisor_, worker};
  }

  void before_run(const TileState& tile, const Supervisor& supervisor) override {
    tile_ = &tile;
    supervisor_ = &supervisor;
  }

  bool wants_issues() override {
    catch_up();
    const auto concerns = [&](const auto& entry) {
      return entry.second.concerns(control_.executable_, guide_.tile());
    };
    is_following_ = !control_.has_stopped_ || is_stepping() ||
                    control_.callbacks_.is_interrupted() ||
                    std::ranges::any_of(control_.breakpoints, concerns);
    return is_following_;
  }

  void before_issue(const IssueView& issue) override {
    const bool is_supervisor = issue.worker == TileFault::kSupervisor;
    const bool begins_step = is_supervisor && guide_.follow(issue.pc);
    // Only a `sync` lets others write here, and the supervisor is the first to issue after one.
    std::string why = is_supervisor ? transferred_changes() : "";
    std::erase_if(control_.breakpoints, [&](const auto& entry) {
      const auto& [number, breakpoint] = entry;
      if (!breakpoint.stops(issue, *tile_, begins_step ? guide_.step() : std::nullopt))
        return false;
      why += fmt::format("Breakpoint {}: {}\n", number, breakpoint.command);
      return breakpoint.cycle.has_value();
    });
    if (control_.callbacks_.is_interrupted()) why += "Interrupted.\n";
    bool is_due = !control_.has_stopped_;
    if (is_stepping()) {
      const auto [thread, issues_left, any_thread] = *control_.stepping_;
      is_due = any_thread || (issues_left == 0 && thread.worker == issue.worker);
      if (any_thread) why += fmt::format("Worker {} has ended.\n", thread.worker);
    }
    if (is_due || !why.empty()) control_.stop({guide_.tile(), issue.worker}, why);
    accesses_ = memory_accesses(issue.main, issue.context);
  }

  void after_issue(const IssueView& issue, int64_t /*cycles*/) override {
    if (is_stepping() && control_.stepping_->thread.worker == issue.worker) {
      --control_.stepping_->issues_left;
      control_.stepping_->any_thread = issue.worker != TileFault::kSupervisor &&
                                       tile_->workers[issue.worker].next_cycle == kNever;
    }
    if (accesses_.empty() || !accesses_.back().is_store) return;
    const MemoryAccess store = accesses_.back();
    std::string why;
    for_each_watched([&](int number, Breakpoint::Watched& watched) {
      if (!watched.stretch.overlaps(store.address, store.bytes)) return;
      const CodePlace place = *find_code(control_.executable_, guide_.tile(), issue.pc);
      why += fmt::format("Watchpoint {}: {} wrote {}\n  by: {:#x} ({}): {}\n", number,
                         describe_thread(issue.worker),
                         take_change(watched, store.address, store.bytes), issue.pc,
                         place.line().empty() ? place.codelet() : place.line(), place.text());
    });
    if (!why.empty()) control_.stop({guide_.tile(), issue.worker}, why);
  }

  void after_receipt(const Receipt& receipt) override {
    for_each_watched([&](int number, Breakpoint::Watched& watched) {
      const uint32_t bytes = receipt.words * kExchangeWordBytes;
      if (!watched.stretch.overlaps(receipt.to_address, bytes)) return;
      received_ += fmt::format("Watchpoint {}: tile {} sent {}\n", number, receipt.sender,
                               take_change(watched, receipt.to_address, bytes));
    });
  }

 private:
  bool is_stepping() const {
    return control_.stepping_ && control_.stepping_->thread.tile == guide_.tile();
  }

  void catch_up() {
    if (!is_following_) guide_.skip_to(supervisor_->pc());
  }

  std::span<const std::byte> contents(const Stretch& stretch) const {
    return {tile_->memory.host(stretch.address), stretch.bytes};
  }

  template <typename Visit>
  void for_each_watched(const Visit& visit) {
    for (auto& [number, breakpoint] : control_.breakpoints) {
      if (breakpoint.tile != guide_.tile()) continue;
      for (Breakpoint::Watched& watched : breakpoint.watched) {
        if (!watched.stretch.live.contains(guide_.position())) {
          watched.last.clear();
          continue;
        }
        if (watched.last.empty()) {
          const std::span<const std::byte> now = contents(watched.stretch);
          watched.last.assign(now.begin(), now.end());
        }
        visit(number, watched);
      }
    }
  }

  /// Describes the first watched word that this write changed, or else the first that it wrote.
  /// The words of all senders are in memory before the first receipt, so it looks at no others.
  std::string take_change(Breakpoint::Watched& watched, uint32_t address, uint32_t count) const {
    const Stretch& stretch = watched.stretch;
    const std::span<const std::byte> now = contents(stretch);
    const size_t begin = std::max(address, stretch.address) - stretch.address;
    const size_t end = std::min(address + count - stretch.address, stretch.bytes);
    const std::span<const std::byte> written = now.subspan(begin, end - begin);
    const std::span<std::byte> last = std::span(watched.last).subspan(begin, end - begin);
    const auto change = std::ranges::mismatch(written, last).in1;
    size_t offset = begin + (change == written.end() ? 0 : change - written.begin());
    offset -= offset % sizeof(uint32_t);
    const auto word_of = [&](std::span<const std::byte> bytes) {
      uint32_t word = 0;
      std::memcpy(&word, &bytes[offset], std::min(sizeof word, bytes.size() - offset));
      return word;
    };
    std::string text = fmt::format("{}: {:#010x} -> {:#010x}",
                                   guide_.describe(stretch.address + offset, guide_.position()),
                                   word_of(watched.last), word_of(now));
    std::ranges::copy(written, last.begin());
    return text;
  }

  std::string transferred_changes() {
    std::string why = std::exchange(received_, {});
    for_each_watched([&](int number, Breakpoint::Watched& watched) {
      if (std::ranges::equal(contents(watched.stretch), watched.last)) return;
      why += fmt::format("Watchpoint {}: the host or a link wrote {}\n", number,
                         take_change(watched, watched.stretch.address, watched.stretch.bytes));
    });
    return why;
  }

  RunControl& control_;
  TileGuide guide_;
  const TileState* tile_ = nullptr;
  const Supervisor* supervisor_ = nullptr;
  bool is_following_ = true;
  MemoryAccesses accesses_;  ///< of the issue in hand
  std::string received_;
};

RunControl::RunControl(const Executable& executable, Callbacks callbacks)
    : executable_(executable), callbacks_(std::move(callbacks)) {
  for (int tile = 0; tile < executable.target.total_tiles(); ++tile) {
    tiles_.push_back(std::make_unique<Watcher>(*this, tile));
  }
}

RunControl::~RunControl() = default;

void RunControl::attach(RunOptions& options) {
  for (int tile = 0; tile < std::ssize(tiles_); ++tile) {
    options.observers.emplace(tile, tiles_[tile].get());
  }
}

TileView RunControl::view(Focus of) { return tiles_[of.tile]->view(of.worker); }

int RunControl::add(Breakpoint breakpoint) {
  breakpoints.emplace(++last_number_, std::move(breakpoint));
  return last_number_;
}

void RunControl::stop(Focus at, const std::string& why) {
  focus = at;
  has_stopped_ = true;
  stepping_.reset();
  callbacks_.on_stop(why);
}

}  // namespace ipusim::debug
