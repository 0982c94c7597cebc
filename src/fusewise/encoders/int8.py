"""Rewrites a graph's linear layers to multiply 8-bit integers.

ONNX Runtime's own dynamic quantisation gives a whole batch one scale, so a row's vector would depend on its neighbours.
Here each token has a scale of its own, and each output of a layer has one for its weights.
"""

from typing import Any

import numpy as np
from onnx import GraphProto, ModelProto, NodeProto, helper, numpy_helper

# Without VNNI, an x86 processor adds pairs of products in 16 bits. Larger weights would overflow there.
_LARGEST_WEIGHT = 64
_LARGEST_INPUT = 127
_INPUT_ZERO = 128  # inputs are unsigned, which is the fast form on x86
_LEAST_SCALE = 1e-12  # so that zeros are not divided by zero
_RUNTIME_DOMAIN = "com.microsoft"  # of ONNX Runtime's own operators


def quantise(model: ModelProto) -> None:
    """Change in place each product with a matrix of weights. Attention, convolutions and the rest stay in float32."""
    graph = model.graph
    matrices = {weight.name: weight for weight in graph.initializer if len(weight.dims) == 2}
    nodes: list[NodeProto] = []
    for node in graph.node:
        is_linear = node.op_type == "MatMul" and node.input[1] in matrices
        nodes += _integer_product(graph, node, numpy_helper.to_array(matrices[node.input[1]])) if is_linear else [node]
    graph.ClearField("node")
    graph.node.extend(nodes)
    used = {name for node in nodes for name in node.input}
    for name in matrices.keys() - used:
        graph.initializer.remove(matrices[name])
    model.opset_import.append(helper.make_opsetid(_RUNTIME_DOMAIN, 1))


def _integer_product(graph: GraphProto, product: NodeProto, weights: np.ndarray) -> list[NodeProto]:
    """The nodes that stand in for one product with weights (inputs, outputs). Their constants join the graph."""
    tokens, result = product.input[0], product.output[0]
    nodes: list[NodeProto] = []

    def constant(name: str, value: Any, dtype: type) -> str:
        graph.initializer.append(numpy_helper.from_array(np.asarray(value, dtype), f"{result}/{name}"))
        return f"{result}/{name}"

    def step(operator: str, *inputs: str, domain: str | None = None) -> str:
        nodes.append(helper.make_node(operator, inputs, [f"{result}/{operator}"], domain=domain))
        return f"{result}/{operator}"

    weight_scales = np.abs(weights).max(0).clip(min=_LEAST_SCALE) / _LARGEST_WEIGHT
    whole_weights = constant("weights", np.round(weights / weight_scales), np.int8)
    input_step = constant("step", 1 / _LARGEST_INPUT, np.float32)
    input_zero = constant("zero", _INPUT_ZERO, np.uint8)

    largest = step("ReduceMax", step("Abs", tokens), constant("axis", [-1], np.int64))
    token_scales = step("Add", largest, constant("least", _LEAST_SCALE, np.float32))
    whole_tokens = step("QuantizeLinear", step("Div", tokens, token_scales), input_step, input_zero)
    scales = input_step, constant("scales", weight_scales, np.float32)
    unscaled = step("MatMulIntegerToFloat", whole_tokens, whole_weights, *scales, input_zero, domain=_RUNTIME_DOMAIN)
    return [*nodes, helper.make_node("Mul", [unscaled, token_scales], [result])]
