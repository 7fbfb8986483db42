#include "codegen/link/tile_code.h"

#include <algorithm>

#include "codegen/codelets/builder.h"
#include "codegen/codelets/copy_kernel.h"
#include "isa/tile_symbols.h"
#include "isa/wide_constants.h"
#include "support/arithmetic.h"

namespace ipusim {
namespace {

constexpr Operand kState{OperandKind::Main, Codelet::kStateRegister};
constexpr Operand kSelf{OperandKind::Main, Codelet::kSelfRegister};
constexpr Operand kLink{OperandKind::Main, Codelet::kLinkRegister};

/// Looked up once: a program holds millions of these few instructions.
struct Repertoire {
  Operation set_low{"setzi", {kState, 0}};
  Operation set_high{"orhi", {kState, kState, 0}};
  Operation run_all{"runall", {kSelf, kState, 0}};
  Operation call{"call", {kLink, Label{}}};
  Operation sync{"sync", {Zone::Local}};
  Operation name_transfer{"put", {Csr::HostTransfer, kState}};
  Operation name_link{"put", {Csr::LinkTransfer, kState}};
  Operation load_word{"ld32", {kState, kSelf, kZero, 0}};
  Operation store_word{"st32", {kState, kSelf, kZero, 0}};
  Operation loop{"brnzdec", {kState, Label{}}};
  Operation nothing{"nop", {}};
  Operation skip_if_zero{"brz", {kState, Label{}}};
  Operation jump{"brz", {kZero, Label{}}};
  Operation exit{"exitz", {kZero}};
};

const Repertoire& repertoire() {
  static const Repertoire kRepertoire;
  return kRepertoire;
}

class TileWriter {
 public:
  TileWriter(const Program& program, const Allocation& allocation, int32_t tile,
             const std::vector<ScheduledVertex>& vertices)
      : program_(program),
        allocation_(allocation),
        tile_(tile),
        vertices_(vertices),
        variables_(allocation.tiles[tile].variables) {
    std::ranges::sort(variables_);
  }

  TileCode write(const std::vector<LinkedStep>& steps) {
    code_.state_address =
        static_cast<uint32_t>(allocation_.tiles[tile_].lowest - state_bytes(program_, vertices_));
    place_vertices();
    mark_control();
    for (step_ = 0; step_ < steps.size(); ++step_) {
      step_addresses_.push_back(code_.end());
      std::visit([&](const auto& action) { write(action, steps[step_]); },
                 program_.steps[step_].action);
    }
    emit(rows_.exit);
    describe_variables();
    code_.symbols = pack_symbols(symbols_);
    return std::move(code_);
  }

 private:
  uint32_t place(const Codelet& codelet) {
    for (const TileCode::PlacedCodelet& placed : code_.codelets) {
      if (placed.codelet == &codelet) return placed.address;
    }
    code_.codelets.push_back({&codelet, code_.entry});
    code_.entry += static_cast<uint32_t>(round_up(std::ssize(codelet.code) * 4, 8));
    return code_.codelets.back().address;
  }

  void place_vertices() {
    code_.entry = program_.target.memory_base;
    for (const ScheduledVertex& scheduled : vertices_) {
      const Vertex& vertex = *scheduled.vertex;
      launches_.push_back({place(*vertex.codelet), next_state_address()});
      for (const StateWord& word : vertex.state) {
        code_.state.push_back(allocation_.resolve(word.variable, word.value));
      }
      if (is_copy(vertex)) {
        link_copy_routines(program_.target, std::span(code_.state).last(vertex.state.size()),
                           [&](const Codelet& routine) { return place(routine); });
      }
    }
  }

