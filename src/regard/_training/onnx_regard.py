"""Export of the `regard` architecture to ONNX graphs, and reading its weights back from them.

The graphs are built manually instead of traced, to use fused operators and an int8 arithmetic in
which a token's result depends only on its own window. ONNX Runtime's dynamic quantization uses one
scale per batch; here each token has its own scale. The tokens of a batch are packed into one
sequence, and attention runs on each group of equal-length windows in turn, so no padding or mask is
needed.
"""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from regard._inference.encoder_runtime import ENCODER_FILE, HEAD_FILE, LINKS_FILE, PHRASES_FILE
from regard._networks.regard_network import (
    MASKED_SCORE,
    MAX_DISTANCE,
    POINTER_WIDTH,
    VIEW_COUNT,
    RegardNetwork,
)
from regard._networks.transformer import Encoder, EncoderConfig
from regard._training.onnx_builder import NetworkGraphBuilder, Ports, Weights, read_initializers

# With more than 7 bits, pairwise product sums can saturate on AVX2 processors without VNNI.
_WEIGHT_LEVELS = 63
_EMBEDDING_LEVELS = 127
_ACTIVATION_LEVELS = 127
_ZERO_POINT = np.uint8(128)

_PACKED_INPUTS: Ports = {
    "ids": (np.int64, ["tokens"]),
    "places": (np.int64, ["tokens"]),
    "groups": (np.int64, ["groups", 3]),
}


def write_regard_graphs(network: RegardNetwork, directory: Path, *, int8: bool) -> None:
    weights = _get_weight_arrays(network)
    width, class_count = network.encoder.config.width, network.classifier.out_features
    encoder = _EncoderGraph(weights, network.encoder.config, int8)
    encoder.add_node("Softmax", encoder.add_linear("states", "tagger"), name="tags")
    encoder.save(
        directory / ENCODER_FILE,
        _PACKED_INPUTS,
        {"states": (np.float32, ["tokens", width]), "tags": (np.float32, ["tokens", 3])},
    )
    states: dict[str, Any] = {"states": (np.float32, ["windows", "tokens", width])}
    outputs: dict[str, Any] = {"logits": (np.float32, ["targets", class_count])}
    if network.opinions is not None:
        outputs["views"] = np.float32, ["targets", VIEW_COUNT * width]
        outputs["distance"] = np.int64, ["targets", "tokens"]
        _write_opinion_graphs(weights, directory)
    _HeadGraph(weights, network.config.reach).save(
        directory / HEAD_FILE,
        states | {name: (np.int64, ["targets"]) for name in ("owner", "start", "end")},
        outputs,
    )


def write_encoder_graph(encoder: Encoder, path: Path) -> None:
    """Write an int8 graph of `encoder` without any heads."""
    weights = {f"encoder.{name}": array for name, array in _get_weight_arrays(encoder).items()}
    states: Ports = {"states": (np.float32, ["tokens", encoder.config.width])}
    _EncoderGraph(weights, encoder.config, int8=True).save(path, _PACKED_INPUTS, states)


def _get_weight_arrays(module: nn.Module) -> Weights:
    return {name: tensor.detach().cpu().numpy() for name, tensor in module.state_dict().items()}


def read_regard_weights(directory: Path, *, opinions: bool) -> dict[str, Tensor]:
    """Return the `state_dict` that the graphs were written from, with int8 weights dequantized."""
    files = ENCODER_FILE, HEAD_FILE, *((PHRASES_FILE, LINKS_FILE) if opinions else ())
    initializers = {
        name: array for file in files for name, array in read_initializers(directory / file).items()
    }
    state = {}
    for name, array in initializers.items():
        if not name.startswith("constant_") and not name.endswith(".scale"):
            floats = array * initializers.get(f"{name}.scale", np.float32(1))
            floats = floats.T if name.endswith(".T") else floats
            state[name.removesuffix(".T")] = torch.from_numpy(floats.astype(np.float32, order="C"))
    return state


