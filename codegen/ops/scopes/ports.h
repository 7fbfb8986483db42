#pragma once

#include <cstdint>
#include <vector>

#include "codegen/lowering.h"

namespace ipusim {

/// A scope that is ending. Its ports are those of these nodes that have no stream yet.
struct PortScope {
  int64_t first_node = 0;
  int64_t end_node = INT64_MAX;
  bool is_inner = false;
  int64_t entries = 1;  ///< in one run; 0 if that depends on data
};

/// Connects the graph's ports to the host. Streams are in the graph's order, inputs first.
class Ports {
 public:
  explicit Ports(Lowering& lowering);

  void receive_inputs(const PortScope& scope);
  void send_outputs(const PortScope& scope);
  void expose_states();

 private:
  const Port& port(uint32_t stream) const;
  std::vector<uint32_t> take_streams(const PortScope& scope, bool inputs);
  UnlinkedMapping map(const Port& port, const DistributedTensor& tensor) const;
  void connect(const PortScope& scope, uint32_t stream, const DistributedTensor& tensor);

  Lowering& lowering_;
  const Graph& graph_;
  Program& program_;
  std::vector<bool> connected_;
};

}  // namespace ipusim
