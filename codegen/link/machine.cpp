#include "codegen/link/machine.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "codegen/link/link.h"
#include "support/error.h"

namespace ipusim {
namespace {

class MachineLinker {
 public:
  explicit MachineLinker(const MachineProgram& machine)
      : machine_(machine),
        chips_(static_cast<uint32_t>(machine.chips.size())),
        replicas_(machine.target.ipus / chips_),
        tiles_(machine.target.tiles) {
    result_.target = machine.target;
    result_.tiles.resize(size_t{tiles_} * machine.target.ipus);
    result_.streams.resize(machine.inputs.size() + machine.outputs.size());
    result_.ops = machine.chips[0]->ops;
    result_.entry_points = {{"main", std::vector<uint32_t>(result_.streams.size())}};
    std::iota(result_.entry_points[0].streams.begin(), result_.entry_points[0].streams.end(), 0);
  }

  Executable link(const std::function<void(double)>& progress) {
    std::vector<std::vector<LinkEnds>> links;
    for (uint32_t chip = 0; chip < chips_; ++chip) {
      const auto chip_progress = [&](double done) { progress((chip + done) / chips_); };
      try {
        const auto first_transfer = static_cast<uint32_t>(result_.host_transfers.size());
        LinkedChip linked =
            link_chip(*machine_.chips[chip], first_transfer, chip_progress, machine_.advice);
        add_ports(chip, linked.executable);
        add_code(chip, linked.executable);
        links.push_back(std::move(linked.links));
      } catch (const PlanDoesNotFit& error) {
        if (machine_.target.ipus == 1) throw;
        result_.memory_plans.push_back(error.plans()[0]);
        throw PlanDoesNotFit(fmt::format("on IPU {}, {}", chip, error.what()),
                             std::move(result_.memory_plans));
      }
    }
    for (size_t link = 0; link < links[0].size(); ++link) add_link(links, link);
    return std::move(result_);
  }

 private:
  uint32_t first_tile(uint32_t replica, uint32_t chip) const {
    return (replica * chips_ + chip) * tiles_;
  }

  /// Each replica's elements are `replica_stride` after those of the one before.
  void add_blocks(HostMapping& to, const HostMapping& from, uint32_t chip,
                  int64_t replica_stride) const {
    for (uint32_t replica = 0; replica < replicas_; ++replica) {
      for (HostBlock block : from.blocks) {
        block.tile += first_tile(replica, chip);
        block.first_element += replica * replica_stride;
        to.blocks.push_back(std::move(block));
      }
    }
  }

  uint32_t add_stream(uint32_t chip, const Stream& stream) {
    const auto& names = stream.is_input ? machine_.inputs : machine_.outputs;
    const size_t index = (stream.is_input ? 0 : machine_.inputs.size()) +
                         (std::ranges::find(names, stream.mapping.name) - names.begin());
    const HostMapping& from = stream.mapping;
    Stream& to = result_.streams[index] = {
        {from.name, from.type, from.device_dtype}, stream.is_input, stream.slices};
    add_blocks(to.mapping, from, chip, element_count(from.type.shape) / stream.slices);
    Shape& shape = to.mapping.type.shape;
    if (replicas_ > 1) shape.insert(shape.begin() + (stream.slices > 1 ? 1 : 0), replicas_);
    return static_cast<uint32_t>(index);
  }

  void add_ports(uint32_t chip, Executable& part) {
    std::vector<uint32_t> streams;
    streams.reserve(part.streams.size());
    for (const Stream& stream : part.streams) streams.push_back(add_stream(chip, stream));
    for (HostTransfer& transfer : part.host_transfers) {
      for (uint32_t& stream : transfer.streams) stream = streams[stream];
      result_.host_transfers.push_back(std::move(transfer));
    }
    for (const HostMapping& variable : part.variables) {
      const auto [known, is_new] = variables_.try_emplace(variable.name, result_.variables.size());
      if (is_new)
        result_.variables.push_back({variable.name, variable.type, variable.device_dtype});
      add_blocks(result_.variables[known->second], variable, chip, 0);
    }
  }

  void add_code(uint32_t chip, Executable& part) {
    for (size_t op = 0; op < part.ops.size(); ++op) {
      if (result_.ops[op].plan.empty()) result_.ops[op].plan = part.ops[op].plan;
      result_.ops[op].reads_f16 |= part.ops[op].reads_f16;
    }
    for (uint32_t tile = 0; tile < tiles_; ++tile) {
      TileImage& image = part.tiles[tile];
      for (Segment& segment : image.segments) segment.blob += result_.blobs.size();
      for (StepMark& mark : image.marks) mark.step += result_.steps.size();
      image.first_name = result_.symbol_names.size();
      for (uint32_t replica = 1; replica < replicas_; ++replica) {
        result_.tiles[first_tile(replica, chip) + tile] = image;
      }
      result_.tiles[first_tile(0, chip) + tile] = std::move(image);
    }
    std::ranges::move(part.blobs, std::back_inserter(result_.blobs));
    std::ranges::move(part.steps, std::back_inserter(result_.steps));
    std::ranges::move(part.symbol_names, std::back_inserter(result_.symbol_names));
    result_.memory_plans.push_back(std::move(part.memory_plans[0]));
  }

  void add_link(const std::vector<std::vector<LinkEnds>>& links, size_t link) {
    LinkTransfer& transfer = result_.link_transfers.emplace_back();
    std::map<int, uint32_t> senders;
    for (uint32_t chip = 0; chip < chips_; ++chip) {
      for (const auto& [channel, runs] : links[chip][link].sent) senders[channel] = chip;
    }
    for (uint32_t replica = 0; replica < replicas_; ++replica) {
      for (uint32_t chip = 0; chip < chips_; ++chip) {
        const LinkEnds& ends = links[chip][link];
        for (const auto& [channel, runs] : ends.received) {
          const uint32_t sender = senders.at(channel);
          const uint32_t from = first_tile(replica ^ ends.replica_distance, sender);
          const std::vector<LinkEnds::Run>& sources = links[sender][link].sent.at(channel);
          for (size_t i = 0; i < runs.size(); ++i) {
            transfer.copies.push_back({from + sources[i].tile, sources[i].address,
                                       first_tile(replica, chip) + runs[i].tile, runs[i].address,
                                       runs[i].words});
          }
        }
      }
    }
  }

  const MachineProgram& machine_;
  uint32_t chips_;
  uint32_t replicas_;
  uint32_t tiles_;
  std::map<std::string, size_t> variables_;
  Executable result_;
};

}  // namespace

Executable link_machine(const MachineProgram& machine,
                        const std::function<void(double)>& progress) {
  return MachineLinker(machine).link(progress);
}

}  // namespace ipusim
