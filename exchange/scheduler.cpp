// Decides the order of the messages.
//
// A tile has two ports, one to send and one to receive. Each message belongs to the busiest port
// that it uses. The port with the most work left goes next, and takes whichever of its next few
// messages leaves it idle least. Large multicasts go first, because they need many tiles to be
// free at once; smaller ones then fill the gaps, long ones in parts.
#include "exchange/scheduler.h"

#include <algorithm>
#include <bit>
#include <queue>
#include <tuple>
#include <utility>

#include "exchange/burst.h"
#include "exchange/exchange_code.h"
#include "exchange/pairing.h"
#include "exchange/timetable.h"
#include "isa/exchange_limits.h"
#include "support/error.h"

namespace ipusim {
namespace {

/// How many of its messages a port looks at for each choice.
constexpr size_t kCandidates = 8;

/// A message jumps the queue only to gain this much, and a share of the other's length.
constexpr Beat kLeastGain = 16;
constexpr int kLeastGainShare = 4;

/// Each part of a message costs code, so none is shorter than this, or than a share of the
/// busiest port's work.
constexpr Beat kShortestPart = 64;
constexpr int kShortestPartShare = 32;

/// Left at the end of a gap, in case a receiver cannot stop listening at once.
constexpr Beat kRoomToStop = 4;

uint32_t sending_port(uint32_t tile) { return 2 * tile; }
uint32_t receiving_port(uint32_t tile) { return 2 * tile + 1; }

/// A message in its owner's queue.
struct Job {
  uint32_t tier = 0;  ///< higher for larger multicasts
  uint32_t port = 0;
  uint32_t shift = 0;  ///< how many tiles the sender is ahead of the receiver, cyclically
  uint32_t message = 0;
  Beat delay = 0;  ///< from the sender's time to the owner's
  PendingDelivery delivery;
};

/// The jobs of one tier that one port owns.
struct Queue {
  std::span<Job> jobs;
  Beat now = 0;
};

class Scheduler {
 public:
  Scheduler(const Target& target, const ExchangePlan& plan)
      : plan_(plan),
        tiles_(target.tiles),
        timetable_(target),
        booker_(timetable_, plan.runs),
        work_left_(2 * tiles_) {}

  const Timetable& run() {
    reserve_changes();
    std::vector<Job> jobs = make_jobs();
    const Beat bound = std::ranges::max(work_left_);
    shortest_part_ = std::max(kShortestPart, bound / kShortestPartShare);

    std::vector<Queue> queues;
    for (auto first = jobs.begin(); first != jobs.end();) {
      const auto last = std::find_if(first, jobs.end(), [&](const Job& job) {
        return job.tier != first->tier || job.port != first->port;
      });
      queues.push_back(make_queue({first, last}));
      if (last == jobs.end() || last->tier != first->tier) drain(std::exchange(queues, {}));
      first = last;
    }
    return timetable_;
  }

 private:
  void reserve_changes() {
    std::vector<uint32_t> changes(tiles_);
    for (const Message& message : plan_.messages) {
      changes[message.sender.tile] += message.sender.run_count + 1;
      for (const Message::End& end : message.receivers) changes[end.tile] += end.run_count + 2;
    }
    for (uint32_t tile = 0; tile < tiles_; ++tile) timetable_[tile].changes.reserve(changes[tile]);
  }

  void add_terminal(const Message::End& end, Route route, bool is_wide) {
    terminals_.push_back({end.tile, route, end.first_run + 1,
                          in_words_of_width(plan_.runs[end.first_run], is_wide)});
  }

  void add_work(const PendingDelivery& delivery, Beat beats) {
    work_left_[sending_port(delivery.sender().tile)] += beats;
    if (delivery.is_wide) work_left_[sending_port(partner_of(delivery.sender().tile))] += beats;
    for (const Terminal& end : delivery.receivers()) work_left_[receiving_port(end.tile)] += beats;
  }

