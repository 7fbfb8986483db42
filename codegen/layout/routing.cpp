#include "codegen/layout/routing.h"

#include <algorithm>
#include <boost/container_hash/hash.hpp>
#include <memory_resource>
#include <optional>
#include <unordered_map>

#include "codegen/program/loops.h"
#include "isa/exchange_limits.h"
#include "support/arithmetic.h"

namespace ipusim {
namespace {

// Each run costs an instruction that stays in tile memory for good, so many short ones are
// better packed into one, though that takes time.
constexpr int64_t kFewRuns = 6;
constexpr int64_t kLongRunBytes = 128;

/// One side of a message: where its elements are, in the order in which they travel.
struct Side {
  Address start;
  Loops loops;  ///< from this side to the dense message
  int element_bytes = 0;

  Side(Address address, const Loops& order, int64_t CopyLoop::* stride, int size)
      : start(address), loops(order), element_bytes(size) {
    int64_t dense = 1;
    for (size_t i = loops.size(); i-- > 0;) {
      loops[i] = {order[i].count, order[i].*stride, dense};
      dense *= order[i].count;
    }
    merge_loops(loops);
  }

  bool operator==(const Side&) const = default;

  int64_t bytes() const {
    return (loops.empty() ? 1 : loops[0].count * loops[0].to_stride) * element_bytes;
  }
  bool has_runs() const { return !loops.empty() && loops.back().from_stride == 1; }
  int64_t run_bytes() const { return (has_runs() ? loops.back().count : 1) * element_bytes; }
  size_t outer_loops() const { return loops.size() - (has_runs() ? 1 : 0); }

  /// Whether the fabric can read or write it in place. A sender may read half a word too many.
  bool is_direct(bool sends) const {
    if (start.offset % kExchangeWordBytes != 0) return false;
    if (outer_loops() == 0) return sends || bytes() % kExchangeWordBytes == 0;
    if (run_bytes() % kExchangeWordBytes != 0) return false;
    for (size_t i = 0; i < outer_loops(); ++i) {
      if (loops[i].from_stride * element_bytes % kExchangeWordBytes != 0) return false;
    }
    return bytes() <= kFewRuns * run_bytes() || run_bytes() >= kLongRunBytes;
  }
};

struct SideHash {
  size_t operator()(const Side& side) const {
    size_t hash = 0;
    boost::hash_combine(hash, side.start.variable);
    boost::hash_combine(hash, side.start.offset);
    for (const CopyLoop& loop : side.loops) boost::hash_combine(hash, loop.count);
    return hash;
  }
};

/// One buffer on each tile that needs it, grown as messages are added.
class Staging {
 public:
  Staging(Program& program, std::string role)
      : program_(program), role_(std::move(role)), buffers_(program.target.tiles, kNoVariable) {}

  Address reserve(int32_t tile, int64_t bytes) {
    if (buffers_[tile] == kNoVariable) {
      if (!label_) label_ = program_.add_label(role_);
      const Address start = program_.add_variable(tile, bytes, *label_);
      buffers_[tile] = start.variable;
      return start;
    }
    int64_t& used = program_.variables[buffers_[tile]].bytes;
    return {buffers_[tile], std::exchange(used, used + round_up(bytes, kVariableAlignment))};
  }

 private:
  Program& program_;
  std::string role_;
  std::optional<int32_t> label_;
  std::vector<VariableId> buffers_;
};

class Router {
 public:
  Router(Program& program, const std::string& role, size_t copies)
      : program_(program),
        packed_(program, role + "/packed"),
        received_(program, role + "/received"),
        message_of_(copies, &arena_) {
    routes_.exchange.runs.reserve(copies + copies / 2);
  }

  void add(const LocalCopy& copy) {
    const bool is_local = copy.from.variable == kNoVariable ||
                          program_.tile_of(copy.from) == program_.tile_of(copy.to);
    if (is_local) {
      routes_.after.push_back(copy);
    } else if (!add_direct(copy)) {
      add_unpacked(copy);
    }
  }

  Routes finish() { return std::move(routes_); }

