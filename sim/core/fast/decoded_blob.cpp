#include "sim/core/fast/decoded_blob.h"

#include <algorithm>
#include <optional>

#include "isa/machine/context.h"
#include "isa/machine/instruction_fault.h"
#include "isa/register_use.h"
#include "sim/core/fast/amp_routine.h"
#include "sim/core/fast/copy_loop.h"
#include "sim/core/fast/vector_routines.h"
#include "sim/core/native/native_code.h"

namespace ipusim {
namespace {

/// Ops do not keep the context's pc and cycle current, and an aux op may run before its main op,
/// so it must not fault. What needs more than that is stepped.
bool needs_step(const DecodedInstruction& instruction) {
  if (instruction.row == nullptr) return false;
  const std::string_view name = instruction.row->mnemonic;
  const auto csr = [&](int operand) { return static_cast<Csr>(instruction.operands[operand]); };
  if (name == "get") return csr(1) == Csr::CountL || csr(1) == Csr::CountU;
  if (name == "uput") return csr(0) != Csr::FpClr && csr(0) != Csr::Tas;
  return name == "uget" || name == "call" || name == "br";
}

bool needs_step(const Issue& issue) { return needs_step(issue.main) || needs_step(issue.aux); }

bool has_effect(const DecodedInstruction& instruction) {
  return instruction.row != nullptr && !instruction.row->operands.empty();
}

Op main_op(const DecodedInstruction& instruction) {
  return {
      .run = instruction.row->execute, .operands = instruction.operands, .row = instruction.row};
}

Op aux_op(const DecodedInstruction& instruction, VectorLevel level) {
  return {.run = fastest_semantics(instruction, level),
          .operands = instruction.operands,
          .row = instruction.row};
}

template <typename T>
void keep_in_spare(Context& context, const OperandValues& operands) {
  context.a.force(AuxRegisters::kSpare, context.a.get<T>(operands[0]));
}

/// Points a main op at a copy of the aux registers that it reads, and returns the copying op.
Op read_from_copy(Op& main, const Instruction& row) {
  const auto source = std::ranges::find_if(row.operands, [](const OperandSpec& operand) {
    return is_aux(operand.kind) && operand.access == Access::Read;
  });
  int32_t& reg = main.operands[source - row.operands.begin()];
  const bool is_pair = source->kind == OperandKind::AuxPair;
  const Op copy{is_pair ? keep_in_spare<uint64_t> : keep_in_spare<uint32_t>, {reg}};
  reg = AuxRegisters::kSpare;
  return copy;
}

class BlobDecoder {
 public:
  BlobDecoder(const CodeSegment& code, const Target& target, VectorLevel level)
      : code_(code), target_(target), level_(level) {}

  DecodedBlob decode() && {
    const size_t words = code_.bytes.size() / kInstructionBytes;
    blob_.entries.resize(words + 1);
    while (word_ < words) {
      blob_.entries[word_].op = next_op();
      if (word_ >= pipeline_end_) add_pipeline_routine();
      add_next_issue();
    }
    blob_.entries[word_].op = next_op();
    add({.kind = OpKind::Step});
    resolve_targets();
    if (level_ != VectorLevel::Portable) blob_.native = NativeCode::compile(blob_.ops, target_);
    return std::move(blob_);
  }

 private:
  uint32_t next_op() const { return static_cast<uint32_t>(blob_.ops.size()); }

  std::optional<Issue> issue_at(uint32_t word) const {
    if (!code_.holds(word * kInstructionBytes)) return std::nullopt;
    // A blob may hold a long supervisor program too, and exceptions are slow.
    const auto first = ipusim::decode(code_.word_at(word * kInstructionBytes));
    if (!first || first->row->pipe == Pipe::Supervisor) return std::nullopt;
    try {
      return fetch_issue(code_, word * kInstructionBytes, target_);
    } catch (const InstructionFault&) {
      return std::nullopt;  // It is a fault only if a worker gets there.
    }
  }

  void add(Op op) {
    op.word = word_;
    op.progress = progress_;
    blob_.ops.push_back(op);
  }

  void pass(const Issue& issue) {
    word_ += issue.words();
    progress_ += make_progress(issue.slots(), issue.words());
  }

  void add_next_issue() {
    const std::optional<Issue> issue = issue_at(word_);
    if (!issue) {
      add({.kind = OpKind::Step});
      ++word_;
    } else if (needs_step(*issue) || !issue->transfers_control()) {
      add_straight(*issue);
    } else if (issue->main.row->mnemonic == "rpt") {
      add_loop(*issue);
    } else if (issue->main.row->mnemonic.starts_with("exit")) {
      add_transfer(*issue, OpKind::Exit);
    } else {
      const int32_t distance = issue->main.operands[issue->main.row->operands.size() - 1];
      add_transfer(*issue, OpKind::Branch, word_ + distance);
    }
  }

