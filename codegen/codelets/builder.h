// Writes codelets: it assigns registers, resolves labels and forms bundles.
#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <source_location>
#include <span>
#include <string_view>
#include <vector>

#include "codegen/program/codelet.h"
#include "isa/csr.h"
#include "isa/instruction.h"

namespace ipusim {

struct Label {
  int32_t id = 0;
};

struct Operand {
  // NOLINTBEGIN(google-explicit-constructor): operands are written as in assembly
  constexpr Operand(int64_t immediate) : value(static_cast<int32_t>(immediate)) {}
  constexpr Operand(Label label) : kind(OperandKind::Branch), value(label.id) {}
  constexpr Operand(Csr csr) : kind(OperandKind::Csr), value(static_cast<int32_t>(csr)) {}
  constexpr Operand(Zone zone) : kind(OperandKind::Zone), value(static_cast<int32_t>(zone)) {}
  // NOLINTEND(google-explicit-constructor)
  constexpr Operand(OperandKind register_kind, int32_t number)
      : kind(register_kind), value(number) {}

  /// The halves of a pair, or the pairs of a quad.
  Operand low() const;
  Operand high() const;
  /// An aux register as the first source of a vector instruction: its f32, or its low f16.
  Operand broadcast() const { return {OperandKind::AuxBroadcast, value}; }
  Operand broadcast_low() const { return {OperandKind::AuxBroadcastLow, value}; }

  OperandKind kind = OperandKind::Immediate;
  int32_t value = 0;
};

inline constexpr Operand kZero{OperandKind::Main, kZeroRegister};
inline constexpr Operand kAuxZero{OperandKind::Aux, kZeroRegister};
inline constexpr Operand kAuxZeroPair{OperandKind::AuxPair, kZeroRegister - 1};
inline constexpr Operand kVertexBase{OperandKind::Main, kVertexBaseRegister};

/// Of a word of vertex state.
inline constexpr int kFieldBytes = 4;

inline constexpr int kMaxRepeatBundles = 256;

/// The stride register of the `pace` instructions: up to three steps, in words, from -512 to 511.
uint32_t pack_strides(std::initializer_list<int64_t> steps);

/// Remembers where it was written, which becomes the instruction's source line.
struct Mnemonic {
  template <std::convertible_to<std::string_view> Text>
  // NOLINTNEXTLINE(google-explicit-constructor): it is written as a string
  Mnemonic(const Text& name, std::source_location caller = std::source_location::current())
      : text(name), origin(caller) {}

  std::string_view text;
  std::source_location origin;
};

/// An instruction of the table with its operands.
struct Operation {
  Operation(Mnemonic mnemonic, std::span<const Operand> operands);
  Operation(Mnemonic mnemonic, std::initializer_list<Operand> operands)
      : Operation(mnemonic, std::span(operands.begin(), operands.size())) {}

  const Instruction* row = nullptr;
  OperandValues values{};
  std::source_location origin;
};

class CodeletBuilder;

/// A register, held until this object goes.
class Register : public Operand {
 public:
  Register(CodeletBuilder& builder, Operand operand) : Operand(operand), builder_(&builder) {}
  Register(Register&& other) noexcept;
  Register& operator=(Register&& other) noexcept;
  ~Register();

 private:
  CodeletBuilder* builder_;
};

/// Instructions have the meaning of the order in which they are emitted. Between labels and
/// branches, main and aux instructions are paired into bundles wherever that keeps the meaning.
/// Neither kind is ever reordered among itself.
class CodeletBuilder {
 public:
  /// What a helper emits has its caller's source line.
  using Caller = std::source_location;

  /// Each throws InternalError when none is left.
  Register main() { return take(OperandKind::Main); }
  Register main_pair() { return take(OperandKind::MainPair); }
  Register aux() { return take(OperandKind::Aux); }
  Register aux_pair() { return take(OperandKind::AuxPair); }
  Register aux_quad() { return take(OperandKind::AuxQuad); }
  Register take(OperandKind kind);
  bool can_take(OperandKind kind) const;
  /// The main register with this number, for calling conventions.
  Register take_main(int number);

  template <typename... Operands>
  void emit(Mnemonic mnemonic, const Operands&... operands) {
    emit(Operation(mnemonic, {Operand(operands)...}));
  }
  void emit(const Operation& operation);

  /// One bundle, exactly: both halves read the old register values.
  void bundle(const Operation& main, const Operation& aux);

  Label label();
  void bind(Label label);
  /// A new label, bound to the next instruction.
  Label here();

  /// A hardware loop around what `body` emits, which must not branch. `count` is a register or an
  /// immediate, at most Target::max_repeat, and may be zero.
  void repeat(Operand count, const std::function<void()>& body, Caller caller = Caller::current());

  /// Any 32 bits into a main or aux register.
  void set(Operand destination, uint32_t bits, Caller caller = Caller::current());
  /// Copies a register or an aux pair within its file.
  void move(Operand destination, Operand source, Caller caller = Caller::current());

  /// Word `index` of a worker's vertex state, `offset` bytes on.
  void load_field(Operand destination, int index, Operand offset = kZero,
                  Caller caller = Caller::current());
  /// The same in a new register.
  Register field(int index, Operand offset = kZero, Caller caller = Caller::current());
  Register worker_number(Caller caller = Caller::current());

  /// `scratch` is an aux register, whose value is lost.
  void clear_accumulators(Operand scratch, Caller caller = Caller::current());

  /// The address of `label`, given the address of the codelet in `self`.
  void address_of(Operand destination, Operand self, Label label,
                  Caller caller = Caller::current());

  /// How many slots have been written, for timing a stretch of code. No bundle reaches across it.
  int64_t slots_so_far();

  /// Ends a worker.
  void exit(Caller caller = Caller::current()) { emit({"exitz", caller}, kZero); }

  Codelet finish(Codelet::Kind kind = Codelet::Kind::Workers);

 private:
  friend class Register;

  /// What is issued in one slot.
  struct Slot {
    std::vector<Operation> operations;  ///< one, or a bundle's two
    int32_t offset_of = -1;             ///< a label whose offset is the last operand
    bool starts_repeat = false;
  };

  uint32_t& taken(OperandKind kind);
  int first_free(OperandKind kind) const;
  void release(Operand operand);
  void flush();

  uint32_t main_taken_ = 0;
  uint32_t aux_taken_ = 0;
  std::vector<Operation> pending_;  ///< straight-line code that is not yet bundled
  std::vector<Slot> slots_;
  std::vector<int32_t> label_slots_;
};

}  // namespace ipusim
