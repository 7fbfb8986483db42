// The tile program: variables on tiles, vertices in compute sets, exchanges and control flow.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "codegen/program/codelet.h"
#include "isa/executable.h"
#include "isa/target.h"

namespace ipusim {

using VariableId = int32_t;
inline constexpr VariableId kNoVariable = -1;

/// Variables start on such a boundary and own whole multiples of it.
inline constexpr int kVariableAlignment = 8;

/// Memory on one tile. It lives from the first step that mentions it to the last, and through
/// all of a loop if it is also mentioned outside. It starts with whatever was there before.
struct Variable {
  int32_t tile = 0;
  int64_t bytes = 0;
  int32_t label = 0;         ///< in Program::labels
  bool interleaved = false;  ///< must lie in the interleaved region, on a 32-byte boundary
  bool persistent = false;   ///< is always live, and starts with `contents`, then zeros
  bool is_blank = false;     ///< for the checker: the zeros of a persistent one are not values
  std::vector<std::byte> contents;
};

struct Address {
  VariableId variable = kNoVariable;
  int64_t offset = 0;  ///< in bytes

  Address operator+(int64_t bytes) const { return {variable, offset + bytes}; }
  bool operator==(const Address&) const = default;
};

/// A word of vertex state: a number, or an address that the linker fills in.
struct StateWord {
  // NOLINTBEGIN(google-explicit-constructor): state is written as a list of both
  StateWord(int64_t number) : value(static_cast<uint32_t>(number)) {}
  StateWord(Address address)
      : variable(address.variable), value(static_cast<uint32_t>(address.offset)) {}
  // NOLINTEND(google-explicit-constructor)

  /// The checker reports a vertex that writes there.
  static StateWord read_only(Address address) {
    StateWord word(address);
    word.may_write = false;
    return word;
  }

  VariableId variable = kNoVariable;
  uint32_t value = 0;
  bool may_write = true;
};

/// The state is 4-byte aligned. What a codelet writes to it is still there in the next run.
struct Vertex {
  int32_t tile = 0;
  const Codelet* codelet = nullptr;
  std::vector<StateWord> state;
};

/// Each tile runs its vertices one after another. No barrier comes before or after.
struct ComputeSet {
  std::vector<Vertex> vertices;
};

/// A barrier, then words moved between tiles. What is sent must not overlap what is received.
struct Exchange {
  /// Consecutive words, starting on a word boundary.
  struct Run {
    Address start;
    int64_t words = 0;
  };
  /// Where a message is read or written: runs of `runs`, all on one tile.
  struct End {
    uint32_t first_run = 0;
    uint32_t run_count = 0;
  };
  /// Receivers are on distinct tiles, none of them the sender's.
  struct Message {
    End sender;
    std::vector<End> receivers;
  };

  End add_run(Address start, int64_t words) {
    runs.push_back({start, words});
    return {static_cast<uint32_t>(runs.size() - 1), 1};
  }

  std::vector<Run> runs;
  std::vector<Message> messages;
};

/// A barrier, then these of Program::streams cross the host link.
struct HostCopy {
  std::vector<uint32_t> streams;
};

/// A barrier of all chips, then words cross the links. A channel has the same runs at both ends.
struct LinkExchange {
  struct Channel {
    int number = 0;
    std::vector<Exchange::Run> runs;
  };

  uint32_t number = 0;  ///< the same on every chip
  int replica_distance = 0;
  std::vector<Channel> sent;
  std::vector<Channel> received;
};

/// All tiles run the steps up to the matching EndRepeat `count` times, at least once.
struct Repeat {
  static constexpr int64_t kUntilBreak = 0;

  int64_t count = 1;
};
struct EndRepeat {};

/// Tiles can follow only their own memory, so each has a copy of the word that decides a branch.
struct Branch {
  enum class Kind : uint8_t {
    BreakUnless,  ///< leaves the innermost Repeat if the word is 0
    If,           ///< skips to the matching Else if it is 0
    Else,
    EndIf,
  };

  Kind kind = Kind::If;
  std::vector<Address> predicates;  ///< for each tile; Else and EndIf have none
};

struct Step {
  std::variant<ComputeSet, Exchange, HostCopy, LinkExchange, Repeat, EndRepeat, Branch> action;
  std::string name;
  int32_t op = StepLabel::kNoOp;
  int64_t flops = 0;
};

/// A host mapping before linking: block i lies in variables[i], and its address is an offset.
struct UnlinkedMapping {
  HostMapping mapping;
  std::vector<VariableId> variables;
};

struct UnlinkedStream {
  UnlinkedMapping place;
  bool is_input = true;
  int64_t slices = 1;
};

class Program {
 public:
  explicit Program(Target machine) : target(std::move(machine)) {}

  /// The steps and variables added from now on belong to ops[op], and are named after it.
  void work_on(int32_t op) { current_op_ = op; }
  int32_t current_op() const { return current_op_; }
  std::string op_name() const;
  /// Tells the profile's readers how the op, or one more of its primitives, is mapped.
  void note_plan(const std::string& plan);

  /// A name for variables, such as "conv1/partials" for "partials".
  int32_t add_label(const std::string& role);
  /// A name for variables that hold one of the user's tensors.
  int32_t add_tensor_label(const std::string& name);

  Address add_variable(int32_t tile, int64_t bytes, int32_t label);

  /// Keeps two variables of one tile in different banks, so that one instruction can reach both.
  void keep_apart(VariableId first, VariableId second) { apart.emplace_back(first, second); }

  /// Appends a step, unless it is empty. `flops` is the useful work that it does.
  void add(const std::string& role, ComputeSet set, int64_t flops = 0);
  void add(const std::string& role, Exchange exchange);
  /// Even an empty one is a barrier.
  void add(const std::string& role, LinkExchange exchange);

  void begin_repeat(int64_t count) { steps.push_back({Repeat{count}}); }
  void end_repeat() { steps.push_back({EndRepeat{}}); }

  int32_t tile_of(Address address) const { return variables[address.variable].tile; }

  Target target;
  CodeletLibrary codelets;
  std::vector<Variable> variables;
  std::vector<std::string> labels;
  std::vector<std::pair<VariableId, VariableId>> apart;
  std::vector<Step> steps;
  std::vector<UnlinkedStream> streams;
  std::vector<UnlinkedMapping> states;  ///< persistent, and open to the host between runs
  std::vector<OpLabel> ops;

 private:
  std::string qualified(const std::string& role) const;

  int32_t current_op_ = StepLabel::kNoOp;
};

/// One line for each step and for each group of variables.
std::string to_string(const Program& program);

}  // namespace ipusim
