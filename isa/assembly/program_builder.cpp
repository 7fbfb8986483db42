#include "isa/assembly/program_builder.h"

#include <algorithm>
#include <string_view>

namespace ipusim::assembly {

ProgramBuilder::ProgramBuilder(const Target& target, const std::vector<std::string>& entry_points) {
  program_.target = target;
  program_.tiles.resize(target.total_tiles());
  program_.host_transfers.resize(2);  // the defaults of inputs and outputs
  program_.link_transfers.resize(1);  // so that a bare `sync external` is a barrier
  for (const std::string& name : entry_points) program_.entry_points.push_back({name});
  if (entry_points.empty()) program_.entry_points.push_back({"main"});
}

uint32_t ProgramBuilder::add_blob(Blob blob) {
  const size_t hash = std::hash<std::string_view>{}(
      {reinterpret_cast<const char*>(blob.bytes.data()), blob.bytes.size()});
  for (auto [known, end] = blobs_by_hash_.equal_range(hash); known != end; ++known) {
    if (program_.blobs[known->second] == blob) return known->second;
  }
  program_.blobs.push_back(std::move(blob));
  return blobs_by_hash_.emplace(hash, program_.blobs.size() - 1)->second;
}

uint32_t ProgramBuilder::add_name(std::string_view name) {
  const auto [known, is_new] = names_.try_emplace(std::string(name), names_.size());
  if (is_new) program_.symbol_names.emplace_back(name);
  return known->second;
}

uint32_t ProgramBuilder::add_step(const Location& at, const Step& step, int64_t flops) {
  StepLabel label{step.name, step.kind, StepLabel::kNoOp, flops};
  if (step.op) {
    const auto [op, is_new] = ops_.try_emplace(*step.op, program_.ops.size());
    if (is_new) program_.ops.push_back({*step.op, "assembly"});
    label.op = op->second;
  }
  const auto [known, is_new] = steps_.try_emplace(step.name, program_.steps.size());
  if (is_new) program_.steps.push_back(label);
  if (program_.steps[known->second] != label) {
    fail_at(at, "step '{}' has another kind, op or flops elsewhere", step.name);
  }
  return known->second;
}

uint32_t ProgramBuilder::declare(const Mapping& mapping, const PlacedMapping& placed) {
  HostMapping host{mapping.name, placed.type, device_type(mapping.dtype)};
  if (mapping.role == Mapping::Role::Variable) {
    program_.variables.push_back(std::move(host));
    return program_.variables.size() - 1;
  }
  const uint32_t index = program_.streams.size();
  program_.streams.push_back(
      {std::move(host), mapping.role == Mapping::Role::Input, placed.slices});
  auto& transfers = program_.host_transfers;
  transfers.resize(std::max<size_t>(transfers.size(), placed.transfer + 1));
  transfers[placed.transfer].streams.push_back(index);
  return index;
}

void ProgramBuilder::add_mapping(const Location& at, const Mapping& mapping,
                                 const PlacedMapping& placed) {
  const auto [found, is_new] = tensors_.try_emplace({mapping.role, mapping.name});
  Declaration& first = found->second;
  if (is_new) first = {at, &mapping, placed, declare(mapping, placed)};
  if (first.placed.type != placed.type || first.placed.slices != placed.slices ||
      first.placed.transfer != placed.transfer || first.mapping->entry != mapping.entry) {
    fail_at(at, "'{}' has another type, slices, transfer or entry on {}", mapping.name,
            describe_line(first.at, at));
  }
  HostMapping& host = mapping.role == Mapping::Role::Variable
                          ? program_.variables[first.index]
                          : program_.streams[first.index].mapping;
  if (placed.block.loops.front().count > 0) host.blocks.push_back(placed.block);
}

void ProgramBuilder::add_link_copy(size_t transfer, const LinkCopy& copy) {
  auto& transfers = program_.link_transfers;
  transfers.resize(std::max(transfers.size(), transfer + 1));
  transfers[transfer].copies.push_back(copy);
}

void ProgramBuilder::give_streams_to_entry_points() {
  for (const auto& [key, tensor] : tensors_) {
    if (tensor.mapping->role == Mapping::Role::Variable) continue;
    const std::optional<std::string>& only = tensor.mapping->entry;
    if (only && std::ranges::count(program_.entry_points, *only, &EntryPoint::name) == 0) {
      fail_at(tensor.at, "there is no entry point '{}'", *only);
    }
    for (EntryPoint& entry : program_.entry_points) {
      if (!only || *only == entry.name) entry.streams.push_back(tensor.index);
    }
  }
  for (EntryPoint& entry : program_.entry_points) std::ranges::sort(entry.streams);
}

Executable ProgramBuilder::finish() && {
  give_streams_to_entry_points();
  return std::move(program_);
}

}  // namespace ipusim::assembly
