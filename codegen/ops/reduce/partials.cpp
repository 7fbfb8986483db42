#include "codegen/ops/partials.h"

#include <algorithm>
#include <optional>
#include <span>
#include <utility>

#include "codegen/layout/move_cost.h"
#include "codegen/layout/overlap.h"
#include "codegen/layout/redistribution.h"
#include "codegen/ops/reduce/tile_reducer.h"
#include "support/arithmetic.h"

namespace ipusim {
namespace {

using reduce::TileReducer;

/// With fewer elements in each, one copy costs less than several vertices.
constexpr int64_t kSmallestVertex = 256;

/// A group as some stage finds it: `count` partials are left.
struct Pending {
  const PartialGroup* group = nullptr;
  int64_t count = 0;
};

/// Partials `first` to `first + count` of some elements, to be combined on one tile.
struct Chunk {
  Piece region;  ///< dense from offset 0
  int32_t tile = 0;
  int64_t first = 0;
  int64_t count = 0;
  std::optional<int64_t> next;  ///< which partial of the next stage it makes, if not the result
};

Piece stored_at(Piece piece, Address address, DType dtype) {
  piece.variable = address.variable;
  piece.offset = address.offset / device_size_of(dtype);
  return piece;
}

/// Cuts the work of one stage into chunks, and gives each to the idlest tile of its group.
class StagePlanner {
 public:
  StagePlanner(const Target& target, const std::vector<Pending>& groups) : load_(target.tiles) {
    std::vector<bool> takes_part(target.tiles);
    int64_t work = 0;
    for (const Pending& pending : groups) {
      work += pending.count * pending.group->region.elements();
      for (const int32_t tile : pending.group->tiles) takes_part[tile] = true;
    }
    share_ = ceil_div(work, std::ranges::count(takes_part, true));
    for (const Pending& pending : groups) plan(pending);
  }

  std::vector<Chunk> chunks;
  std::vector<Pending> unfinished;

 private:
  void plan(const Pending& pending) {
    const std::span<const int32_t> tiles = pending.group->tiles;
    const int64_t batches = ceil_div(pending.count, kPartialsFanIn);
    for (int64_t i = 0; i < batches; ++i) {
      const int64_t first = i * pending.count / batches;
      const int64_t end = (i + 1) * pending.count / batches;
      Chunk batch{pending.group->region, 0, first, end - first};
      if (batches > 1) batch.next = i;
      const size_t first_tile = first * tiles.size() / pending.count;
      const size_t end_tile = end * tiles.size() / pending.count;
      share_out(batch, tiles.subspan(first_tile, end_tile - first_tile));
    }
    if (batches > 1) unfinished.push_back({pending.group, batches});
  }

  void share_out(Chunk batch, std::span<const int32_t> candidates) {
    std::vector<int32_t> tiles(candidates.begin(), candidates.end());
    std::ranges::sort(tiles, {}, [&](int32_t tile) { return std::pair(load_[tile], tile); });
    tiles.erase(std::unique(tiles.begin(), tiles.end()), tiles.end());
    const int64_t elements = batch.region.elements();
    const int64_t parts = std::min({std::ssize(tiles), elements / kSmallestPartialsShare,
                                    ceil_div(elements * batch.count, share_)});
    size_t next_tile = 0;
    for (const Piece& part : split(batch.region, std::max<int64_t>(parts, 1))) {
      batch.region = densified(part);
      batch.tile = tiles[next_tile++];
      load_[batch.tile] += batch.count * part.elements();
      chunks.push_back(batch);
    }
  }

  std::vector<int64_t> load_;
  int64_t share_ = 1;
};

/// Converts lone partials straight from where they lie, skipping the gaps between their rows.
class InPlaceCast {
 public:
  InPlaceCast(Program& program, const DistributedTensor& partials, TileReducer& reducer)
      : program_(program), partials_(partials), reducer_(reducer), on_tile_(program.target.tiles) {
    for (const Piece& piece : partials.pieces) {
      if (piece.variable == kNoVariable) continue;
      on_tile_[program.variables[piece.variable].tile].push_back(&piece);
    }
  }

