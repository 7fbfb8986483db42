#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <iterator>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "isa/executable.h"
#include "traces/run_record.h"

namespace ipusim {

/// Turns a record into trace events. They are many, so they are written as text and never held as
/// a tree.
class TraceWriter {
 public:
  /// Both must outlive it.
  TraceWriter(const Executable& executable, const RunRecord& record);

  /// The chip's program track and its counters.
  void add_chip(int chip);

  /// The tile's track, and those of its threads.
  void add_tile(int tile);

  /// An arrow for each delivery between two of `tiles`, which are in order.
  void add_flows(std::span<const int> tiles);

  /// `detail_ends`: the members of a JSON object.
  std::string finish(std::string_view detail_ends) &&;

 private:
  struct Track {
    int chip = 0;
    int id = 0;
  };

  /// Ready to go into an event.
  struct Caption {
    std::string name;
    std::string_view category;
    std::string more_args;
  };

  Track tile_track(int tile) const { return {target_.ipu_of(tile), tile + 1}; }
  void name_track(Track track, int position, std::string_view name);
  void add_steps(Track track, std::span<const Slice> slices);
  void add_thread(int tile, int worker);
  void add_fabric_counter(int chip);
  void add_memory_counter(int chip);
  void add_slice(Track track, const Caption& caption, int64_t start, int64_t cycles);
  double nanoseconds(int64_t cycle) const;
  double microseconds(int64_t cycle) const { return nanoseconds(cycle) / 1e3; }

  template <typename... Args>
  void event(fmt::format_string<Args...> fields, Args&&... args) {
    text_ += text_.back() == '[' ? "\n{" : ",\n{";
    fmt::format_to(std::back_inserter(text_), fields, std::forward<Args>(args)...);
    text_ += '}';
  }

  const Executable& executable_;
  const Target& target_;
  const RunRecord& record_;
  std::vector<Caption> captions_;  ///< of the steps
  std::string text_ = R"({"traceEvents":[)";
};

}  // namespace ipusim
