#include "codegen/ops/scopes/scopes.h"

#include <algorithm>

#include "codegen/layout/redistribution.h"
#include "codegen/layout/views.h"

namespace ipusim {

ScopeLowering::ScopeLowering(Lowering& lowering)
    : lowering_(lowering), program_(lowering.program()), ports_(lowering), scopes_(1) {}

void ScopeLowering::open(const Node& node, int64_t outer_entries, int64_t entries_each_time) {
  const int64_t entries = std::min<int64_t>(outer_entries, INT32_MAX) * entries_each_time;
  scopes_.push_back({&node, program_.steps.size(), entries});
}

void ScopeLowering::insert(size_t position, const std::function<void()>& emit) {
  const auto end = std::ssize(program_.steps);
  emit();
  const auto steps = program_.steps.begin();
  std::rotate(steps + static_cast<std::ptrdiff_t>(position), steps + end, program_.steps.end());
}

void ScopeLowering::close(const Node* end, std::vector<Overwrite> writes) {
  const Scope& scope = scopes_.back();
  for (const Node* assign : scope.assignments) {
    const ValueId state = assign->inputs[0];
    const DistributedTensor& value = lowering_.tensor(assign->inputs[1]);
    if (lowering_.is_free(state)) lowering_.place(state, lowering_.dense_layout(value));
    writes.push_back({&value, &lowering_.tensor(state)});
  }
  const Node* nodes = lowering_.graph().nodes.data();
  const PortScope ports = end == nullptr
                              ? PortScope{}
                              : PortScope{scope.begin - nodes, end - nodes, true, scope.entries};
  ports_.send_outputs(ports);
  // Only now has every input been given its place.
  insert(scope.first_step, [&] { ports_.receive_inputs(ports); });
  overwrite(program_, writes, "update");
}

void ScopeLowering::add_branch(Branch::Kind kind, ValueId condition) {
  Layout copies;
  for (int32_t tile = 0; tile < program_.target.tiles; ++tile) copies.push_back({tile, {Piece{}}});
  Redistribution moves(program_);
  std::vector<Address> predicates = moves.gather(view::reshape(lowering_.tensor(condition), {}),
                                                 copies, program_.add_label("condition"));
  moves.emit("condition");
  program_.steps.push_back({Branch{kind, std::move(predicates)}});
}

void ScopeLowering::lower(const Node& node, const prim::LoopBegin& loop) {
  open(node, scopes_.back().entries, loop.trips.value_or(0));
  if (!loop.trips) add_branch(Branch::Kind::BreakUnless, node.outputs[0]);
}

void ScopeLowering::lower(const Node& node, const prim::LoopEnd& /*end*/) {
  const Node& begin = *scopes_.back().begin;
  std::vector<Overwrite> next;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    next.push_back({&lowering_.tensor(node.inputs[i]), &lowering_.tensor(begin.outputs[i])});
    lowering_.define(node.outputs[i], *next.back().to);
  }
  close(&node, next);
  program_.end_repeat();

  // The body has chosen where the carried values lie, and the first ones are brought there.
  insert(scopes_.back().first_step, [&] {
    std::vector<Overwrite> first;
    for (size_t i = 0; i < next.size(); ++i) {
      const ValueId initial = begin.inputs[i];
      if (lowering_.is_free(initial)) lowering_.place(initial, layout_like(program_, *next[i].to));
      first.push_back({&lowering_.tensor(initial), next[i].to});
    }
    overwrite(program_, first, "enter");
    program_.begin_repeat(
        std::get<prim::LoopBegin>(begin.primitive).trips.value_or(Repeat::kUntilBreak));
  });
  scopes_.pop_back();
}

void ScopeLowering::lower(const Node& node, const prim::IfBegin& begin) {
  add_branch(Branch::Kind::If, node.inputs[0]);
  const int64_t loop_entries = begin.times > 0 ? scopes_[scopes_.size() - 2].entries : 0;
  open(node, loop_entries, begin.times);
}

std::vector<Overwrite> ScopeLowering::results_from(const Node& node) {
  std::vector<Overwrite> writes;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    writes.push_back({&lowering_.tensor(node.inputs[i]), &scopes_.back().results[i]});
  }
  return writes;
}

void ScopeLowering::lower(const Node& node, const prim::Else& /*otherwise*/) {
  Scope& scope = scopes_.back();
  const int32_t label = program_.add_label("results");
  for (const ValueId value : node.inputs) {
    const DistributedTensor& result = lowering_.tensor(value);
    const Layout layout = lowering_.dense_layout(result);
    scope.results.push_back(assemble({result.dtype, result.shape}, layout,
                                     allocate(program_, result.dtype, layout, label)));
  }
  close(&node, results_from(node));
  scope.assignments.clear();
  program_.steps.push_back({Branch{Branch::Kind::Else}});
}

void ScopeLowering::lower(const Node& node, const prim::IfEnd& /*end*/) {
  close(&node, results_from(node));
  program_.steps.push_back({Branch{Branch::Kind::EndIf}});
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    lowering_.define(node.outputs[i], std::move(scopes_.back().results[i]));
  }
  scopes_.pop_back();
}

void ScopeLowering::lower(const Node& node, const prim::Assign& /*assign*/) {
  scopes_.back().assignments.push_back(&node);
}

void ScopeLowering::finish() {
  close(nullptr, {});
  ports_.expose_states();
}

}  // namespace ipusim