  /// Returns the dense result, or nothing if the chunk is better gathered first.
  std::optional<Address> convert(const Chunk& chunk, DType dtype, int32_t label) {
    const Piece wanted = in_partial(chunk.region, chunk.first);
    for (const Piece* piece : on_tile_[chunk.tile]) {
      std::vector<Overlap> overlaps;
      intersect(*piece, wanted, overlaps);
      if (overlaps.empty()) continue;
      Overlap& whole = overlaps.front();
      if (whole.elements() != wanted.elements()) break;
      order_by_destination(whole);
      merge_loops(whole.loops);
      if (!suits_vertices(whole)) break;
      const Address result =
          program_.add_variable(chunk.tile, whole.elements() * device_size_of(dtype), label);
      add_vertices({piece->variable, whole.from * device_size_of(partials_.dtype)}, {result, dtype},
                   {whole.loops.data(), whole.loops.size()});
      return result;
    }
    return std::nullopt;
  }

 private:
  /// A vertex walks two loops: rows, and aligned pairs within them.
  static bool suits_vertices(const Overlap& overlap) {
    const Loops& loops = overlap.loops;
    if (loops.size() < 2 || overlap.from % 2 != 0) return false;
    const CopyLoop& row = loops.back();
    const auto keeps_pairs = [](const CopyLoop& loop) { return loop.from_stride % 2 == 0; };
    return row.from_stride == 1 && row.count % 2 == 0 &&
           std::all_of(loops.begin(), loops.end() - 1, keeps_pairs) &&
           (loops.size() == 2 || row.count * loops[loops.size() - 2].count >= kSmallestVertex);
  }

  void add_vertices(Address from, reduce::Results to, std::span<const CopyLoop> loops) {
    const CopyLoop& outer = loops.front();
    if (loops.size() == 2) {
      to.stride = outer.to_stride;
      reducer_.reduce({from, partials_.dtype, outer.count, outer.from_stride, 1, loops[1].count},
                      to);
      return;
    }
    for (int64_t i = 0; i < outer.count; ++i) {
      add_vertices(from, to, loops.subspan(1));
      from.offset += outer.from_stride * device_size_of(partials_.dtype);
      to.address.offset += outer.to_stride * device_size_of(to.dtype);
    }
  }

  Program& program_;
  const DistributedTensor& partials_;
  TileReducer& reducer_;
  std::vector<std::vector<const Piece*>> on_tile_;
};

class Combiner {
 public:
  Combiner(Program& program, prim::ReduceOp op, DType dtype, int32_t label)
      : program_(program), reducer_(program, op), dtype_(dtype), label_(label) {}

  /// Adds the steps of one stage, and returns the partials that it leaves.
  DistributedTensor run_stage(const DistributedTensor& partials, const std::vector<Chunk>& chunks) {
    partials_are_interleaved_ |= std::ranges::any_of(partials.pieces, [&](const Piece& piece) {
      return piece.variable != kNoVariable && program_.variables[piece.variable].interleaved;
    });
    InPlaceCast in_place(program_, partials, reducer_);
    std::vector<const Chunk*> finished;
    std::vector<const Chunk*> gathered;
    for (const Chunk& chunk : chunks) {
      const bool is_lone = chunk.count == 1;
      if (is_lone && partials.dtype == dtype_) {
        finished.push_back(&chunk);
      } else if (const auto address =
                     is_lone ? in_place.convert(chunk, dtype_, label_) : std::nullopt) {
        result.push_back(stored_at(chunk.region, *address, dtype_));
      } else {
        gathered.push_back(&chunk);
      }
    }

    Redistribution moves(program_);
    const auto dense = moves.gather(partials, layout_of(finished, partials.dtype), label_);
    const auto inputs =
        moves.gather(partials, layout_of(gathered, partials.dtype), reducer_.partials_label());
    moves.emit("gather partials");
    for (size_t i = 0; i < finished.size(); ++i) {
      result.push_back(stored_at(finished[i]->region, dense[i], dtype_));
    }
    DistributedTensor next{reduce::partial_type(partials.dtype), partials.shape};
    for (size_t i = 0; i < gathered.size(); ++i) {
      if (partials_are_interleaved_) interleave_if_small(inputs[i]);
      combine(*gathered[i], inputs[i], partials.dtype, next);
    }
    cycles += gather_cycles(gathered, partials.dtype) + reducer_.emit("combine partials");
    return next;
  }