  void emit(const Operation& operation) { emit(operation, operation.values); }
  void emit(const Operation& operation, const OperandValues& values) {
    code_.supervisor.push_back(encode(*operation.row, values));
  }
  void sync(Zone zone) { emit(rows_.sync, {static_cast<int32_t>(zone)}); }
  void mark(const LinkedStep& step) { code_.marks.push_back({code_.end(), step.label}); }
  void mark_control() { code_.marks.push_back({code_.end(), kControlLabel}); }
  void mark_compute(const LinkedStep& step) {
    if (code_.marks.back() == StepMark{code_.end(), kControlLabel}) code_.marks.pop_back();
    mark(step);
  }

  void set(Operand destination, uint32_t value) {
    const int32_t number = destination.value;
    emit(rows_.set_low, {number, static_cast<int32_t>(value & kSetziMask)});
    if (value > kSetziMask) {
      emit(rows_.set_high, {number, number, static_cast<int32_t>(value >> kSetziBits)});
    }
  }

  void branch(const Operation& operation, uint32_t address) {
    emit(operation, {operation.values[0], static_cast<int32_t>(address - code_.end()) / 4});
  }

  uint32_t next_state_address() const {
    return code_.state_address + static_cast<uint32_t>(code_.state.size() * 4);
  }

  void write(const ComputeSet& set, const LinkedStep& step) {
    // An empty set stands for work done inside another step. The profile needs its mark passed.
    if (set.vertices.empty() && tile_ == 0) {
      mark_compute(step);
      emit(rows_.nothing);
    }
    const auto has_vertex = [&] {
      return next_vertex_ < vertices_.size() && vertices_[next_vertex_].step == step_;
    };
    if (has_vertex()) mark_compute(step);
    while (has_vertex()) launch(next_vertex_++);
  }

  void launch(size_t vertex) {
    const auto [address, state] = launches_[vertex];
    const uint32_t begin = code_.end();
    set(kState, state);
    set(kSelf, address);
    if (vertices_[vertex].vertex->codelet->kind == Codelet::Kind::Supervisor) {
      branch(rows_.call, address);
    } else {
      emit(rows_.run_all);
      sync(Zone::Local);
    }
    describe_vertex(*vertices_[vertex].vertex, {begin, code_.end()}, state);
  }

  void describe_vertex(const Vertex& vertex, CodeRange launch, uint32_t state_address) {
    std::vector<uint32_t> own;
    VariableId last = kNoVariable;
    for (const StateWord& word : vertex.state) {
      if (word.variable == kNoVariable || !word.may_write || word.variable == last) continue;
      last = word.variable;
      own.push_back(std::ranges::lower_bound(variables_, last) - variables_.begin());
    }
    std::ranges::sort(own);
    own.erase(std::unique(own.begin(), own.end()), own.end());
    symbols_.vertices.push_back(
        {launch, state_address, static_cast<uint32_t>(vertex.state.size() * 4), std::move(own)});
  }

  void describe_variables() {
    step_addresses_.push_back(code_.end());
    symbols_.variables.reserve(variables_.size());
    for (const VariableId id : variables_) {
      const Variable& variable = program_.variables[id];
      const auto [first, last] = allocation_.ranges[id];
      symbols_.variables.push_back(
          {static_cast<uint32_t>(variable.label), allocation_.resolve(id, 0),
           static_cast<uint32_t>(round_up(variable.bytes, kVariableAlignment)),
           variable.persistent && !variable.is_blank,
           variable.persistent ? CodeRange{}
                               : CodeRange{step_addresses_[first], step_addresses_[last + 1]}});
    }
  }

  void write(const Exchange& /*exchange*/, const LinkedStep& step) {
    const std::vector<uint32_t>& words = step.schedule.code[tile_];
    if (!words.empty()) mark(step);
    sync(Zone::Internal);
    code_.supervisor.insert(code_.supervisor.end(), words.begin(), words.end());
    mark_control();
  }

  void write(const HostCopy& /*copy*/, const LinkedStep& step) {
    transfer(step, rows_.name_transfer, Zone::Host);
  }

  void write(const LinkExchange& /*link*/, const LinkedStep& step) {
    transfer(step, rows_.name_link, Zone::External);
  }

