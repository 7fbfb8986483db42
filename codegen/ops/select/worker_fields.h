// Vertex state that has fields for all workers, followed by a group of fields for each.
#pragma once

#include "codegen/codelets/builder.h"
#include "codegen/program/program.h"

namespace ipusim::selection {

class WorkerFields {
 public:
  WorkerFields(CodeletBuilder& b, int shared_fields, int own_fields)
      : b_(b), offset_(b.worker_number()), first_(shared_fields) {
    b.emit("mul", offset_, offset_, kFieldBytes * own_fields);
  }

  /// An index past the worker's own fields reaches those of the next one.
  void load(Operand destination, int index) const {
    b_.load_field(destination, first_ + index, offset_);
  }

 private:
  CodeletBuilder& b_;
  Register offset_;
  int first_;
};

inline void append(Vertex& vertex, std::initializer_list<StateWord> fields) {
  vertex.state.insert(vertex.state.end(), fields);
}

}  // namespace ipusim::selection
