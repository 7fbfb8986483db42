#include "codegen/ops/elementwise/register_allocation.h"

#include <algorithm>
#include <deque>
#include <map>
#include <optional>
#include <span>
#include <utility>

#include "isa/wide_constants.h"
#include "support/error.h"

namespace ipusim::elementwise {
namespace {

/// Two sources and a destination.
constexpr int kRegistersPerStatement = 3;
constexpr int kSlotBytes = 8;

/// For each temporary, the statements that mention it.
std::vector<std::deque<size_t>> mentions_in(const LoopBody& loop) {
  std::vector<std::deque<size_t>> mentions(loop.temporaries.size());
  for (size_t i = 0; i < loop.statements.size(); ++i) {
    for (const Argument& argument : loop.statements[i].arguments) {
      if (argument.temporary != Argument::kFixed) mentions[argument.temporary].push_back(i);
    }
  }
  return mentions;
}

/// How many temporaries of a kind are live after each statement, scalars apart.
std::vector<int> pressure_in(const LoopBody& loop, OperandKind kind) {
  std::vector<int> pressure(loop.statements.size());
  const auto mentions = mentions_in(loop);
  for (size_t t = 0; t < mentions.size(); ++t) {
    if (loop.temporaries[t].kind != kind || loop.temporaries[t].is_scalar()) continue;
    for (size_t i = mentions[t].front(); i < mentions[t].back(); ++i) ++pressure[i];
  }
  return pressure;
}

/// Moves each load of a pair as far up as `pairs` registers allow.
void hoist_loads(LoopBody& loop, int pairs) {
  std::vector<Statement>& statements = loop.statements;
  for (size_t i = 0; i < statements.size(); ++i) {
    if (!statements[i].loads_input) continue;
    if (loop.temporaries[statements[i].arguments[0].temporary].kind == OperandKind::Main) continue;
    const std::vector<int> pressure = pressure_in(loop, OperandKind::AuxPair);
    for (size_t at = i; at > 1 && !statements[at - 1].loads_input && pressure[at - 1] < pairs &&
                        pressure[at - 2] < pairs;
         --at) {
      std::swap(statements[at], statements[at - 1]);
    }
  }
}

class Allocator {
 public:
  Allocator(CodeletBuilder& builder, LoopBody loop)
      : loop_(std::move(loop)), places_(loop_.temporaries.size()) {
    for (const OperandKind kind : {OperandKind::Main, OperandKind::AuxPair}) {
      while (builder.can_take(kind)) free_[kind].push_back(held_.emplace_back(builder.take(kind)));
    }
  }

  AllocatedLoop run() {
    pin_scalars(OperandKind::Main);
    hoist_loads(loop_, pin_scalars(OperandKind::AuxPair));
    mentions_ = mentions_in(loop_);
    for (size_t i = 0; i < loop_.statements.size(); ++i) allocate(i);
    if (loop_.uses_scratch || slots_ > 1) result_.scratch_bytes = int64_t{slots_} * kSlotBytes;
    return std::move(result_);
  }

 private:
  struct Place {
    std::optional<Operand> in_register;
    int slot = 0;  ///< of scratch memory, if that holds the value too
    bool pinned = false;
  };

  OperandKind kind_of(int32_t temporary) const { return loop_.temporaries[temporary].kind; }

  /// Gives scalars registers of their own. Returns how many remain for other temporaries.
  int pin_scalars(OperandKind kind) {
    std::vector<int32_t> scalars;
    for (int32_t t = 0; t < std::ssize(places_); ++t) {
      if (kind_of(t) == kind && loop_.temporaries[t].is_scalar()) scalars.push_back(t);
    }
    const int registers = static_cast<int>(free_[kind].size());
    const int peak = std::ranges::max(pressure_in(loop_, kind));
    const bool all_fit = peak + std::ssize(scalars) <= registers;
    if (!all_fit) {
      scalars.resize(std::max(registers - std::max(peak + 1, kRegistersPerStatement), 0));
    }
    for (const int32_t scalar : scalars) {
      take_register(scalar, {});
      load_scalar(scalar, result_.preheader);
      places_[scalar].pinned = true;
    }
    return static_cast<int>(free_[kind].size()) - (all_fit ? 0 : 1);
  }

