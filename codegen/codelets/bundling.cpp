#include "codegen/codelets/bundling.h"

#include <array>
#include <cstdint>

namespace ipusim {
namespace {

/// The two pipelines meet only in the aux registers.
struct AuxUse {
  uint32_t reads = 0;
  uint32_t writes = 0;
};

AuxUse aux_use(const Operation& operation) {
  AuxUse use;
  const auto specs = operation.row->operands;
  for (size_t i = 0; i < specs.size(); ++i) {
    const int count = register_count(specs[i].kind);
    if (count == 0 || is_main_register(specs[i].kind)) continue;
    const uint32_t mask = ((1U << count) - 1) << static_cast<unsigned>(operation.values[i]);
    if (specs[i].access != Access::Write) use.reads |= mask;
    if (specs[i].access != Access::Read) use.writes |= mask;
  }
  return use;
}

/// An instruction, and how many of the other pipeline's must be issued earlier, or no later.
struct Queued {
  const Operation* operation = nullptr;
  AuxUse use;
  size_t earlier = 0;
  size_t no_later = 0;
};

}  // namespace

int register_count(OperandKind kind) {
  switch (kind) {
    case OperandKind::Main:
    case OperandKind::Aux:
    case OperandKind::AuxBroadcast:
    case OperandKind::AuxBroadcastLow:
      return 1;
    case OperandKind::MainPair:
    case OperandKind::AuxPair:
      return 2;
    case OperandKind::AuxQuad:
      return 4;
    default:
      return 0;
  }
}

bool is_main_register(OperandKind kind) {
  return kind == OperandKind::Main || kind == OperandKind::MainPair;
}

std::vector<std::vector<Operation>> form_bundles(const std::vector<Operation>& code) {
  std::vector<Queued> mains;
  std::vector<Queued> auxes;
  for (const Operation& operation : code) {
    const bool is_aux = operation.row->pipe == Pipe::Aux;
    const std::vector<Queued>& others = is_aux ? mains : auxes;
    Queued entry{&operation, aux_use(operation)};
    for (size_t i = 0; i < others.size(); ++i) {
      const AuxUse& other = others[i].use;
      if ((other.writes & (entry.use.reads | entry.use.writes)) != 0) entry.earlier = i + 1;
      if ((other.reads & entry.use.writes) != 0) entry.no_later = i + 1;
    }
    if (operation.row->transfers_control) entry.no_later = others.size();
    (is_aux ? auxes : mains).push_back(entry);
  }

  const auto can_issue = [](const std::vector<Queued>& queue, size_t next, size_t others_issued,
                            bool bundled) {
    return next < queue.size() && queue[next].earlier <= others_issued &&
           queue[next].no_later <= others_issued + (bundled ? 1 : 0);
  };
  std::vector<std::vector<Operation>> slots;
  size_t main = 0;
  size_t aux = 0;
  while (main < mains.size() || aux < auxes.size()) {
    if (can_issue(mains, main, aux, true) && can_issue(auxes, aux, main, true)) {
      slots.push_back({*mains[main++].operation, *auxes[aux++].operation});
    } else if (can_issue(mains, main, aux, false)) {
      slots.push_back({*mains[main++].operation});
    } else {
      slots.push_back({*auxes[aux++].operation});
    }
  }
  return slots;
}

}  // namespace ipusim