class _EncoderGraph(NetworkGraphBuilder):
    """The encoder, whose states are [tokens, width] throughout.

    With a batch axis, ONNX Runtime would fuse each Add and LayerNormalization into an operator that
    is five times slower.
    """

    def __init__(self, weights: Weights, config: EncoderConfig, int8: bool) -> None:
        super().__init__(weights)
        self.config, self.int8 = config, int8
        add_node, add_constant = self.add_node, self.add_constant
        self._group_count = add_node("Gather", add_node("Shape", "groups"), add_constant(0))
        if int8:
            self._zero_points = add_node(
                "Expand", add_constant(_ZERO_POINT), add_node("Shape", "ids")
            )
        positions = add_node("Gather", self.add_weight("encoder.positions.weight"), "places")
        segment = add_node("Gather", self.add_weight("encoder.segments.weight"), add_constant(0))
        x = self._add_layer_norm(
            add_node("Add", self._add_word_embeddings(), positions), segment, "encoder.norm"
        )
        for index in range(config.layers):
            x = self._add_layer(x, f"encoder.layers.{index}")
        add_node("Identity", x, name="states")

    def _add_word_embeddings(self) -> str:
        name = "encoder.words.weight"
        if not self.int8:
            return self.add_node("Gather", self.add_weight(name), "ids")
        table, scale = _quantize_rows(self.weights[name], _EMBEDDING_LEVELS)
        rows = self.add_node(
            "Cast", self.add_node("Gather", self.add_constant(table, name), "ids"), to=1
        )
        return self.add_node(
            "Mul", rows, self.add_node("Gather", self.add_constant(scale, f"{name}.scale"), "ids")
        )

    def _add_layer(self, x: str, layer: str) -> str:
        attended = self._add_attention(
            self._add_dense(x, f"{layer}.qkv"), self.add_weight(f"{layer}.qkv.bias")
        )
        x = self._add_residual_block(x, attended, f"{layer}.mix")
        # The tanh approximation of GELU is twice as fast, and its error is far below int8's.
        gelu = "ort.FastGelu" if self.int8 else "ort.BiasGelu"
        inner = self.add_node(
            gelu, self._add_dense(x, f"{layer}.up"), self.add_weight(f"{layer}.up.bias")
        )
        return self._add_residual_block(x, inner, f"{layer}.down")

    def _add_attention(self, qkv: str, bias: str) -> str:
        add_node, add_constant, width = self.add_node, self.add_constant, self.config.width

        def add_group_attention(iteration: str) -> str:
            group = add_node("Gather", "groups", iteration)
            first, last, length = (add_node("Gather", group, add_constant([index])) for index in range(3))
            rows = add_node("Slice", qkv, first, last)
            shape = add_node("Concat", add_constant([-1]), length, add_constant([width]), axis=0)
            parts = (
                add_node("Slice", rows, *map(add_constant, ([index * width], [(index + 1) * width], [1])))
                for index in range(3)
            )
            q, k, v = (add_node("Reshape", part, shape) for part in parts)
            attended = add_node(
                "ort.MultiHeadAttention", q, k, v, bias, num_heads=self.config.heads
            )
            return add_node("Reshape", attended, add_constant([-1, width]))

        return self.add_concat_loop(self._group_count, add_group_attention)

    def _add_residual_block(self, residual: str, x: str, layer: str) -> str:
        """Add LayerNorm(residual + Linear(x))."""
        x = self.add_node("Add", self._add_dense(x, layer), self.add_weight(f"{layer}.bias"))
        return self._add_layer_norm(x, residual, f"{layer}_norm")

    def _add_layer_norm(self, x: str, y: str, layer: str) -> str:
        inputs = (
            self.add_node("Add", x, y),
            self.add_weight(f"{layer}.weight"),
            self.add_weight(f"{layer}.bias"),
        )
        return self.add_node("LayerNormalization", *inputs, epsilon=self.config.epsilon)

    def _add_dense(self, x: str, layer: str) -> str:
        """Add the matrix product of `layer`, without its bias."""
        if not self.int8:
            return self.add_matmul(x, layer)
        add_node, add_constant, name = self.add_node, self.add_constant, f"{layer}.weight.T"
        matrix, scale = _quantize_rows(self.weights[f"{layer}.weight"], _WEIGHT_LEVELS)
        max_magnitude = add_node(
            "Max",
            add_node("ReduceMax", add_node("Abs", x), add_constant([1]), keepdims=0),
            add_constant(1e-12),
        )
        token_scales = add_node("Div", max_magnitude, add_constant(float(_ACTIVATION_LEVELS)))
        quantized = add_node("QuantizeLinear", x, token_scales, self._zero_points, axis=0)
        weight_inputs = (
            add_constant(matrix.T, name),
            add_constant(1.0),
            add_constant(scale[:, 0], f"{name}.scale"),
        )
        product = add_node(
            "ort.MatMulIntegerToFloat", quantized, *weight_inputs, add_constant(_ZERO_POINT)
        )
        return add_node("Mul", product, self.add_unsqueeze(token_scales, 1))