  void load_scalar(int32_t scalar, std::vector<Operation>& code) const {
    const Operand place = *places_[scalar].in_register;
    if (const std::optional<uint32_t> word = loop_.temporaries[scalar].literal) {
      code.push_back({"setzi", {place.low(), static_cast<int>(*word & kSetziMask)}});
      code.push_back({"orhi", {place.low(), place.low(), static_cast<int>(*word >> kSetziBits)}});
      code.push_back({"or", {place.high(), place.low(), 0}});
      return;
    }
    const auto load = [&](Operand word) {
      code.push_back({"ld32", {word, kVertexBase, kZero, *loop_.temporaries[scalar].field}});
    };
    if (place.kind == OperandKind::Main) return load(place);
    load(place.low());
    load(place.high());
  }

  void access_slot(const Place& place, const char* word_mnemonic, const char* pair_mnemonic) {
    const bool word = place.in_register->kind == OperandKind::Main;
    result_.body.push_back(
        {word ? word_mnemonic : pair_mnemonic,
         {*place.in_register, loop_.scratch, kZero, place.slot * (word ? 2 : 1)}});
  }

  void release(int32_t temporary) {
    Place& place = places_[temporary];
    if (!place.in_register || place.pinned) return;
    free_[kind_of(temporary)].push_back(*place.in_register);
    place.in_register.reset();
  }

  /// Frees the register whose value is needed last.
  void evict(OperandKind kind, const std::vector<int32_t>& keep) {
    std::optional<int32_t> victim;
    for (int32_t t = 0; t < std::ssize(places_); ++t) {
      if (kind_of(t) != kind || !places_[t].in_register || places_[t].pinned) continue;
      if (std::ranges::find(keep, t) != keep.end()) continue;
      if (!victim || mentions_[t].front() > mentions_[*victim].front()) victim = t;
    }
    ensure(victim.has_value(), "a statement needs more registers than there are");
    Place& place = places_[*victim];
    if (place.slot == 0 && !loop_.temporaries[*victim].is_scalar()) {
      place.slot = slots_++;
      access_slot(place, "st32", "st64");
    }
    release(*victim);
  }

  /// The register that has been free longest is least likely to hold up a bundle.
  void take_register(int32_t temporary, const std::vector<int32_t>& keep) {
    std::deque<Operand>& free = free_[kind_of(temporary)];
    if (free.empty()) evict(kind_of(temporary), keep);
    places_[temporary].in_register = free.front();
    free.pop_front();
  }

  bool has_value(int32_t temporary) const {
    const Place& place = places_[temporary];
    return place.in_register || place.slot != 0 || loop_.temporaries[temporary].is_scalar();
  }

  void reload(int32_t temporary, const std::vector<int32_t>& keep) {
    if (places_[temporary].in_register) return;
    take_register(temporary, keep);
    if (loop_.temporaries[temporary].is_scalar()) return load_scalar(temporary, result_.body);
    access_slot(places_[temporary], "ld32", "ld64");
  }

  Operand operand_of(const Argument& argument) const {
    if (argument.temporary == Argument::kFixed) return argument.fixed;
    const Operand whole = places_[argument.temporary].in_register.value();
    if (argument.part == Argument::Part::Whole) return whole;
    return argument.part == Argument::Part::Low ? whole.low() : whole.high();
  }

  /// A new value may take the register of a source, which is read first.
  void allocate(size_t index) {
    const Statement& statement = loop_.statements[index];
    const Argument& first = statement.arguments[0];
    const bool defines = statement.writes_first && !has_value(first.temporary);
    const std::span<const Argument> sources = std::span(statement.arguments).subspan(defines);

    std::vector<int32_t> read;
    for (const Argument& source : sources) {
      if (source.temporary != Argument::kFixed) read.push_back(source.temporary);
    }
    for (const int32_t temporary : read) reload(temporary, read);
    std::vector<Operand> operands;
    for (const Argument& source : sources) operands.push_back(operand_of(source));
    for (const int32_t temporary : read) {
      mentions_[temporary].pop_front();
      if (mentions_[temporary].empty()) release(temporary);
    }
    if (defines) {
      mentions_[first.temporary].pop_front();
      take_register(first.temporary, {});
      operands.insert(operands.begin(), operand_of(first));
    }
    if (statement.writes_first) places_[first.temporary].slot = 0;
    result_.body.emplace_back(Mnemonic(statement.mnemonic, statement.origin), operands);
  }

  LoopBody loop_;
  std::vector<Place> places_;
  std::vector<std::deque<size_t>> mentions_;  ///< those still to come
  std::vector<Register> held_;
  std::map<OperandKind, std::deque<Operand>> free_;
  int slots_ = 1;  ///< the first is for LoopBody::move_to_aux
  AllocatedLoop result_;
};

}  // namespace

AllocatedLoop allocate_registers(CodeletBuilder& builder, LoopBody loop) {
  return Allocator(builder, std::move(loop)).run();
}

}  // namespace ipusim::elementwise
