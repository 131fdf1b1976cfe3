"""Builders that write an ONNX graph node by node."""

from collections.abc import Callable, Mapping
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike, NDArray
from onnx import helper, numpy_helper

_OPSET = 18
_IR_VERSION = 9
_ORT_DOMAIN = "com.microsoft"
_FLOAT = onnx.TensorProto.FLOAT

Ports = Mapping[str, tuple[type[np.generic], list[int | str]]]
"""The dtype and shape of each input or output of a graph, by name."""
Weights = Mapping[str, NDArray[np.float32]]


class GraphBuilder:
    """Accumulates nodes and initializers. Each `add_` method returns the name of the new value."""

    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._initializers: list[onnx.TensorProto] = []
        self._node_counter = count()

    def add_node(
        self, op_type: str, *inputs: str, name: str | None = None, **attributes: Any
    ) -> str:
        """Add a node. The prefix "ort." in `op_type` selects a fused operator of ONNX Runtime."""
        domain = _ORT_DOMAIN if op_type.startswith("ort.") else ""
        op_type = op_type.removeprefix("ort.")
        name = name or f"{op_type}_{next(self._node_counter)}"
        self._nodes.append(helper.make_node(op_type, inputs, [name], domain=domain, **attributes))
        return name

    def add_concat_loop(self, trip_count: str, body: Callable[[str], str]) -> str:
        """Add a loop that concatenates the float matrices `body(0)`, `body(1)`, ... by rows."""
        loop = f"Loop_{next(self._node_counter)}"
        iteration, condition, sequence_in = (
            f"{loop}_{name}" for name in ("turn", "go_on", "parts")
        )
        outer_nodes, self._nodes = self._nodes, []
        sequence_out, condition_out = (
            self.add_node("SequenceInsert", sequence_in, body(iteration)),
            self.add_node("Identity", condition),
        )
        body_nodes, self._nodes = self._nodes, outer_nodes

        def describe_carried_values(flag: str, sequence: str) -> list[onnx.ValueInfoProto]:
            matrices = helper.make_tensor_sequence_value_info(sequence, _FLOAT, [None, None])
            return [*_make_value_infos({flag: (np.bool_, [])}), matrices]

        inputs = [
            *_make_value_infos({iteration: (np.int64, [])}),
            *describe_carried_values(condition, sequence_in),
        ]
        graph = helper.make_graph(
            body_nodes, loop, inputs, describe_carried_values(condition_out, sequence_out)
        )
        matrices = self.add_node("Loop", trip_count, "", self.add_node("SequenceEmpty"), body=graph)
        return self.add_node("ConcatFromSequence", matrices, axis=0)

    def add_constant(self, value: ArrayLike, name: str | None = None) -> str:
        array = np.asarray(value)
        if array.dtype == np.float64:
            array = array.astype(np.float32)
        name = name or f"constant_{len(self._initializers)}"
        self._initializers.append(numpy_helper.from_array(array, name))
        return name

    def save(self, path: Path, inputs: Ports, outputs: Ports) -> None:
        graph = helper.make_graph(
            self._nodes,
            path.stem,
            _make_value_infos(inputs),
            _make_value_infos(outputs),
            self._initializers,
        )
        opsets = [helper.make_opsetid("", _OPSET), helper.make_opsetid(_ORT_DOMAIN, 1)]
        model = helper.make_model(
            graph, opset_imports=opsets, ir_version=_IR_VERSION, producer_name="regard"
        )
        onnx.save(model, path)


class NetworkGraphBuilder(GraphBuilder):
    """A builder that names initializers by `state_dict` key, with the suffix ".T" if transposed."""

    def __init__(self, weights: Weights) -> None:
        super().__init__()
        self.weights = weights

    def add_weight(self, name: str) -> str:
        return self.add_constant(self.weights[name], name)

    def add_matmul(self, x: str, layer: str) -> str:
        name = f"{layer}.weight"
        return self.add_node("MatMul", x, self.add_constant(self.weights[name].T, f"{name}.T"))

    def add_linear(self, x: str, layer: str, name: str | None = None) -> str:
        return self.add_node(
            "Add", self.add_matmul(x, layer), self.add_weight(f"{layer}.bias"), name=name
        )

    def add_unsqueeze(self, x: str, axis: int) -> str:
        return self.add_node("Unsqueeze", x, self.add_constant([axis]))


def read_initializers(path: Path) -> dict[str, NDArray[Any]]:
    return {
        initializer.name: numpy_helper.to_array(initializer)
        for initializer in onnx.load(path).graph.initializer
    }


def _make_value_infos(ports: Ports) -> list[onnx.ValueInfoProto]:
    return [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)
        for name, (dtype, shape) in ports.items()
    ]