  /// Counts the work on each port, and returns the job of each message, grouped by owner.
  std::vector<Job> make_jobs() {
    std::vector<uint32_t> sizes;
    size_t ends = 0;
    for (const Message& message : plan_.messages) {
      const uint32_t sender = message.sender.tile;
      const uint32_t words = message.receivers.empty()
                                 ? 0
                                 : words_of(plan_, message.sender) / (message.is_wide ? 2 : 1);
      sizes.push_back(words);
      if (words == 0) continue;
      ends += 1 + message.receivers.size();
      count_work(sending_port(sender), words);
      if (message.is_wide) count_work(sending_port(partner_of(sender)), words);
      for (const Message::End& end : message.receivers) {
        count_work(receiving_port(end.tile), words);
      }
    }
    std::vector<Job> jobs;
    jobs.reserve(sizes.size());
    terminals_.reserve(ends);
    for (uint32_t index = 0; index < sizes.size(); ++index) {
      if (sizes[index] > 0) jobs.push_back(make_job(index, sizes[index]));
    }
    return grouped(jobs);
  }

  void count_work(uint32_t port, uint32_t words) {
    work_left_[port] += timetable_.beats_for(words);
    ensure(work_left_[port] < kForever / 16, "an exchange is short enough to count in 32 bits");
  }

  Job make_job(uint32_t index, uint32_t words) {
    const Message& message = plan_.messages[index];
    const size_t first = terminals_.size();
    const auto shift = [&](const Message::End& receiver) {
      return (message.sender.tile + tiles_ - receiver.tile) % tiles_;
    };
    add_terminal(message.sender, {}, message.is_wide);
    Job job = {.tier = static_cast<uint32_t>(std::bit_width(message.receivers.size() / 2)),
               .port = sending_port(message.sender.tile),
               .shift = shift(message.receivers[0]),
               .message = index};
    for (const Message::End& end : message.receivers) {
      add_terminal(end, timetable_.route(message.sender.tile, end.tile), message.is_wide);
      const uint32_t port = receiving_port(end.tile);
      // On a tie, a receiver before the sender, and then the lowest tile.
      if (std::tuple(work_left_[port], port % 2, job.port) >
          std::tuple(work_left_[job.port], job.port % 2, port)) {
        job.port = port;
        job.shift = shift(end);
        job.delay = terminals_.back().route.to_memory;
      }
    }
    job.delivery = {std::span(terminals_).subspan(first), words, message.is_wide};
    return job;
  }

  /// A counting sort: by tier from the highest, then by port.
  std::vector<Job> grouped(const std::vector<Job>& jobs) const {
    uint32_t top_tier = 0;
    for (const Job& job : jobs) top_tier = std::max(top_tier, job.tier);
    const size_t ports = work_left_.size();
    const auto group = [&](const Job& job) { return (top_tier - job.tier) * ports + job.port; };
    std::vector<uint32_t> places((top_tier + 1) * ports + 1);
    for (const Job& job : jobs) ++places[group(job) + 1];
    for (size_t index = 1; index < places.size(); ++index) places[index] += places[index - 1];
    std::vector<Job> sorted(jobs.size());
    for (const Job& job : jobs) sorted[places[group(job)]++] = job;
    return sorted;
  }

  /// If all ports take their messages in order of shift, a regular pattern falls into rounds in
  /// which no two want the same partner.
  static Queue make_queue(std::span<Job> jobs) {
    std::ranges::sort(jobs, {}, [](const Job& job) { return std::pair(job.shift, job.message); });
    return {jobs};
  }

  void drain(std::vector<Queue> queues) {
    std::priority_queue<std::pair<Beat, uint32_t>> busiest;
    const auto offer = [&](uint32_t index) {
      const std::span<Job> jobs = queues[index].jobs;
      if (!jobs.empty()) busiest.emplace(work_left_[jobs[0].port], index);
    };
    for (uint32_t index = 0; index < queues.size(); ++index) offer(index);
    while (!busiest.empty()) {
      const uint32_t index = busiest.top().second;
      busiest.pop();
      book_next(queues[index]);
      offer(index);
    }
  }

  bool goes_whole(const PendingDelivery& delivery) const {
    return timetable_.beats_for(delivery.words) < 2 * shortest_part_;
  }

