#include "sim/core/fast/amp_pipeline.h"

#include <algorithm>
#include <string_view>

#include "isa/machine/packed_pointers.h"

namespace ipusim {
namespace {

using Access = PipelineCode::Access;
using Slot = PipelineCode::Slot;

/// Bounds the search, which starts again at each instruction.
constexpr size_t kLongestFillOrDrain = 64;
constexpr int kPhaseOperand = 3;

/// Empty for any other instruction.
std::vector<Access> pace_accesses(const DecodedInstruction& instruction) {
  const std::string_view name = instruction.row->mnemonic;
  const OperandValues& o = instruction.operands;
  if (name == "ld2x64pace") return {{0, o[0]}, {1, o[1]}};
  if (name == "ldst64pace") return {{0, o[0]}, {2, o[1], true}};
  if (name == "ld2xst64pace") return {{0, o[0]}, {1, o[0] + 2}, {2, o[1], true}};
  if (name == "st64pace") return {{2, o[0], true}};
  return {};
}

class PipelineReader {
 public:
  explicit PipelineReader(const IssueReader& issue_at) : issue_at_(issue_at) {}

  std::optional<PipelineCode> read() && {
    const std::optional<Issue> repeat = read_fill();
    if (!repeat) return std::nullopt;
    const int first_phase = next_phase_;
    for (uint32_t i = 0; i < repeat->body_bundles(); ++i) {
      const std::optional<Issue> issue = issue_at_(code_.words);
      if (!issue || !issue->fits_loop_body() || !take(*issue, code_.body)) return std::nullopt;
    }
    if (amp_row_ == nullptr || next_phase_ != first_phase) return std::nullopt;

    std::optional<PipelineCode> longest;
    for (bool goes_on = true; goes_on && code_.drain.size() < kLongestFillOrDrain;) {
      if (next_phase_ == 0 && keeps_its_inputs()) longest = code_;
      const std::optional<Issue> issue = issue_at_(code_.words);
      goes_on = issue && !issue->transfers_control() && take(*issue, code_.drain);
    }
    return longest;
  }

 private:
  /// Returns the `rpt` that ends it.
  std::optional<Issue> read_fill() {
    while (code_.fill.size() < kLongestFillOrDrain) {
      const std::optional<Issue> issue = issue_at_(code_.words);
      if (!issue || !take(*issue, code_.fill)) break;
      if (issue->transfers_control()) return issue;
    }
    return std::nullopt;
  }

  bool take(const Issue& issue, std::vector<Slot>& slots) {
    Slot& slot = slots.emplace_back();
    code_.words += issue.words();
    return take_main(issue.main, slot) && take_aux(issue.aux, slot);
  }

  bool take_main(const DecodedInstruction& main, Slot& slot) {
    if (main.row == nullptr || main.row->mnemonic == "nop") return true;
    const OperandValues& o = main.operands;
    if (main.row->mnemonic == "rpt") {
      if (main.row->operands[0].kind == OperandKind::Main) registers_read_.push_back(o[0]);
      return true;
    }
    if (main.row->mnemonic == "ld64") {
      return main.row->operands[3].kind == OperandKind::Immediate && take_fixed_load(o, slot);
    }
    slot.accesses = pace_accesses(main);
    if (slot.accesses.empty()) return false;
    const size_t select = main.row->operands.size() - 1;
    for (size_t i = 0; i < slot.accesses.size(); ++i) {
      slot.accesses[i].selector = o[select] >> (2 * i) & 3;
    }
    if (code_.pointers == PipelineCode::kNone) {
      code_.pointers = o[select - 2];
      code_.strides = o[select - 1];
      registers_read_.push_back(code_.strides);
    }
    return code_.pointers == o[select - 2] && code_.strides == o[select - 1];
  }

  bool take_fixed_load(const OperandValues& o, Slot& slot) {
    auto& bases = code_.fixed_bases;
    const std::array<int, 2> registers = {o[1], o[2]};
    const auto index = static_cast<int>(std::ranges::find(bases, registers) - bases.begin());
    if (index == std::ssize(bases)) bases.push_back(registers);
    registers_read_.insert(registers_read_.end(), registers.begin(), registers.end());
    slot.accesses = {
        {.base = kPacePointers + index, .pair = o[0], .offset = o[3] * kPaceWordBytes}};
    return bases.size() <= PipelineCode::kMaxFixedBases;
  }

  bool take_aux(const DecodedInstruction& aux, Slot& slot) {
    if (aux.row == nullptr || aux.row->mnemonic == "fnop") return true;
    const std::optional<AmpForm> form = amp_form(*aux.row);
    if (amp_row_ == nullptr) amp_row_ = aux.row;
    if (!form || aux.row != amp_row_ || aux.operands[kPhaseOperand] != next_phase_) return false;
    code_.form = *form;
    next_phase_ = (next_phase_ + 1) % amp_phases(*form);
    slot.amp = aux.operands;
    return true;
  }

  /// Whether the main registers that it reads can be read once, at its start.
  bool keeps_its_inputs() const {
    const auto is_pointers = [&](int reg) { return reg / 2 * 2 == code_.pointers; };
    return code_.pointers != PipelineCode::kNone &&
           std::ranges::none_of(registers_read_, is_pointers);
  }

  const IssueReader& issue_at_;
  PipelineCode code_;
  const Instruction* amp_row_ = nullptr;
  int next_phase_ = 0;
  std::vector<int> registers_read_;
};

}  // namespace

std::optional<PipelineCode> find_amp_pipeline(const IssueReader& issue_at) {
  return PipelineReader(issue_at).read();
}

}  // namespace ipusim