 private:
  /// Sends in the receiver's order, if it can then take the words in place.
  bool add_direct(const LocalCopy& copy) {
    const auto is_repeat = [](const CopyLoop& loop) { return loop.from_stride == 0; };
    if (std::any_of(copy.loops.begin(), copy.loops.end(), is_repeat)) return false;
    const int size = copy.element_bytes;
    Overlap order{0, 0, copy.loops};
    order_by_destination(order);
    const Side receiver(copy.to + order.to * size, order.loops, &CopyLoop::to_stride, size);
    if (!receiver.is_direct(false)) return false;
    send({copy.from + order.from * size, order.loops, &CopyLoop::from_stride, size},
         add_runs(receiver));
    return true;
  }

  /// Sends each element once, in the sender's order, for the receiver to put in place.
  void add_unpacked(const LocalCopy& copy) {
    const int size = copy.element_bytes;
    Overlap order{0, 0, copy.loops};
    order_by_source(order);
    Loops distinct;
    for (const CopyLoop& loop : order.loops) {
      if (loop.from_stride != 0) distinct.push_back(loop);
    }
    const Side sender(copy.from + order.from * size, distinct, &CopyLoop::from_stride, size);
    const Address buffer = received_.reserve(program_.tile_of(copy.to), sender.bytes());
    send(sender, routes_.exchange.add_run(buffer, ceil_div(sender.bytes(), kExchangeWordBytes)));

    int64_t dense = 1;
    for (size_t i = distinct.size(); i-- > 0;) {
      order.loops[i].from_stride = dense;
      dense *= distinct[i].count;
    }
    routes_.after.push_back({buffer, copy.to + order.to * size, std::move(order.loops), size});
  }

  /// Joins the message that reads the same elements, if there is one.
  void send(const Side& sender, Exchange::End receiver) {
    auto& messages = routes_.exchange.messages;
    const auto [entry, is_new] = message_of_.try_emplace(sender, messages.size());
    if (is_new) {
      messages.push_back({prepare(sender)});
    } else if (tile_of(messages[entry->second].receivers.back()) == tile_of(receiver)) {
      // A tile hears a message once, so it is sent again.
      messages.push_back({messages[entry->second].sender});
      entry->second = messages.size() - 1;
    }
    messages[entry->second].receivers.push_back(receiver);
  }

  Exchange::End prepare(const Side& sender) {
    if (sender.is_direct(true)) return add_runs(sender);
    const Address buffer = packed_.reserve(program_.tile_of(sender.start), sender.bytes());
    routes_.before.push_back({sender.start, buffer, sender.loops, sender.element_bytes});
    return routes_.exchange.add_run(buffer, ceil_div(sender.bytes(), kExchangeWordBytes));
  }

  Exchange::End add_runs(const Side& side) {
    auto& runs = routes_.exchange.runs;
    const size_t first = runs.size();
    runs.push_back({side.start, ceil_div(side.run_bytes(), kExchangeWordBytes)});
    for (size_t i = side.outer_loops(); i-- > 0;) {
      const size_t end = runs.size();
      for (int64_t trip = 1; trip < side.loops[i].count; ++trip) {
        const int64_t shift = trip * side.loops[i].from_stride * side.element_bytes;
        for (size_t run = first; run < end; ++run) {
          runs.push_back({runs[run].start + shift, runs[run].words});
        }
      }
    }
    return {static_cast<uint32_t>(first), static_cast<uint32_t>(runs.size() - first)};
  }

  int32_t tile_of(Exchange::End end) const {
    return program_.tile_of(routes_.exchange.runs[end.first_run].start);
  }

  Program& program_;
  Staging packed_;
  Staging received_;
  Routes routes_;
  std::pmr::monotonic_buffer_resource arena_;
  std::pmr::unordered_map<Side, size_t, SideHash> message_of_;
};

}  // namespace

Routes route(Program& program, const std::vector<std::vector<LocalCopy>>& copies,
             const std::string& role) {
  // Tile by tile, so that a tile that already listens to a message is its last receiver.
  std::vector<std::pair<int32_t, size_t>> order;
  size_t count = 0;
  for (size_t i = 0; i < copies.size(); ++i) {
    count += copies[i].size();
    if (!copies[i].empty()) order.emplace_back(program.tile_of(copies[i][0].to), i);
  }
  std::sort(order.begin(), order.end());
  Router router(program, role, count);
  for (const auto& [tile, list] : order) {
    for (const LocalCopy& copy : copies[list]) router.add(copy);
  }
  return router.finish();
}

}  // namespace ipusim
