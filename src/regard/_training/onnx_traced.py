"""Export of a network to ONNX with `torch.export`, and reading its weights back from the graph."""

import copy
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnx import numpy_helper
from torch import Tensor, nn
from torch.export import Dim

from regard._core.errors import OutputError
from regard._core.types import Span
from regard._inference.network_runtime import NETWORK_FILE
from regard._inference.onnx_session import open_session
from regard._networks.base import Network
from regard._text.windows import INPUT_NAMES, Batch, Window, make_batch

_OPSET = 20  # The first with Gelu.
_DYNAMIC_AXES = {
    "ids": {0: "windows", 1: "tokens"},
    "lengths": {0: "windows"},
    **{name: {0: "targets"} for name in ("owner", "start", "end", "logits")},
}
type _BatchSpec = dict[int, tuple[Span, ...]]
"""A dummy batch: the target spans of each window, by window length."""
# Verification uses other sizes than tracing, to detect a dimension that became a constant.
_TRACING_BATCH: _BatchSpec = {7: ((1, 3), (4, 5)), 5: ((2, 3),)}
_VERIFICATION_BATCHES: tuple[_BatchSpec, ...] = (
    {3: ((1, 2),)},
    {4: ((1, 3), (1, 2)), 19: ((2, 8), (17, 18)), 11: ((9, 10),)},
)


def write_traced_graph(network: Network, directory: Path) -> None:
    """Write and verify the graph of `network`, with its `state_dict` as the initializers.

    Raises:
        OutputError: The graph's logits differ from those of `network`.
    """
    if any(weight.device.type != "cpu" for weight in network.parameters()):
        network = copy.deepcopy(network).cpu()
    was_training = network.training
    network.eval()
    try:
        (directory / NETWORK_FILE).write_bytes(_export_graph(network).SerializeToString())
        _verify_graph(network, directory / NETWORK_FILE)
    finally:
        network.train(was_training)


def read_traced_weights(directory: Path) -> dict[str, Tensor]:
    """Return the `state_dict` of the network that `write_traced_graph` saved."""
    initializers = onnx.load(directory / NETWORK_FILE).graph.initializer
    return {
        initializer.name: torch.from_numpy(numpy_helper.to_array(initializer).copy())
        for initializer in initializers
    }


