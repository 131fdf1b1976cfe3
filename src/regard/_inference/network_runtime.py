"""The runtime for the papers' networks, which encode a window once for each target."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from regard._inference.batching import bucket_by_length
from regard._inference.model_store import Manifest
from regard._inference.onnx_session import check_class_count, open_session
from regard._inference.runtime_interface import Request, Resources, RuntimeOutput
from regard._text.tokenization import Tokenizer
from regard._text.windows import Document, Window, make_batch

NETWORK_FILE = "network.onnx"

_BATCH_TOKENS = 1024

_Job = tuple[Window, NDArray[np.float32]]
"""A window with one target, and the output row that receives its logits."""


class NetworkRuntime:
    """Runs a single ONNX graph on batches of windows of equal length."""

    def __init__(self, directory: Path, manifest: Manifest, resources: Resources) -> None:
        self._tokenizer = Tokenizer.load(directory, manifest.normalization_version)
        self._session = open_session(directory / NETWORK_FILE, resources.device)
        check_class_count(self._session, manifest.labels)
        self._class_count, self._resources = len(manifest.labels), resources

    def predict(self, requests: Sequence[Request]) -> list[RuntimeOutput]:
        outputs = []
        jobs: list[_Job] = []
        for text, spans, _ in requests:
            assert spans is not None
            document = Document(text, self._tokenizer)
            logits = np.empty((len(spans), self._class_count), dtype=np.float32)
            outputs.append(RuntimeOutput(spans, logits))
            for span, row in zip(spans, logits, strict=True):
                window_range, token_range = document.get_window_for_span(span)
                jobs.append((document.build_window(window_range, [token_range]), row))
        self._resources.map(
            self._run_batch, bucket_by_length(jobs, lambda job: len(job[0].ids), _BATCH_TOKENS)
        )
        return outputs

    def _run_batch(self, jobs: list[_Job]) -> None:
        (logits,) = self._session.run(["logits"], make_batch([window for window, _ in jobs]))
        for (_, row), values in zip(jobs, logits, strict=True):
            row[:] = values


open_runtime = NetworkRuntime
