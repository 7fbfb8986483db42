"""How a session's options and hints use the IPUs of its device."""

from onnx import ModelProto

from ipusim._graphs import nested_nodes
from ipusim._names import IPU_NUMBER, PIPELINE_STAGE
from popart.dataflow import DataFlow
from popart.devices import DeviceInfo
from popart.enums import VirtualGraphMode
from popart.errors import popart_exception
from popart.options import SessionOptions
from popart.protos import find_attribute


def ipus_used(options: SessionOptions, device: DeviceInfo) -> int:
    """Without virtual graphs, a replica stays on one IPU however many the device has."""
    if options.virtualGraphMode == VirtualGraphMode.Off:
        return options.replicatedGraphCount
    return device.numIpus


def check(
    model: ModelProto, options: SessionOptions, flow: DataFlow, device: DeviceInfo, training: bool
) -> None:
    replicas = options.replicatedGraphCount
    if replicas < 1 or device.numIpus % replicas:
        raise popart_exception(
            f"The device has {device.numIpus} IPUs, which is not a multiple of "
            f"replicatedGraphCount, {replicas}"
        )
    ipus = _hinted(model, IPU_NUMBER)
    if options.virtualGraphMode == VirtualGraphMode.Off and ipus - {0}:
        raise popart_exception(
            f"An op is on virtual graph {max(ipus)}, but virtualGraphMode is VirtualGraphMode::Off."
            " Use VirtualGraphMode.Manual"
        )
    if not options.enablePipelining:
        return
    stages = len(_hinted(model, PIPELINE_STAGE) or ipus) or device.numIpus // replicas
    name, depth = "batchesPerStep", flow.batchesPerStep()
    if training:
        name, depth, stages = "accumulationFactor", options.accumulationFactor, 2 * stages - 1
    if depth < stages:
        raise popart_exception(
            f"For pipelining, depth ({name}) must be at least equal to the number of pipeline "
            f"stages ({stages}), but it is {depth}"
        )


def _hinted(model: ModelProto, hint: str) -> set[int]:
    attributes = (find_attribute(node, hint) for node in nested_nodes(model.graph.node))
    return {attribute.i for attribute in attributes if attribute}
