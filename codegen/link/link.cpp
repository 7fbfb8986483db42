#include "codegen/link/link.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "codegen/link/allocation.h"
#include "codegen/link/fit.h"
#include "codegen/link/memory_use.h"
#include "codegen/link/step_label.h"
#include "codegen/link/tile_code.h"
#include "support/thread_pool.h"

namespace ipusim {
namespace {

std::vector<std::byte> bytes_of(const std::vector<uint32_t>& words) {
  const auto bytes = std::as_bytes(std::span(words));
  return {bytes.begin(), bytes.end()};
}

class Linker {
 public:
  Linker(const Program& program, uint32_t first_transfer)
      : program_(program),
        first_transfer_(first_transfer),
        allocation_(allocate_memory(program)),
        vertices_(program.target.tiles),
        overheads_(program.target.tiles),
        steps_(program.steps.size()) {}

  LinkedChip link(const std::function<void(double)>& progress, const FitAdvice& advice) {
    executable_.target = program_.target;
    executable_.ops = program_.ops;
    executable_.symbol_names = program_.labels;
    sort_vertices();
    // Addresses outside the memory cannot be encoded, so data that is too large stops here.
    require_fit(program_, allocation_, overheads_, advice);
    link_streams();
    label_steps();
    schedule_exchanges(progress);
    const std::vector<TileCode> code = write_code();
    require_fit(program_, allocation_, overheads_, advice);
    for (size_t tile = 0; tile < code.size(); ++tile) add_image(tile, code[tile]);
    executable_.memory_plans.push_back(describe_memory(program_, allocation_, overheads_));
    return {std::move(executable_), std::move(links_)};
  }

 private:
  void sort_vertices() {
    for (uint32_t step = 0; step < program_.steps.size(); ++step) {
      if (const auto* set = std::get_if<ComputeSet>(&program_.steps[step].action)) {
        for (const Vertex& vertex : set->vertices)
          vertices_[vertex.tile].push_back({step, &vertex});
      }
    }
    for (size_t tile = 0; tile < vertices_.size(); ++tile) {
      overheads_[tile].state_bytes = state_bytes(program_, vertices_[tile]);
    }
  }

  HostMapping resolve(const UnlinkedMapping& unlinked) const {
    HostMapping mapping = unlinked.mapping;
    for (size_t i = 0; i < mapping.blocks.size(); ++i) {
      mapping.blocks[i].address =
          allocation_.resolve(unlinked.variables[i], mapping.blocks[i].address);
    }
    return mapping;
  }

  void link_streams() {
    for (const UnlinkedStream& stream : program_.streams) {
      executable_.streams.push_back({resolve(stream.place), stream.is_input, stream.slices});
    }
    for (const UnlinkedMapping& state : program_.states) {
      executable_.variables.push_back(resolve(state));
    }
    EntryPoint main{"main", std::vector<uint32_t>(program_.streams.size())};
    std::iota(main.streams.begin(), main.streams.end(), 0);
    executable_.entry_points.push_back(std::move(main));
  }

  void label_steps() {
    executable_.steps.resize(kControlLabel + 1);
    executable_.steps[kControlLabel] = {"control", StepKind::Compute};
    for (size_t i = 0; i < steps_.size(); ++i) {
      const Step& step = program_.steps[i];
      StepKind kind = StepKind::Compute;
      if (const auto* copy = std::get_if<HostCopy>(&step.action)) {
        kind = StepKind::Host;
        add_transfer(*copy, steps_[i]);
      } else if (const auto* link = std::get_if<LinkExchange>(&step.action)) {
        kind = StepKind::Exchange;
        add_link(*link, steps_[i]);
      } else if (std::holds_alternative<Exchange>(step.action)) {
        kind = StepKind::Exchange;
      } else if (!std::holds_alternative<ComputeSet>(step.action)) {
        continue;
      }
      steps_[i].label = static_cast<uint32_t>(executable_.steps.size());
      executable_.steps.push_back(label_step(program_, step, kind));
    }
  }

  void add_transfer(const HostCopy& copy, LinkedStep& step) {
    step.transfer = first_transfer_ + static_cast<uint32_t>(executable_.host_transfers.size());
    executable_.host_transfers.push_back({copy.streams});
    step.reached.resize(program_.target.tiles);
    for (const uint32_t stream : copy.streams) {
      for (const HostBlock& block : executable_.streams[stream].mapping.blocks) {
        step.reached[block.tile] = true;
      }
    }
    // A transfer of empty tensors still takes time, so some tile must mark it.
    if (std::ranges::count(step.reached, true) == 0) step.reached[0] = true;
  }