def _export_graph(network: Network) -> onnx.ModelProto:
    # Unoptimized, since the optimizer would rename, merge and transpose the initializers. ONNX
    # Runtime does the same optimizations when it loads the graph.
    with torch.no_grad(), _filter_torchvision_log():
        program = torch.onnx.export(
            _copy_for_export(network),
            _to_input_tensors(_make_dummy_batch(_TRACING_BATCH)),
            input_names=list(INPUT_NAMES),
            output_names=["logits"],
            dynamic_shapes=[
                dict.fromkeys(_DYNAMIC_AXES[name], Dim.DYNAMIC) for name in INPUT_NAMES
            ],
            opset_version=_OPSET,
            optimize=False,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    graph = model.graph
    # The metadata holds stack traces with local paths.
    for entry in (
        graph,
        *graph.node,
        *graph.input,
        *graph.output,
        *graph.initializer,
        *graph.value_info,
    ):
        entry.ClearField("metadata_props")
    for port in (*graph.input, *graph.output):
        for axis, axis_name in _DYNAMIC_AXES[port.name].items():
            port.type.tensor_type.shape.dim[axis].dim_param = axis_name
    # The exporter drops the weights that the logits do not depend on.
    exported_names = {initializer.name for initializer in graph.initializer}
    for name, weight in network.state_dict().items():
        if name not in exported_names:
            graph.initializer.append(numpy_helper.from_array(weight.numpy(), name))
    return model


def _copy_for_export(network: Network) -> Network:
    """A copy with symbolic recurrent layers that shares the tensors of `network`."""
    memo: dict[int, object] = {
        id(tensor): tensor for tensor in (*network.parameters(), *network.buffers())
    }
    for module in network.modules():
        if isinstance(module, nn.LSTM | nn.GRU):
            memo[id(module)] = SymbolicRecurrent(module)
    return copy.deepcopy(network, memo).eval()


@contextmanager
def _filter_torchvision_log() -> Iterator[None]:
    """Drop the exporter's log records that torchvision, which no network uses, is missing."""

    def is_relevant(record: logging.LogRecord) -> bool:
        return not record.getMessage().startswith("torchvision is not installed")

    logger = logging.getLogger("torch.onnx._internal.exporter._registration")
    logger.addFilter(is_relevant)
    try:
        yield
    finally:
        logger.removeFilter(is_relevant)


def _verify_graph(network: Network, path: Path) -> None:
    session = open_session(path)
    for batch in map(_make_dummy_batch, _VERIFICATION_BATCHES):
        with torch.no_grad():
            expected = network(*_to_input_tensors(batch)).numpy()
        (actual,) = session.run(["logits"], batch)
        if actual.shape != expected.shape or not np.allclose(actual, expected, 1e-3, 1e-3):
            raise OutputError(
                f"The exported {type(network).__name__} predicts other logits than the network, "
                f"so it was not saved. Please report this, naming torch {torch.__version__}."
            )


def _make_dummy_batch(windows: _BatchSpec) -> Batch:
    """Return a batch of the token ids 0 to 2, which exist in every vocabulary."""
    rng = np.random.default_rng(0)
    return make_batch(
        [Window(rng.integers(3, size=length), spans) for length, spans in windows.items()]
    )


def _to_input_tensors(batch: Batch) -> tuple[Tensor, ...]:
    return tuple(torch.from_numpy(batch[name]) for name in INPUT_NAMES)


# For each of ONNX's gates, its index among torch's: iofc from ifgo, and zrh from rzn.
_GATE_ORDER = {"LSTM": [0, 3, 1, 2], "GRU": [1, 0, 2]}


class SymbolicRecurrent(nn.Module):
    """An export-only replacement for `nn.LSTM` or `nn.GRU`, with one ONNX operator per layer.

    `torch.export` infers the output shape of torch's modules by tracing a loop over the time steps,
    which takes seconds per layer. A symbolic operator declares its output shape instead. This
    module shares the parameters of a unidirectional `source`, under the same names.
    """

    def __init__(self, source: nn.LSTM | nn.GRU) -> None:
        super().__init__()
        if source.bidirectional or source.proj_size or not source.bias:
            raise ValueError(
                f"cannot export {source}: expected bidirectional=False, proj_size=0 and bias=True"
            )
        self.mode, self.hidden_size = source.mode, source.hidden_size
        self.num_layers, self.batch_first = source.num_layers, source.batch_first
        for name, parameter in source.named_parameters():
            self.register_parameter(name, parameter)

    def forward(self, x: Tensor, initial_state: Tensor | None = None) -> tuple[Tensor, None]:
        """The last layer's states, without the final state. Only a GRU takes `initial_state`."""
        attributes: dict[str, Any] = {"hidden_size": self.hidden_size}
        if self.mode == "GRU":
            attributes["linear_before_reset"] = 1
        # A node, because a constant tensor would become an initializer that is no weight.
        indices = _GATE_ORDER[self.mode]
        order = torch.onnx.ops.symbolic(
            "Constant", [], {"value_ints": indices}, dtype=torch.int64, shape=[len(indices)]
        )
        if self.batch_first:
            x = x.transpose(0, 1)
        for layer in range(self.num_layers):
            biases = [self._reorder_gates(f"bias_{kind}_l{layer}", order) for kind in ("ih", "hh")]
            inputs: list[Tensor | None] = [
                x,
                self._reorder_gates(f"weight_ih_l{layer}", order),
                self._reorder_gates(f"weight_hh_l{layer}", order),
                torch.cat(biases, 1),
            ]
            if initial_state is not None:
                inputs += [None, initial_state[layer : layer + 1]]  # None omits sequence_lens.
            shape = (x.shape[0], 1, x.shape[1], self.hidden_size)
            states = torch.onnx.ops.symbolic(
                self.mode, inputs, attributes, dtype=x.dtype, shape=shape
            )
            x = states.squeeze(1)
        return x.transpose(0, 1) if self.batch_first else x, None

    def _reorder_gates(self, name: str, order: Tensor) -> Tensor:
        """The parameter `name` in ONNX's layout. ONNX Runtime folds this when it loads a graph."""
        parameter = self.get_parameter(name)
        gates = parameter.view(order.shape[0], -1).index_select(0, order)
        return gates.view(1, *parameter.shape)