  Period find_room(const PendingDelivery& delivery, Beat from, Beat too_late) const {
    const Beat length =
        goes_whole(delivery) ? timetable_.beats_for(delivery.words) : shortest_part_;
    return booker_.find_room(delivery, from, length, too_late);
  }

  /// Moves the job that can start soonest to the front of the queue, and returns its room.
  Period choose(Queue& queue) const {
    const uint32_t port = queue.jobs[0].port;
    const TileTimetable& tile = timetable_[port / 2];
    const Occupancy& side = port == sending_port(port / 2) ? tile.sending : tile.receiving;
    queue.now = side.first_gap(queue.now, 1).begin;

    auto best = queue.jobs.begin();
    Period best_room;
    Beat too_late = kForever;
    const auto last = best + std::min(queue.jobs.size(), kCandidates);
    for (auto job = best; job != last && too_late > queue.now; ++job) {
      const Period room = find_room(job->delivery, queue.now - job->delay, too_late - job->delay);
      if (room.begin + job->delay >= too_late) continue;
      best = job;
      best_room = room;
      too_late = room.begin + job->delay -
                 timetable_.beats_for(job->delivery.words) / kLeastGainShare - kLeastGain;
    }
    std::rotate(queue.jobs.begin(), best, best + 1);
    return best_room;
  }

  Beat book(PendingDelivery& delivery, Period room) {
    return booker_.book(delivery, room, goes_whole(delivery) ? kForever : room.end - kRoomToStop);
  }

  void book_next(Queue& queue) {
    Period room = choose(queue);
    Job& job = queue.jobs.front();
    PendingDelivery& delivery = job.delivery;
    const Beat before = timetable_.beats_for(delivery.words);
    Beat end = 0;
    while ((end = book(delivery, room)) == kForever) {
      ensure(room.end < kForever / 2, "an exchange is short enough to count in 32 bits");
      room = find_room(delivery, room.end, kForever);
    }
    add_work(delivery, timetable_.beats_for(delivery.words) - before);
    queue.now = end + job.delay;
    if (delivery.words == 0) queue.jobs = queue.jobs.subspan(1);
  }

  const ExchangePlan& plan_;
  const uint32_t tiles_;
  Timetable timetable_;
  BurstBooker booker_;
  std::vector<Terminal> terminals_;
  std::vector<Beat> work_left_;  ///< by port
  Beat shortest_part_ = 0;
};

void check_plan(const Target& target, const ExchangePlan& plan) {
  const auto checked_words = [&](const Message::End& end) {
    ensure(std::cmp_less(end.tile, target.tiles) &&
               size_t{end.first_run} + end.run_count <= plan.runs.size(),
           "a message's tiles and runs exist");
    return words_of(plan, end);
  };
  for (const Message& message : plan.messages) {
    const uint32_t words = checked_words(message.sender);
    for (const Message::End& end : message.receivers) {
      ensure(checked_words(end) == words && end.tile != message.sender.tile,
             "a message's receivers are other tiles, and take all its words");
    }
  }
}

}  // namespace

uint32_t words_of(const ExchangePlan& plan, const Message::End& end) {
  uint32_t words = 0;
  for (const WordRun& run : std::span(plan.runs).subspan(end.first_run, end.run_count)) {
    words += run.words;
  }
  return words;
}

ExchangeSchedule schedule_exchange(const Target& target, const ExchangePlan& plan) {
  check_plan(target, plan);
  const std::optional<ExchangePlan> widened = with_wide_messages(target, plan);
  Scheduler scheduler(target, widened ? *widened : plan);
  const Timetable& timetable = scheduler.run();
  ExchangeSchedule schedule;
  schedule.code.reserve(target.tiles);
  for (int tile = 0; tile < target.tiles; ++tile) {
    schedule.code.push_back(exchange_code(timetable, tile));
    if (schedule.code.back().empty()) continue;
    const int64_t sync_cycle = int64_t{timetable[tile].done} * timetable.cycles_per_beat();
    schedule.cycles = std::max(schedule.cycles, sync_cycle + 1);
  }
  return schedule;
}

}  // namespace ipusim