  void transfer(const LinkedStep& step, const Operation& name, Zone zone) {
    set(kState, step.transfer);
    emit(name);
    if (step.reached[tile_]) mark(step);
    sync(zone);
    mark_control();
  }

  // Codelets may change every register, so the trips left wait in memory.
  void write(const Repeat& repeat, const LinkedStep& /*step*/) {
    OpenLoop loop{next_state_address()};
    code_.state.push_back(0);
    set(kState, static_cast<uint32_t>(repeat.count - 1));
    set(kSelf, loop.counter);
    loop.top = code_.end();
    loop.counts = repeat.count != Repeat::kUntilBreak;
    if (loop.counts) emit(rows_.store_word);
    open_loops_.push_back(loop);
  }

  void write(const EndRepeat& /*end*/, const LinkedStep& /*step*/) {
    const OpenLoop& loop = open_loops_.back();
    if (loop.counts) load(loop.counter);
    branch(loop.counts ? rows_.loop : rows_.jump, loop.top);
    for (const size_t exit : loop.exits) land(exit);
    open_loops_.pop_back();
  }

  void write(const Branch& step, const LinkedStep& /*step*/) {
    if (!step.predicates.empty()) {
      load(allocation_.resolve(step.predicates[tile_].variable, step.predicates[tile_].offset));
    }
    const size_t here = code_.supervisor.size();
    if (step.kind != Branch::Kind::EndIf) {
      emit(step.kind == Branch::Kind::Else ? rows_.jump : rows_.skip_if_zero);
    }
    if (step.kind == Branch::Kind::Else || step.kind == Branch::Kind::EndIf) {
      land(open_ifs_.back());
      open_ifs_.pop_back();
    }
    if (step.kind == Branch::Kind::BreakUnless) {
      open_loops_.back().exits.push_back(here);
    } else if (step.kind != Branch::Kind::EndIf) {
      open_ifs_.push_back(here);
    }
  }

  void load(uint32_t address) {
    set(kSelf, address);
    emit(rows_.load_word);
  }

  /// Points the forward branch at word `index` to the next instruction.
  void land(size_t index) {
    DecodedInstruction branch = *decode(code_.supervisor[index]);
    branch.operands[1] = static_cast<int32_t>(code_.supervisor.size() - index);
    code_.supervisor[index] = encode(*branch.row, branch.operands);
  }

  struct Launch {
    uint32_t codelet = 0;
    uint32_t state = 0;
  };

  struct OpenLoop {
    uint32_t counter = 0;
    uint32_t top = 0;
    bool counts = true;
    std::vector<size_t> exits;
  };

  const Repertoire& rows_ = repertoire();
  const Program& program_;
  const Allocation& allocation_;
  int32_t tile_;
  const std::vector<ScheduledVertex>& vertices_;
  std::vector<VariableId> variables_;  ///< the tile's, in order
  std::vector<uint32_t> step_addresses_;
  TileSymbols symbols_;
  std::vector<Launch> launches_;  ///< for each vertex
  uint32_t step_ = 0;
  size_t next_vertex_ = 0;
  std::vector<OpenLoop> open_loops_;
  std::vector<size_t> open_ifs_;
  TileCode code_;
};

}  // namespace

int64_t state_bytes(const Program& program, const std::vector<ScheduledVertex>& vertices) {
  int64_t words = std::count_if(program.steps.begin(), program.steps.end(), [](const Step& step) {
    return std::holds_alternative<Repeat>(step.action);
  });
  for (const ScheduledVertex& scheduled : vertices) words += std::ssize(scheduled.vertex->state);
  return words * 4;
}

TileCode write_tile_code(const Program& program, const Allocation& allocation,
                         const std::vector<LinkedStep>& steps, int32_t tile,
                         const std::vector<ScheduledVertex>& vertices) {
  return TileWriter(program, allocation, tile, vertices).write(steps);
}

}  // namespace ipusim
