"""Which of a model's values another runtime can be expected to agree on."""

from onnx import GraphProto, NodeProto, numpy_helper

from ipusim._graphs import nested_nodes, operands


def comparable_results(graph: GraphProto) -> set[str]:
    """Results that follow from the inputs alone, and that can be watched without changing them."""
    outputs = {output.name for output in graph.output}
    varying = {value.name for value in graph.input}
    random: set[str] = set()
    falses = _false_constants(graph)
    readers: dict[str, list[str]] = {}
    for node in graph.node:
        used = operands(node)
        for name in used:
            readers.setdefault(name, []).append(node.op_type)
        if varying.intersection(used):
            varying.update(node.output)
        draws = any(_draws_numbers(inner, falses) for inner in nested_nodes([node]))
        if draws or random.intersection(used):
            random.update(node.output)
    # Returning these would stop the norm from folding into the weights.
    folded = {
        node.output[0]
        for node in graph.node
        if node.op_type == "Conv" and readers.get(node.output[0]) == ["BatchNormalization"]
    }
    return ((varying - folded) | outputs) - random


def _false_constants(graph: GraphProto) -> set[str]:
    constants = {tensor.name: tensor for tensor in graph.initializer}
    constants |= {n.output[0]: n.attribute[0].t for n in graph.node if n.op_type == "Constant"}
    return {
        name
        for name, tensor in constants.items()
        if tensor.data_type == tensor.BOOL and not numpy_helper.to_array(tensor).any()
    }


def _draws_numbers(node: NodeProto, falses: set[str]) -> bool:
    if node.op_type == "Dropout":
        return any(training and training not in falses for training in node.input[2:])
    return node.op_type.startswith("Random") or node.op_type in ("Bernoulli", "Multinomial")