class _HeadGraph(NetworkGraphBuilder):
    def __init__(self, weights: Weights, reach: int) -> None:
        super().__init__(weights)
        add_node, add_constant = self.add_node, self.add_constant
        zero, token_count = (
            add_constant(0),
            add_node("Gather", add_node("Shape", "states"), add_constant(1)),
        )
        positions = add_node("Range", zero, token_count, add_constant(1))
        last = add_node("Sub", "end", add_constant(1))
        before = add_node("Min", add_node("Sub", positions, self.add_unsqueeze("start", 1)), zero)
        after = add_node("Max", add_node("Sub", positions, self.add_unsqueeze(last, 1)), zero)
        distance = add_node("Add", before, after, name="distance")
        row = add_node(
            "Add",
            add_node("Clip", distance, add_constant(-reach), add_constant(reach)),
            add_constant(reach),
        )
        distance_vectors = add_node("Gather", self.add_weight("distances.weight"), row)
        h = add_node("Add", add_node("Gather", "states", "owner"), distance_vectors)
        distance = self.add_unsqueeze(distance, 1)

        scores = self.add_matmul(add_node("Tanh", self.add_linear(h, "target_key")), "target_score")
        target = self._add_attention_pooling(scores, add_node("Equal", distance, zero), h)

        keys = add_node(
            "Add", self.add_linear(h, "context_key"), self.add_matmul(target, "context_query")
        )
        keys = add_node("Reshape", add_node("Tanh", keys), add_constant([0, 0, VIEW_COUNT - 1, -1]))
        weighted = add_node("Mul", keys, self.add_weight("context_score"))
        scores = add_node("ReduceSum", weighted, add_constant([3]), keepdims=0)
        context_masks = [
            add_node(comparison, distance, operand)
            for comparison, operand in (("Equal", distance), ("Less", zero))
        ]
        context_masks.append(add_node("Greater", distance, zero))
        contexts = self._add_attention_pooling(
            scores, add_node("Concat", *context_masks, axis=1), h
        )

        views = add_node("Flatten", add_node("Concat", target, contexts, axis=1), name="views")
        self.add_linear(views, "classifier", "logits")

    def _add_attention_pooling(self, scores: str, mask: str, h: str) -> str:
        scores = self.add_node("Transpose", scores, perm=[0, 2, 1])
        attention = self.add_node(
            "Softmax", self.add_node("Where", mask, scores, self.add_constant(MASKED_SCORE))
        )
        return self.add_node("MatMul", attention, h)


def _quantize_rows(
    matrix: NDArray[np.float32], levels: int
) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    """Quantize `matrix` to [-levels, levels] and return the values and one scale per row."""
    scale = np.maximum(np.abs(matrix).max(axis=1, keepdims=True), 1e-12) / np.float32(levels)
    return np.rint(matrix / scale).astype(np.int8), scale


