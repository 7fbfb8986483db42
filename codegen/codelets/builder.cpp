#include "codegen/codelets/builder.h"

#include <algorithm>
#include <utility>

#include "codegen/codelets/bundling.h"
#include "isa/machine/packed_pointers.h"
#include "isa/wide_constants.h"
#include "support/error.h"

namespace ipusim {
namespace {

constexpr int32_t kUnbound = -1;

uint32_t mask_of(OperandKind kind, int number) {
  return ((1U << register_count(kind)) - 1) << static_cast<unsigned>(number);
}

OperandKind half_of(OperandKind kind) {
  if (kind == OperandKind::MainPair) return OperandKind::Main;
  if (kind == OperandKind::AuxPair) return OperandKind::Aux;
  ensure(kind == OperandKind::AuxQuad, "only pairs and quads have halves");
  return OperandKind::AuxPair;
}

/// Gives a lone instruction an idle partner.
void fill_bundle(std::vector<Operation>& slot) {
  const std::source_location origin = slot[0].origin;
  if (slot[0].row->pipe == Pipe::Aux) {
    slot.insert(slot.begin(), Operation({"nop", origin}, {}));
  } else {
    slot.push_back(Operation({"fnop", origin}, {}));
  }
}

}  // namespace

uint32_t pack_strides(std::initializer_list<int64_t> steps) {
  uint32_t packed = 0;
  unsigned shift = 0;
  for (const int64_t step : steps) {
    packed |= (static_cast<uint32_t>(step) & ((1U << kPaceStrideBits) - 1)) << shift;
    shift += kPaceStrideBits;
  }
  return packed;
}

Operand Operand::low() const { return {half_of(kind), value}; }

Operand Operand::high() const { return {half_of(kind), value + register_count(kind) / 2}; }

Operation::Operation(Mnemonic mnemonic, std::span<const Operand> operands)
    : origin(mnemonic.origin) {
  ensure(operands.size() <= kMaxOperands, "too many operands");
  std::array<OperandKind, kMaxOperands> kinds{};
  size_t count = 0;
  for (const Operand& operand : operands) {
    kinds[count] = operand.kind;
    values[count++] = operand.value;
  }
  row = find_instruction(mnemonic.text, {kinds.data(), count});
  if (row == nullptr) fail<InternalError>("'{}' has no form with these operands", mnemonic.text);
}

Register::Register(Register&& other) noexcept
    : Operand(other), builder_(std::exchange(other.builder_, nullptr)) {}

Register& Register::operator=(Register&& other) noexcept {
  std::swap<Operand>(*this, other);
  std::swap(builder_, other.builder_);
  return *this;
}

Register::~Register() {
  if (builder_ != nullptr) builder_->release(*this);
}

uint32_t& CodeletBuilder::taken(OperandKind kind) {
  return is_main_register(kind) ? main_taken_ : aux_taken_;
}

int CodeletBuilder::first_free(OperandKind kind) const {
  const bool main = is_main_register(kind);
  const uint32_t taken = main ? main_taken_ : aux_taken_;
  const int limit = main ? kGeneralMainRegisters : kGeneralAuxRegisters;
  const int width = register_count(kind);
  // Single registers come from the top, which keeps aligned groups whole for longer.
  for (int i = 0; i < limit; i += width) {
    const int number = width == 1 ? limit - 1 - i : i;
    if ((taken & mask_of(kind, number)) == 0) return number;
  }
  return -1;
}

bool CodeletBuilder::can_take(OperandKind kind) const { return first_free(kind) >= 0; }

Register CodeletBuilder::take(OperandKind kind) {
  const int number = first_free(kind);
  ensure(number >= 0, "a codelet ran out of registers");
  taken(kind) |= mask_of(kind, number);
  return {*this, Operand(kind, number)};
}

Register CodeletBuilder::take_main(int number) {
  const uint32_t mask = mask_of(OperandKind::Main, number);
  ensure((main_taken_ & mask) == 0, "a codelet took a register twice");
  main_taken_ |= mask;
  return {*this, Operand(OperandKind::Main, number)};
}

void CodeletBuilder::release(Operand operand) {
  taken(operand.kind) &= ~mask_of(operand.kind, operand.value);
}

void CodeletBuilder::emit(const Operation& operation) {
  pending_.push_back(operation);
  if (operation.row->transfers_control) flush();
}

void CodeletBuilder::flush() {
  for (auto& operations : form_bundles(pending_)) slots_.push_back({std::move(operations)});
  pending_.clear();
}

void CodeletBuilder::bundle(const Operation& main, const Operation& aux) {
  ensure(main.row->pipe == Pipe::Main && aux.row->pipe == Pipe::Aux, "a bundle is main, then aux");
  flush();
  slots_.push_back({{main, aux}});
}

Label CodeletBuilder::label() {
  label_slots_.push_back(kUnbound);
  return {static_cast<int32_t>(label_slots_.size() - 1)};
}

void CodeletBuilder::bind(Label label) {
  flush();
  label_slots_[label.id] = static_cast<int32_t>(slots_.size());
}

Label CodeletBuilder::here() {
  const Label result = label();
  bind(result);
  return result;
}

void CodeletBuilder::repeat(Operand count, const std::function<void()>& body, Caller caller) {
  flush();
  const size_t start = slots_.size();
  slots_.push_back({.operations = {Operation({"rpt", caller}, {count, 0})}, .starts_repeat = true});
  body();
  flush();
  ensure(slots_.size() > start + 1, "a repeat needs a body");
  slots_[start].operations[0].values[1] = static_cast<int32_t>(slots_.size() - start - 2);
  for (size_t i = start + 1; i < slots_.size(); ++i) {
    auto& operations = slots_[i].operations;
    ensure(!operations[0].row->transfers_control, "a repeat's body cannot branch");
    if (operations.size() == 2) continue;
    fill_bundle(operations);
  }
}

void CodeletBuilder::set(Operand destination, uint32_t bits, Caller caller) {
  const auto value = static_cast<int32_t>(bits);
  if (destination.kind == OperandKind::Main && value < 0 && value >= INT16_MIN) {
    emit({"add", caller}, destination, kZero, value);
    return;
  }
  const Operand zero = destination.kind == OperandKind::Main ? kZero : kAuxZero;
  const uint32_t low = bits & kSetziMask;
  const uint32_t high = bits >> kSetziBits;
  if (low != 0 || high == 0) emit({"setzi", caller}, destination, low);
  if (high != 0) emit({"orhi", caller}, destination, low != 0 ? destination : zero, high);
}

void CodeletBuilder::move(Operand destination, Operand source, Caller caller) {
  if (destination.kind == OperandKind::AuxPair) {
    emit({"or64", caller}, destination, source, kAuxZeroPair);
  } else {
    emit({"or", caller}, destination, source, 0);
  }
}

void CodeletBuilder::clear_accumulators(Operand scratch, Caller caller) {
  set(scratch, kFpClrZeroAccumulators, caller);
  emit({"uput", caller}, Csr::FpClr, scratch);
}

void CodeletBuilder::load_field(Operand destination, int index, Operand offset, Caller caller) {
  emit({"ld32", caller}, destination, kVertexBase, offset, index);
}

Register CodeletBuilder::field(int index, Operand offset, Caller caller) {
  Register result = main();
  load_field(result, index, offset, caller);
  return result;
}

Register CodeletBuilder::worker_number(Caller caller) {
  Register result = main();
  emit({"get", caller}, result, Csr::Wsr);
  return result;
}

void CodeletBuilder::address_of(Operand destination, Operand self, Label label, Caller caller) {
  flush();
  slots_.push_back({{Operation({"add", caller}, {destination, self, 0})}, label.id});
}

int64_t CodeletBuilder::slots_so_far() {
  flush();
  return std::ssize(slots_);
}

Codelet CodeletBuilder::finish(Codelet::Kind kind) {
  flush();
  std::vector<int32_t> positions;  // in words
  int32_t position = 0;
  for (Slot& slot : slots_) {
    // A body starts on an even word. Bundling the `rpt` gets it there without costing a slot.
    if (slot.starts_repeat && position % 2 == 0) fill_bundle(slot.operations);
    positions.push_back(position);
    position += static_cast<int32_t>(slot.operations.size());
  }
  positions.push_back(position);
  const auto position_of = [&](int32_t label) {
    ensure(label_slots_[label] != kUnbound, "a label was never bound");
    return positions[label_slots_[label]];
  };

  Codelet codelet{.kind = kind, .source = {.reads_ahead = true}};
  for (size_t i = 0; i < slots_.size(); ++i) {
    const Slot& slot = slots_[i];
    bool starts_bundle = slot.operations.size() == 2;
    for (Operation operation : slot.operations) {
      const auto specs = operation.row->operands;
      for (size_t j = 0; j < specs.size(); ++j) {
        if (specs[j].kind != OperandKind::Branch) continue;
        operation.values[j] = position_of(operation.values[j]) - positions[i];
      }
      if (slot.offset_of != kUnbound) {
        operation.values[specs.size() - 1] = position_of(slot.offset_of) * kInstructionBytes;
      }
      codelet.source.add_line(codelet.code.size() * kInstructionBytes, operation.origin.file_name(),
                              operation.origin.line());
      codelet.code.push_back(encode(*operation.row, operation.values, starts_bundle));
      starts_bundle = false;
    }
  }
  return codelet;
}

}  // namespace ipusim
