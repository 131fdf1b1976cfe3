"""A BERT or RoBERTa encoder that skips padding, and loading of its pretrained weights.

Tokens are packed into one [N, width] matrix and are padded only inside attention. On a CPU this
trains about twice as fast as a padded encoder. Because the encoder does not depend on
`transformers`, a saved model can be fine-tuned without a download.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import tokenizers
import torch
from torch import Tensor, nn
from torch.nn import functional

from regard._core.errors import InputError, Option, require_extra
from regard._core.types import stored_as
from regard._text.normalization import NORMALIZATION_V2
from regard._text.tokenization import Tokenizer, add_normalizers


class Dropout(nn.Dropout):
    """Dropout that draws one 64-bit random number per four values, its main cost on a CPU."""

    def forward(self, x: Tensor) -> Tensor:
        if not self.training or not self.p or x.device.type != "cpu" or x.numel() % 4:
            return functional.dropout(x, self.p, self.training)
        bits = torch.empty(x.numel() // 4, dtype=torch.int64).random_(-(2**63), None)
        keep = bits.view(torch.int16).view(x.shape) >= round(self.p * 2**16) - 2**15
        return x * (keep / (1 - self.p))


@stored_as(
    "EncoderConfig", "vocabulary width layers heads inner positions segments epsilon dropout"
)
@dataclass(frozen=True)
class EncoderConfig:
    """The dimensions of an encoder. `inner` is the feed-forward size."""

    vocabulary: int
    width: int
    layers: int
    heads: int
    inner: int
    positions: int = 512
    segments: int = 2
    epsilon: float = 1e-12
    dropout: float = 0.1


class Encoder(nn.Module):
    def __init__(self, config: EncoderConfig) -> None:
        super().__init__()
        self.config = config
        self.words = nn.Embedding(config.vocabulary, config.width)
        self.positions = nn.Embedding(config.positions, config.width)
        self.segments = nn.Embedding(config.segments, config.width)
        self.norm = nn.LayerNorm(config.width, config.epsilon)
        self.dropout = Dropout(config.dropout)
        self.layers = nn.ModuleList(_TransformerLayer(config) for _ in range(config.layers))
        self.pooler: nn.Linear | None = nn.Linear(config.width, config.width)
        """BERT's pooler over [CLS], without the tanh. A network may set it to None."""

    def forward(self, ids: Tensor, lengths: Tensor, segments: Tensor | None = None) -> Tensor:
        """Return states [S, T, width] for `ids` [S, T]. States at padding positions are zero."""
        positions = torch.arange(ids.shape[1], device=ids.device)
        mask = positions < lengths[:, None]  # [S, T]
        token_indices = mask.flatten().nonzero()[:, 0]  # [N], into the padded layout
        packed_indices = (mask.flatten().long().cumsum(0) - 1).view(
            ids.shape
        )  # [S, T]: the inverse
        segment_ids = torch.zeros_like(ids) if segments is None else segments
        x = (
            self.words(ids.flatten().index_select(0, token_indices))
            + self.positions(positions.expand_as(ids).flatten().index_select(0, token_indices))
            + self.segments(segment_ids.flatten().index_select(0, token_indices))
        )
        x = self.dropout(self.norm(x))
        for layer in self.layers:
            x = layer(x, mask, token_indices, packed_indices)
        return functional.embedding(packed_indices, x) * mask[..., None]