  std::vector<Piece> result;
  int64_t cycles = 0;  ///< an estimate

 private:
  /// A tile copies its own row. The others come from its neighbours, and not across the chip.
  int64_t gather_cycles(const std::vector<const Chunk*>& chunks, DType dtype) const {
    if (chunks.empty()) return 0;
    const Target& target = program_.target;
    const int64_t size = device_size_of(dtype);
    std::vector<int64_t> received(target.tiles);
    std::vector<int64_t> copied(target.tiles);
    for (const Chunk* chunk : chunks) {
      const int64_t elements = chunk->region.elements();
      received[chunk->tile] += (chunk->count - 1) * elements * size;
      copied[chunk->tile] += elements;
    }
    const MoveCost move{
        .receive = std::ranges::max(received) / target.exchange_bytes_per_cycle,
        .unpack = estimate_copy(std::ranges::max(copied), size, reduce::kMaxLanes, false)};
    return move.exchange_cycles(target) + move.copy_cycles() -
           int64_t{target.column_cycles} * target.exchange_columns / 2;
  }

  /// Sums are quicker there, but the region has to hold the partials as well.
  void interleave_if_small(Address address) {
    const Target& target = program_.target;
    Variable& variable = program_.variables[address.variable];
    variable.interleaved |= variable.bytes <= (target.memory_end() - target.interleaved_base) / 4;
  }

  /// Rows of floats are padded to whole vectors.
  static int64_t row_length(const Chunk& chunk, DType dtype) {
    return round_up(chunk.region.elements(), is_float(dtype) ? reduce::kMaxLanes : 1);
  }

  static Layout layout_of(const std::vector<const Chunk*>& chunks, DType dtype) {
    Layout layout;
    for (const Chunk* chunk : chunks) {
      Piece rows = in_partial(chunk->region, chunk->first);
      if (chunk->count > 1) {
        rows.axes.insert(rows.axes.begin(), Axis{0, chunk->count, 1, row_length(*chunk, dtype)});
      }
      layout.push_back({chunk->tile, {std::move(rows)}});
    }
    return layout;
  }

  void combine(const Chunk& chunk, Address address, DType dtype, DistributedTensor& next) {
    const reduce::Matrices rows{.address = address,
                                .dtype = dtype,
                                .rows = chunk.count,
                                .columns = row_length(chunk, dtype)};
    if (chunk.next) {
      const Address partial = reducer_.reduce(rows, next.dtype, reducer_.partials_label());
      next.pieces.push_back(stored_at(in_partial(chunk.region, *chunk.next), partial, next.dtype));
    } else {
      result.push_back(stored_at(chunk.region, reducer_.reduce(rows, dtype_, label_), dtype_));
    }
  }

  Program& program_;
  TileReducer reducer_;
  DType dtype_;
  int32_t label_;
  bool partials_are_interleaved_ = false;
};

}  // namespace

Piece in_partial(Piece piece, int64_t p) {
  piece.origin.insert(piece.origin.begin(), p);
  for (Axis& axis : piece.axes) ++axis.dim;
  return piece;
}

Combined combine_partials(Program& program, const DistributedTensor& partials,
                          const std::vector<PartialGroup>& groups, prim::ReduceOp op, DType dtype,
                          int32_t label) {
  std::vector<Pending> pending;
  pending.reserve(groups.size());
  for (const PartialGroup& group : groups) pending.push_back({&group, std::ssize(group.tiles)});

  Combiner combiner(program, op, dtype, label);
  std::optional<DistributedTensor> left;
  while (!pending.empty()) {
    StagePlanner stage(program.target, pending);
    left = combiner.run_stage(left ? *left : partials, stage.chunks);
    pending = std::move(stage.unfinished);
  }
  return {std::move(combiner.result), combiner.cycles};
}

}  // namespace ipusim