def _write_opinion_graphs(weights: Weights, directory: Path) -> None:
    """Write `OpinionHeads` as two graphs: one that runs per window, and one that runs per span."""
    states: Ports = {"states": (np.float32, ["windows", "tokens", "width"])}
    _PhrasesGraph(weights).save(
        directory / PHRASES_FILE,
        states,
        {
            "inside": (np.float32, ["windows", "tokens"]),
            "bounds": (np.float32, ["windows", 2, "tokens", "tokens"]),
            "text": (np.float32, ["windows", "scores"]),
        },
    )
    _LinksGraph(weights).save(
        directory / LINKS_FILE,
        {
            **states,
            "owner": (np.int64, ["spans"]),
            "views": (np.float32, ["spans", "features"]),
            "distance": (np.int64, ["spans", "tokens"]),
        },
        {"links": (np.float32, ["spans", "tokens"]), "topics": (np.float32, ["spans", "topic"])},
    )


class _PhrasesGraph(NetworkGraphBuilder):
    def __init__(self, weights: Weights) -> None:
        super().__init__(weights)
        add_node, add_constant = self.add_node, self.add_constant
        hidden = add_node("Relu", self.add_linear("states", "opinions.phrase_hidden"))
        inside = add_node("Sigmoid", self.add_linear(hidden, "opinions.phrase_score"))
        add_node("Squeeze", inside, add_constant([2]), name="inside")

        query, key = (
            add_node(
                "Reshape",
                self.add_linear("states", f"opinions.{layer}"),
                add_constant([0, 0, 2, POINTER_WIDTH]),
            )
            for layer in ("bound_query", "bound_key")
        )
        query, key = (
            add_node("Transpose", query, perm=[0, 2, 1, 3]),
            add_node("Transpose", key, perm=[0, 2, 3, 1]),
        )
        scores = add_node("Mul", add_node("MatMul", query, key), add_constant(POINTER_WIDTH**-0.5))
        token_count = add_node("Gather", add_node("Shape", "states"), add_constant(1))
        positions = add_node("Range", add_constant(0), token_count, add_constant(1))
        distance_bias = _add_distance_embedding(
            self, add_node("Sub", positions, self.add_unsqueeze(positions, 1)), "bound_distances"
        )
        add_node("Add", scores, add_node("Transpose", distance_bias, perm=[2, 0, 1]), name="bounds")

        first = add_node("Gather", "states", add_constant(0), axis=1)
        mean = add_node("ReduceMean", "states", add_constant([1]), keepdims=0)
        hidden = add_node(
            "Tanh", self.add_linear(add_node("Concat", first, mean, axis=1), "opinions.text_hidden")
        )
        self.add_linear(hidden, "opinions.text_score", "text")


class _LinksGraph(NetworkGraphBuilder):
    def __init__(self, weights: Weights) -> None:
        super().__init__(weights)
        add_node = self.add_node
        keys = add_node("Gather", self.add_linear("states", "opinions.link_key"), "owner")
        keys = add_node(
            "Add", keys, self.add_unsqueeze(self.add_linear("views", "opinions.link_query"), 1)
        )
        keys = add_node(
            "Tanh",
            add_node("Add", keys, _add_distance_embedding(self, "distance", "link_distances")),
        )
        gate = self.add_unsqueeze(self.add_linear("views", "opinions.link_gate"), 2)
        add_node("Squeeze", add_node("MatMul", keys, gate), self.add_constant([2]), name="links")
        add_node("LpNormalization", self.add_linear("views", "opinions.topic"), name="topics")


def _add_distance_embedding(graph: NetworkGraphBuilder, distance: str, table: str) -> str:
    clipped = graph.add_node(
        "Clip", distance, graph.add_constant(-MAX_DISTANCE), graph.add_constant(MAX_DISTANCE)
    )
    row = graph.add_node("Add", clipped, graph.add_constant(MAX_DISTANCE))
    return graph.add_node("Gather", graph.add_weight(f"opinions.{table}.weight"), row)
