#include "codegen/ops/random/seeding.h"

#include <array>

#include "codegen/codelets/builder.h"
#include "codegen/layout/redistribution.h"

namespace ipusim {
namespace {

/// 2^32 divided by the golden ratio: odd, so its multiples take every value.
constexpr uint32_t kGolden = 0x9E3779B9;

/// Each worker has a word from kScratch on, because only memory leads to the aux registers.
enum Field : uint8_t { kSource, kFirstWorker, kScratch };

/// Where the 64 bits of a seed come from. kSource is their address, or the salt. SameInReplicas is
/// Memory with the kFirstWorker that the compiler gave, which does not tell replicas apart.
enum class Source : uint8_t { Memory, SameInReplicas, Generator };

/// Hashes a seed and the worker's number into its generator. The tile's own PRNG_SEED takes only
/// 32 bits, and would start neighbours on streams that are alike.
class SeedWriter {
 public:
  explicit SeedWriter(int workers) : workers_(workers) {}

  Codelet write(Source source) {
    if (source != Source::SameInReplicas) launch_with_tile_number();
    worker_ = b_.worker_number();
    const Register low = b_.main();
    const Register high = b_.main();
    read_seed(source, low, high);
    b_.set(first_factor_, 0x85EBCA6B);
    b_.set(second_factor_, 0xC2B2AE35);
    const Register stream = b_.field(kFirstWorker);
    b_.emit("add", stream, stream, worker_);
    b_.set(temp_, kGolden);
    mix(stream, temp_);

    // Each step can be undone, so no two seeds or workers start in the same state.
    mix(low, stream);
    mix(high, low);
    mix(stream, high);
    put(Csr::Prng00, low);
    put(Csr::Prng01, high);
    put(Csr::Prng10, stream);
    mix(low, stream);
    b_.emit("or", low, low, 1);  // all zeros would stay so
    put(Csr::Prng11, low);
    b_.exit();
    return source == Source::SameInReplicas ? b_.finish() : b_.finish(Codelet::Kind::Supervisor);
  }

 private:
  /// Replicas hold the same bytes, so only the supervisor can tell which tile this is.
  void launch_with_tile_number() {
    const Register state = b_.take_main(Codelet::kStateRegister);
    const Register entry = b_.take_main(Codelet::kSelfRegister);
    const Label workers = b_.label();
    b_.emit("get", temp_, Csr::TileId);
    b_.emit("mul", temp_, temp_, workers_);
    b_.emit("st32", temp_, state, kZero, int{kFirstWorker});
    b_.address_of(entry, entry, workers);
    b_.emit("runall", entry, state, 0);
    b_.emit("sync", Zone::Local);
    b_.emit("br", link_);
    b_.bind(workers);
  }

  void read_seed(Source source, Operand low, Operand high) {
    const Register field = b_.field(kSource);
    if (source != Source::Generator) {
      b_.emit("ld32", low, field, kZero, 0);
      b_.emit("ld32", high, field, kZero, 1);
      return;
    }
    const Register bits = b_.aux_pair();
    b_.emit("urand64", bits);
    b_.emit("atom", low, bits.low());
    b_.emit("atom", high, bits.high());
    b_.emit("xor", low, low, field);
  }

  /// x = hash(x + y), by MurmurHash3's finaliser.
  void mix(Operand x, Operand y) {
    const auto fold = [&](int distance) {
      b_.emit("shr", temp_, x, distance);
      b_.emit("xor", x, x, temp_);
    };
    b_.emit("add", x, x, y);
    fold(16);
    b_.emit("mul", x, x, first_factor_);
    fold(13);
    b_.emit("mul", x, x, second_factor_);
    fold(16);
  }

  void put(Csr csr, Operand word) {
    const Register copy = b_.aux();
    b_.emit("shl", temp_, worker_, 2);
    b_.emit("st32", word, kVertexBase, temp_, int{kScratch});
    b_.load_field(copy, int{kScratch}, temp_);
    b_.emit("uput", csr, copy);
  }

  int workers_;
  CodeletBuilder b_;
  Register link_ = b_.take_main(Codelet::kLinkRegister);
  Register worker_ = b_.main();
  Register temp_ = b_.main();
  Register first_factor_ = b_.main();
  Register second_factor_ = b_.main();
};

Vertex seed_vertex(Program& program, int32_t tile, Source source, StateWord from) {
  constexpr std::array kNames{"seed", "seed_alike", "stir"};
  const Codelet& codelet = program.codelets.get(kNames.at(static_cast<size_t>(source)), [&] {
    return SeedWriter(program.target.workers).write(source);
  });
  Vertex vertex{tile, &codelet, {from, tile * program.target.workers}};
  vertex.state.resize(kScratch + program.target.workers, 0);
  return vertex;
}

/// Steps the word whose address is its state.
Codelet write_advance() {
  CodeletBuilder b;
  const Label done = b.label();
  b.emit("brnz", b.worker_number(), done);
  const Register address = b.field(0);
  const Register word = b.main();
  const Register step = b.main();
  b.set(step, kGolden);
  b.emit("ld32", word, address, kZero, 0);
  b.emit("add", word, word, step);
  b.emit("st32", word, address, kZero, 0);
  b.bind(done);
  b.exit();
  return b.finish();
}

Codelet write_stochastic_rounding() {
  CodeletBuilder b;
  const Register link = b.take_main(Codelet::kLinkRegister);
  const Register control = b.main();
  const Register flag = b.main();
  b.emit("get", control, Csr::FpIctl);
  b.set(flag, kFpStochasticRounding);
  b.emit("or", control, control, flag);
  b.emit("put", Csr::FpIctl, control);
  b.emit("br", link);
  return b.finish(Codelet::Kind::Supervisor);
}

void seed_from(Lowering& lowering, ValueId seed, Source source) {
  Program& program = lowering.program();
  Layout copies;
  for (int32_t tile = 0; tile < program.target.tiles; ++tile) {
    copies.push_back({tile, {box({0}, {2})}});
  }
  if (lowering.is_free(seed)) lowering.place(seed, Layout{copies.front()});
  const DistributedTensor& state = lowering.tensor(seed);
  Redistribution moves(program);
  const std::vector<Address> seeds = moves.gather(state, copies, program.add_label("random seed"));
  moves.emit("share the random seed");

  ComputeSet set;
  for (int32_t tile = 0; tile < program.target.tiles; ++tile) {
    set.vertices.push_back(seed_vertex(program, tile, source, seeds[tile]));
  }
  // The high word, so that one run's next seed is not one that a user would pick.
  set.vertices.push_back({copies.front().tile,
                          &program.codelets.get("advance_seed", write_advance),
                          {state.address_of(state.pieces.front()) + 4}});
  program.add("seed the generators", std::move(set));
}

}  // namespace

void seed_generators(Lowering& lowering, ValueId seed) {
  seed_from(lowering, seed, Source::Memory);
}

void seed_replicas_alike(Lowering& lowering, ValueId seed) {
  seed_from(lowering, seed, Source::SameInReplicas);
}

Vertex stir_generators(Program& program, int32_t tile, uint32_t salt) {
  return seed_vertex(program, tile, Source::Generator, salt);
}

void enable_stochastic_rounding(Program& program) {
  const Codelet& codelet = program.codelets.get("stochastic_rounding", write_stochastic_rounding);
  ComputeSet set;
  for (int32_t tile = 0; tile < program.target.tiles; ++tile)
    set.vertices.push_back({tile, &codelet});
  program.add("round stochastically", std::move(set));
}

}  // namespace ipusim
