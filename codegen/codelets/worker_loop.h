#pragma once

#include <functional>

#include "codegen/codelets/builder.h"

namespace ipusim {

/// Emits `body` for each item below `count`, a register. The workers take the items in turn.
inline void for_each_item(CodeletBuilder& b, Operand count, int workers,
                          const std::function<void(Operand item)>& body) {
  const Register item = b.worker_number();
  const Register more = b.main();
  const Label done = b.label();
  b.emit("cmpult", more, item, count);
  b.emit("brz", more, done);
  const Label top = b.here();
  body(item);
  b.emit("add", item, item, workers);
  b.emit("cmpult", more, item, count);
  b.emit("brnz", more, top);
  b.bind(done);
}

}  // namespace ipusim