  void add_straight(const Issue& issue) {
    if (needs_step(issue)) {
      add({.kind = OpKind::Step});
    } else {
      for (const Op& op : plain_ops(issue, level_)) add(op);
    }
    pass(issue);
  }

  void add_transfer(const Issue& issue, OpKind kind, uint32_t target = 0) {
    if (has_effect(issue.aux)) add(aux_op(issue.aux, level_));
    Op op = main_op(issue.main);
    op.kind = kind;
    op.target = target;
    add(op);
    pass(issue);
  }

  std::vector<Issue> body_of(const Issue& repeat) const {
    std::vector<Issue> body;
    for (uint32_t i = 0; i < repeat.body_bundles(); ++i) {
      const std::optional<Issue> issue = issue_at(word_ + repeat.words() + 2 * i);
      if (!issue || !issue->fits_loop_body()) return {};
      body.push_back(*issue);
    }
    return body;
  }

  void add_loop(const Issue& repeat) {
    const std::vector<Issue> body = body_of(repeat);
    if (body.empty()) {
      add({.kind = OpKind::Step});
      pass(repeat);
      return;
    }
    add_transfer(repeat, OpKind::Repeat);
    const uint32_t head = next_op();
    blob_.entries[word_] = {head, repeat.body_bundles() * kBundleBytes};
    add_routine(match_copy_loop(body), OpKind::Loop);
    const uint32_t first = next_op();
    for (const Issue& issue : body) add_straight(issue);
    add({.kind = OpKind::LoopEnd, .target = first});
    blob_.ops[head - 1].target = next_op();
    if (head != first) blob_.ops[head].target = next_op();
  }

  void add_pipeline_routine() {
    const auto code = find_amp_pipeline([&](uint32_t ahead) { return issue_at(word_ + ahead); });
    if (!code) return;
    pipeline_end_ = word_ + code->words;
    add_routine(make_amp_routine(*code, level_), OpKind::Pipeline, pipeline_end_);
  }

  void add_routine(std::unique_ptr<LoopRoutine> routine, OpKind kind, uint32_t target = 0) {
    if (routine == nullptr) return;
    add({.operands = {static_cast<int32_t>(blob_.routines.size())},
         .kind = kind,
         .target = target});
    blob_.routines.push_back(std::move(routine));
  }

  /// Turns targets from words into ops.
  void resolve_targets() {
    for (auto op = blob_.ops.begin(); op != blob_.ops.end(); ++op) {
      if (op->kind == OpKind::Branch) resolve_branch(*op);
      if (op->kind != OpKind::Pipeline) continue;
      const auto repeat = std::ranges::find(op, blob_.ops.end(), OpKind::Repeat, &Op::kind);
      op->operands[1] = static_cast<int32_t>(repeat - blob_.ops.begin());
      op->target = blob_.entries[op->target].op;
    }
  }

  /// A branch to anywhere but an entry is stepped.
  void resolve_branch(Op& op) {
    const auto entry =
        op.target < blob_.entries.size() ? blob_.entries[op.target] : DecodedBlob::Entry{};
    if (entry.op == DecodedBlob::kNoOp || entry.body_bytes != 0) {
      blob_.ops[blob_.entries[op.word].op].kind = OpKind::Step;
    }
    op.target = entry.op;
  }

  const CodeSegment& code_;
  const Target& target_;
  VectorLevel level_;
  DecodedBlob blob_;
  uint32_t word_ = 0;
  uint32_t pipeline_end_ = 0;
  Progress progress_ = 0;
};

}  // namespace

std::vector<Op> plain_ops(const Issue& issue, VectorLevel level) {
  std::vector<Op> ops;
  if (has_effect(issue.main)) ops.push_back(main_op(issue.main));
  if (has_effect(issue.aux)) ops.push_back(aux_op(issue.aux, level));
  // Every issue needs an op to mark its place and its cost.
  if (ops.empty()) ops.push_back({[](Context&, const OperandValues&) {}});
  if ((aux_writes(issue.main) & aux_reads(issue.aux)) == 0) return ops;

  std::swap(ops[0], ops[1]);
  if ((aux_writes(issue.aux) & aux_reads(issue.main)) != 0) {
    ops.insert(ops.begin(), read_from_copy(ops[1], *issue.main.row));
  }
  return ops;
}

DecodedBlob decode_blob(const CodeSegment& code, const Target& target, VectorLevel level) {
  return BlobDecoder(code, target, level).decode();
}

}  // namespace ipusim