class _TransformerLayer(nn.Module):
    def __init__(self, config: EncoderConfig) -> None:
        super().__init__()
        self.config = config
        self.qkv = nn.Linear(config.width, 3 * config.width)
        self.mix = nn.Linear(config.width, config.width)
        self.mix_norm = nn.LayerNorm(config.width, config.epsilon)
        self.up = nn.Linear(config.width, config.inner)
        self.down = nn.Linear(config.inner, config.width)
        self.down_norm = nn.LayerNorm(config.width, config.epsilon)
        self.dropout = Dropout(config.dropout)

    def forward(
        self, x: Tensor, mask: Tensor, token_indices: Tensor, packed_indices: Tensor
    ) -> Tensor:
        config = self.config
        qkv = self.qkv(x).index_select(0, packed_indices.flatten())
        qkv = qkv.view(mask.shape[0], mask.shape[1], 3, config.heads, config.width // config.heads)
        q, k, v = qkv.permute(2, 0, 3, 1, 4).unbind(0)  # each [S, heads, T, width / heads]
        attended = _apply_attention(q, k, v, mask[:, None, None])
        attended = attended.transpose(1, 2).reshape(-1, config.width).index_select(0, token_indices)
        x = self.mix_norm(x + self.dropout(self.mix(attended)))
        inner = functional.gelu(self.up(x))
        output: Tensor = self.down_norm(x + self.dropout(self.down(inner)))
        return output


def _apply_attention(q: Tensor, k: Tensor, v: Tensor, mask: Tensor) -> Tensor:
    """Compute scaled dot-product attention. `mask` must select at least one key per row."""
    if not torch.compiler.is_exporting():
        return functional.scaled_dot_product_attention(q, k, v, mask)
    # The exporter's own translation adds copies of k and a check for NaN.
    scores = q @ k.transpose(2, 3) * q.shape[-1] ** -0.5
    attended: Tensor = scores.masked_fill(~mask, -1e30).softmax(-1) @ v
    return attended


_SUPPORTED_MODEL_TYPES = ("bert", "roberta", "xlm-roberta", "camembert")

_LAYER_NAMES = {
    "mix": "attention.output.dense",
    "mix_norm": "attention.output.LayerNorm",
    "up": "intermediate.dense",
    "down": "output.dense",
    "down_norm": "output.LayerNorm",
}


def load_encoder(name: str) -> tuple[Encoder, Tokenizer]:
    """Load a pretrained encoder and its tokenizer.

    Args:
        name: A model name on the Hugging Face hub, or a local directory.

    Raises:
        InputError: The model cannot be loaded, or its architecture is not BERT's or RoBERTa's.
    """
    require_extra("train", "A pretrained encoder", "transformers")
    import transformers

    try:
        with _suppress_loading_output(transformers):
            source_config = transformers.AutoConfig.from_pretrained(name)
            _validate_model_type(name, source_config)
            model = transformers.AutoModel.from_pretrained(name, dtype=torch.float32)
            tokenizer_json = transformers.AutoTokenizer.from_pretrained(
                name
            ).backend_tokenizer.to_str()
    except InputError:
        raise
    except (OSError, ValueError) as error:
        raise InputError(
            t"Cannot load the encoder {name!r}: {str(error).splitlines()[0]} "
            t"Check the name and the network, or give {Option('encoder')} a directory that holds "
            t"the model."
        ) from error
    # RoBERTa's position ids start at pad_token_id + 1.
    position_offset = 0 if source_config.model_type == "bert" else source_config.pad_token_id + 1
    encoder = Encoder(
        EncoderConfig(
            vocabulary=source_config.vocab_size,
            width=source_config.hidden_size,
            layers=source_config.num_hidden_layers,
            heads=source_config.num_attention_heads,
            inner=source_config.intermediate_size,
            positions=source_config.max_position_embeddings - position_offset,
            segments=source_config.type_vocab_size,
            epsilon=source_config.layer_norm_eps,
        )
    )
    encoder.load_state_dict(
        _convert_state_dict(model.state_dict(), source_config.num_hidden_layers, position_offset)
    )
    backend = tokenizers.Tokenizer.from_str(tokenizer_json)
    add_normalizers(backend)
    return encoder, Tokenizer(backend, NORMALIZATION_V2)


def _validate_model_type(name: str, source_config: Any) -> None:
    has_absolute_positions = (
        getattr(source_config, "position_embedding_type", "absolute") == "absolute"
    )
    if (
        source_config.model_type not in _SUPPORTED_MODEL_TYPES
        or source_config.hidden_act != "gelu"
        or not has_absolute_positions
    ):
        raise InputError(
            f"The encoder {name!r} (type {source_config.model_type!r}) is not laid out like "
            "BERT or RoBERTa. Choose one that is, such as intfloat/e5-small-v2 or "
            "FacebookAI/roberta-base."
        )


def _convert_state_dict(
    source: dict[str, Tensor], layer_count: int, position_offset: int
) -> dict[str, Tensor]:
    """Convert the `transformers` state dict `source` to the state dict of `Encoder`."""
    state = {
        "words.weight": source["embeddings.word_embeddings.weight"],
        "positions.weight": source["embeddings.position_embeddings.weight"][position_offset:],
        "segments.weight": source["embeddings.token_type_embeddings.weight"],
    }
    for kind in ("weight", "bias"):
        state[f"norm.{kind}"] = source[f"embeddings.LayerNorm.{kind}"]
        state[f"pooler.{kind}"] = source[f"pooler.dense.{kind}"]
        for index in range(layer_count):
            source_prefix, prefix = f"encoder.layer.{index}", f"layers.{index}"
            qkv_keys = [
                f"{source_prefix}.attention.self.{projection}.{kind}"
                for projection in ("query", "key", "value")
            ]
            state[f"{prefix}.qkv.{kind}"] = torch.cat([source[key] for key in qkv_keys])
            for name, source_name in _LAYER_NAMES.items():
                state[f"{prefix}.{name}.{kind}"] = source[f"{source_prefix}.{source_name}.{kind}"]
    return state


@contextmanager
def _suppress_loading_output(transformers: Any) -> Iterator[None]:
    """Suppress the warning about unused pretraining weights, and non-terminal progress bars."""
    verbosity = transformers.logging.get_verbosity()
    had_progress_bars = transformers.logging.is_progress_bar_enabled()
    transformers.logging.set_verbosity_error()
    if not sys.stderr.isatty():
        transformers.logging.disable_progress_bar()
    try:
        yield
    finally:
        transformers.logging.set_verbosity(verbosity)
        if had_progress_bars:
            transformers.logging.enable_progress_bar()