  void add_link(const LinkExchange& link, LinkedStep& step) {
    step.transfer = link.number;
    step.reached.resize(program_.target.tiles);
    step.reached[0] = true;
    const auto resolve_all = [&](const std::vector<LinkExchange::Channel>& channels) {
      std::map<int, std::vector<LinkEnds::Run>> resolved;
      for (const LinkExchange::Channel& channel : channels) {
        std::vector<LinkEnds::Run>& runs = resolved[channel.number];
        for (const auto& [start, words] : channel.runs) {
          runs.push_back({static_cast<uint32_t>(program_.tile_of(start)),
                          allocation_.resolve(start.variable, start.offset),
                          static_cast<uint32_t>(words)});
          step.reached[runs.back().tile] = true;
        }
      }
      return resolved;
    };
    links_.push_back({static_cast<uint32_t>(link.replica_distance), resolve_all(link.sent),
                      resolve_all(link.received)});
  }

  ExchangePlan resolve(const Exchange& exchange) const {
    ExchangePlan plan;
    plan.runs.reserve(exchange.runs.size());
    for (const auto& [start, words] : exchange.runs) {
      plan.runs.push_back(
          {allocation_.resolve(start.variable, start.offset), static_cast<uint32_t>(words)});
    }
    const auto resolve_end = [&](Exchange::End end) {
      const auto tile = static_cast<uint32_t>(program_.tile_of(exchange.runs[end.first_run].start));
      return Message::End{tile, end.first_run, end.run_count};
    };
    plan.messages.reserve(exchange.messages.size());
    for (const auto& [sender, receivers] : exchange.messages) {
      Message& message = plan.messages.emplace_back(resolve_end(sender));
      message.receivers.reserve(receivers.size());
      for (const Exchange::End end : receivers) message.receivers.push_back(resolve_end(end));
    }
    return plan;
  }

  /// In batches, so that progress is reported from the caller's thread.
  void schedule_exchanges(const std::function<void(double)>& progress) {
    constexpr size_t kBatch = 64;
    for (size_t first = 0; first < steps_.size(); first += kBatch) {
      if (progress) progress(static_cast<double>(first) / static_cast<double>(steps_.size()));
      parallel_for(std::min(kBatch, steps_.size() - first), [&](size_t i) {
        if (const auto* exchange = std::get_if<Exchange>(&program_.steps[first + i].action)) {
          steps_[first + i].schedule = schedule_exchange(program_.target, resolve(*exchange));
        }
      });
    }
  }

  std::vector<TileCode> write_code() {
    std::vector<TileCode> code(vertices_.size());
    parallel_for(code.size(), [&](size_t tile) {
      // Tiles with nothing to do get no program, but one must run to reach the host.
      if (tile > 0 && vertices_[tile].empty() && allocation_.tiles[tile].variables.empty()) return;
      code[tile] = write_tile_code(program_, allocation_, steps_, static_cast<int32_t>(tile),
                                   vertices_[tile]);
      overheads_[tile].code_bytes = code[tile].end() - program_.target.memory_base;
    });
    return code;
  }

  uint32_t add_blob(Blob blob) {
    executable_.blobs.push_back(std::move(blob));
    return static_cast<uint32_t>(executable_.blobs.size() - 1);
  }

  void add_image(size_t tile, const TileCode& code) {
    TileImage& image = executable_.tiles.emplace_back();
    if (code.supervisor.empty()) return;
    for (const auto& [codelet, address] : code.codelets) {
      const auto [entry, is_new] = codelet_blobs_.try_emplace(codelet);
      if (is_new)
        entry->second = add_blob({codelet->name, true, bytes_of(codelet->code), codelet->source});
      image.segments.push_back({address, entry->second});
    }
    image.segments.push_back({code.entry, add_blob({"main", true, bytes_of(code.supervisor)})});
    if (!code.state.empty()) {
      image.segments.push_back(
          {code.state_address, add_blob({"state", false, bytes_of(code.state)})});
    }
    for (const VariableId id : allocation_.tiles[tile].variables) {
      const Variable& variable = program_.variables[id];
      if (variable.contents.empty()) continue;
      image.segments.push_back(
          {allocation_.resolve(id, 0),
           add_blob({program_.labels[variable.label], false, variable.contents})});
    }
    std::sort(image.segments.begin(), image.segments.end(),
              [](const Segment& a, const Segment& b) { return a.address < b.address; });
    image.entries = {code.entry};
    image.marks = code.marks;
    image.symbols = code.symbols;
    image.peak_bytes =
        static_cast<uint32_t>(allocation_.tiles[tile].peak_bytes + overheads_[tile].code_bytes +
                              overheads_[tile].state_bytes);
  }

  const Program& program_;
  uint32_t first_transfer_;
  Allocation allocation_;
  std::vector<std::vector<ScheduledVertex>> vertices_;
  std::vector<TileOverhead> overheads_;
  std::vector<LinkedStep> steps_;
  std::map<const Codelet*, uint32_t> codelet_blobs_;
  Executable executable_;
  std::vector<LinkEnds> links_;
};

}  // namespace

LinkedChip link_chip(const Program& program, uint32_t first_transfer,
                     const std::function<void(double)>& progress, const FitAdvice& advice) {
  return Linker(program, first_transfer).link(progress, advice);
}

}  // namespace ipusim
