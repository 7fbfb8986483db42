// The stored fields of an executable's records. Its file and its listing both follow them.
#pragma once

#include <algorithm>
#include <concepts>
#include <string_view>
#include <type_traits>

#include "isa/executable.h"
#include "isa/tile_symbols.h"

namespace ipusim {

#define IPUSIM_FIELDS(...) visit(#__VA_ARGS__, __VA_ARGS__)

/// Calls `visit` with the text of the record's list of fields, and then the fields, in order.
template <typename R, typename Visit>
void visit_fields(R& r, Visit visit) {
  using T = std::remove_const_t<R>;
  if constexpr (std::same_as<T, Blob>) {
    IPUSIM_FIELDS(r.name, r.is_code, r.bytes, r.source);
  } else if constexpr (std::same_as<T, CodeSource>) {
    IPUSIM_FIELDS(r.files, r.lines, r.labels, r.reads_ahead);
  } else if constexpr (std::same_as<T, SourceLine>) {
    IPUSIM_FIELDS(r.offset, r.file, r.line);
  } else if constexpr (std::same_as<T, CodeLabel>) {
    IPUSIM_FIELDS(r.name, r.offset);
  } else if constexpr (std::same_as<T, Segment>) {
    IPUSIM_FIELDS(r.address, r.blob);
  } else if constexpr (std::same_as<T, StepMark>) {
    IPUSIM_FIELDS(r.address, r.step);
  } else if constexpr (std::same_as<T, TileImage>) {
    IPUSIM_FIELDS(r.segments, r.entries, r.marks, r.peak_bytes, r.symbols, r.first_name);
  } else if constexpr (std::same_as<T, CopyLoop>) {
    IPUSIM_FIELDS(r.count, r.from_stride, r.to_stride);
  } else if constexpr (std::same_as<T, HostBlock>) {
    IPUSIM_FIELDS(r.tile, r.address, r.first_element, r.loops);
  } else if constexpr (std::same_as<T, HostMapping>) {
    IPUSIM_FIELDS(r.name, r.type.dtype, r.type.shape, r.device_dtype, r.blocks);
  } else if constexpr (std::same_as<T, Stream>) {
    IPUSIM_FIELDS(r.mapping, r.is_input, r.slices);
  } else if constexpr (std::same_as<T, HostTransfer>) {
    IPUSIM_FIELDS(r.streams);
  } else if constexpr (std::same_as<T, LinkCopy>) {
    IPUSIM_FIELDS(r.from_tile, r.from_address, r.to_tile, r.to_address, r.words);
  } else if constexpr (std::same_as<T, LinkTransfer>) {
    IPUSIM_FIELDS(r.copies);
  } else if constexpr (std::same_as<T, EntryPoint>) {
    IPUSIM_FIELDS(r.name, r.streams);
  } else if constexpr (std::same_as<T, OpLabel>) {
    IPUSIM_FIELDS(r.name, r.type, r.plan, r.reads_f16);
  } else if constexpr (std::same_as<T, CodeletUse>) {
    IPUSIM_FIELDS(r.name, r.vertices);
  } else if constexpr (std::same_as<T, StepLabel>) {
    IPUSIM_FIELDS(r.name, r.kind, r.op, r.flops, r.bytes, r.codelets);
  } else if constexpr (std::same_as<T, LiveBytes>) {
    IPUSIM_FIELDS(r.name, r.bytes, r.first_step, r.last_step);
  } else if constexpr (std::same_as<T, TileMemoryUse>) {
    IPUSIM_FIELDS(r.variable_bytes, r.gap_bytes, r.code_bytes, r.state_bytes, r.peak_step,
                  r.largest);
  } else if constexpr (std::same_as<T, StepMemoryUse>) {
    IPUSIM_FIELDS(r.name, r.chip_bytes, r.most_tile_bytes);
  } else if constexpr (std::same_as<T, MemoryPlan>) {
    IPUSIM_FIELDS(r.names, r.steps, r.tiles, r.fullest_tile, r.fullest_tile_variables);
  } else if constexpr (std::same_as<T, CodeRange>) {
    IPUSIM_FIELDS(r.begin, r.end);
  } else if constexpr (std::same_as<T, TileVariable>) {
    IPUSIM_FIELDS(r.name, r.address, r.bytes, r.is_preset, r.live);
  } else if constexpr (std::same_as<T, TileVertex>) {
    IPUSIM_FIELDS(r.launch, r.state_address, r.state_bytes, r.variables);
  } else if constexpr (std::same_as<T, TileSymbols>) {
    IPUSIM_FIELDS(r.variables, r.vertices);
  } else {
    static_assert(std::same_as<T, Executable>);
    IPUSIM_FIELDS(r.target, r.blobs, r.tiles, r.entry_points, r.streams, r.host_transfers,
                  r.link_transfers, r.variables, r.ops, r.steps, r.memory_plans, r.symbol_names);
  }
}

#undef IPUSIM_FIELDS

/// Calls `visit(name, field)` for each field.
template <typename R, typename Visit>
void for_each_field(R& record, Visit visit) {
  visit_fields(record, [&](std::string_view names, auto&... fields) {
    const auto next_name = [&] {
      const std::string_view field = names.substr(0, names.find(','));
      names.remove_prefix(std::min(field.size() + 1, names.size()));
      return field.substr(field.rfind('.') + 1);
    };
    (visit(next_name(), fields), ...);
  });
}

template <typename T>
concept ByteString = std::same_as<T, std::string> || std::same_as<T, std::vector<std::byte>>;

template <typename T>
concept List = !ByteString<T> && requires { typename T::value_type; };

template <typename T>
concept Record = std::is_class_v<T> && !ByteString<T> && !List<T>;

}  // namespace ipusim
