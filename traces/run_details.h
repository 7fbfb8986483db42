// What a trace shows below the level of steps: workers, instructions and messages.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

namespace ipusim {

struct Executable;

struct TraceRequest {
  std::optional<std::vector<int>> tiles;  ///< in order. By default, a sample chosen after the run
  std::optional<int> instructions_of;     ///< a tile

  bool operator==(const TraceRequest&) const = default;
};

/// From a worker's first instruction to its exit.
struct WorkerSpan {
  int64_t start = 0;
  int64_t cycles = 0;
  uint32_t entry = 0;
  int32_t worker = 0;

  bool operator==(const WorkerSpan&) const = default;
};

struct IssuedInstruction {
  static constexpr int32_t kSupervisor = -1;

  int64_t start = 0;
  int64_t cycles = 0;
  uint32_t pc = 0;
  int32_t worker = kSupervisor;
  std::array<uint32_t, 2> words{};  ///< the second is 0 unless it is a bundle

  bool operator==(const IssuedInstruction&) const = default;
};

/// All that one tile heard from another in one exchange. The cycles are those of the first word.
struct Delivery {
  int64_t start = 0;
  int32_t latency = 0;
  int32_t sender = 0;
  int64_t bytes = 0;

  bool operator==(const Delivery&) const = default;
};

/// One exchange on one chip, from the first word sent until the last has arrived.
struct FabricTraffic {
  int64_t start = 0;
  int64_t end = 0;
  int64_t bytes_sent = 0;
  int64_t bytes_received = 0;  ///< a multicast word counts once for each listener

  bool operator==(const FabricTraffic&) const = default;
};

/// Keeps the first `capacity` events, however long the run.
template <typename Event>
struct BoundedLog {
  size_t capacity = 0;
  std::vector<Event> events;
  int64_t whole_until = INT64_MAX;  ///< the start of the earliest event that was dropped

  void add(const Event& event) {
    if (events.size() < capacity) {
      events.push_back(event);
    } else {
      whole_until = std::min(whole_until, event.start);
    }
  }

  bool operator==(const BoundedLog&) const = default;
};

/// Different tiles' may be written by different threads at once.
struct TileDetails {
  bool is_kept = false;  ///< its workers and deliveries are logged
  BoundedLog<WorkerSpan> workers;
  BoundedLog<Delivery> deliveries;  ///< from tiles that are kept
  BoundedLog<IssuedInstruction> instructions;

  bool operator==(const TileDetails&) const = default;
};

/// Empty unless the run is traced.
struct RunDetails {
  TraceRequest request;
  std::vector<TileDetails> tiles;
  std::vector<BoundedLog<FabricTraffic>> traffic;  ///< by chip

  bool operator==(const RunDetails&) const = default;
};

/// Empty logs, with the room shared between the tiles. Throws Error for a tile that is not there.
RunDetails make_run_details(const TraceRequest& request, const Executable& executable);

}  // namespace ipusim
