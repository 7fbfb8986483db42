#include "graph/passes/simplify.h"

#include "graph/passes/passes.h"

namespace ipusim {

Graph simplify(const Graph& graph) {
  // Folding counts each constant's uses, and dead nodes must not be among them.
  Graph result = fold_constants(remove_dead_nodes(fold_batch_norms(remove_dead_nodes(graph))));
  // Narrowing comes last: a 64-bit constant need fit only if the device still needs it.
  result = remove_dead_nodes(result);
  return narrow_types(result);
}

}  // namespace ipusim
