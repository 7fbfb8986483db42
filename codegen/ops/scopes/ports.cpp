#include "codegen/ops/scopes/ports.h"

#include "codegen/layout/host_mapping.h"
#include "codegen/layout/redistribution.h"
#include "support/error.h"

namespace ipusim {

Ports::Ports(Lowering& lowering)
    : lowering_(lowering),
      graph_(lowering.graph()),
      program_(lowering.program()),
      connected_(graph_.inputs.size() + graph_.outputs.size()) {
  program_.streams.resize(connected_.size());
}

const Port& Ports::port(uint32_t stream) const {
  const size_t inputs = graph_.inputs.size();
  return stream < inputs ? graph_.inputs[stream] : graph_.outputs[stream - inputs];
}

std::vector<uint32_t> Ports::take_streams(const PortScope& scope, bool inputs) {
  std::vector<uint32_t> streams;
  for (uint32_t stream = 0; stream < connected_.size(); ++stream) {
    if (connected_[stream] || (stream < graph_.inputs.size()) != inputs) continue;
    const int64_t node = graph_.values[port(stream).value].node;
    if (node < scope.first_node || node >= scope.end_node) continue;
    ensure(scope.entries > 0, "a port crosses the host link a known number of times");
    connected_[stream] = true;
    streams.push_back(stream);
  }
  return streams;
}

UnlinkedMapping Ports::map(const Port& port, const DistributedTensor& tensor) const {
  UnlinkedMapping place = map_to_host(program_, tensor);
  place.mapping.name = port.name;
  place.mapping.type.dtype = port.host_dtype;
  return place;
}

void Ports::connect(const PortScope& scope, uint32_t stream, const DistributedTensor& tensor) {
  program_.streams[stream] = {map(port(stream), tensor), stream < graph_.inputs.size(),
                              scope.entries};
  Shape& shape = program_.streams[stream].place.mapping.type.shape;
  if (scope.is_inner) shape.insert(shape.begin(), scope.entries);
}

void Ports::receive_inputs(const PortScope& scope) {
  const std::vector<uint32_t> streams = take_streams(scope, true);
  for (const uint32_t stream : streams) {
    const ValueId value = port(stream).value;
    const DistributedTensor unused{graph_.type(value).dtype, graph_.type(value).shape};
    connect(scope, stream, lowering_.is_free(value) ? unused : lowering_.tensor(value));
  }
  if (!streams.empty()) program_.steps.push_back({HostCopy{streams}, "inputs"});
}

void Ports::send_outputs(const PortScope& scope) {
  const std::vector<uint32_t> streams = take_streams(scope, false);
  Redistribution moves(program_);
  for (const uint32_t stream : streams) {
    const ValueId value = port(stream).value;
    const DistributedTensor& result = lowering_.tensor(value);
    if (is_stored(result)) {
      connect(scope, stream, result);
      continue;
    }
    // Broadcasts and padding are the tiles' work, not the host's.
    const Layout layout = lowering_.dense_layout(result);
    const std::vector<Address> addresses = moves.gather(result, layout, lowering_.label(value));
    connect(scope, stream, assemble(graph_.type(value), layout, addresses));
  }
  moves.emit("expand outputs");
  if (!streams.empty()) program_.steps.push_back({HostCopy{streams}, "outputs"});
}

void Ports::expose_states() {
  for (const Port& state : graph_.states) {
    program_.states.push_back(map(state, lowering_.tensor(state.value)));
  }
}

}  // namespace ipusim
