"""The runtime of the linear models (the three SVMs and AdaRNN), which uses only NumPy."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from regard._inference.model_store import Manifest
from regard._inference.runtime_interface import Request, Resources, RuntimeOutput
from regard._papers.linear.adarnn import extract_adarnn
from regard._papers.linear.contexts import extract_contexts, load_saved_parser
from regard._papers.linear.features import (
    extract_feature_svm,
    extract_svm_dep,
    extract_target_dep,
    read_classifier,
)

_EXTRACTORS = {
    "adarnn": extract_adarnn,
    "feature-svm": extract_feature_svm,
    "svm-dep": extract_svm_dep,
    "target-dep": extract_target_dep,
}


class LinearRuntime:
    def __init__(self, directory: Path, manifest: Manifest, resources: Resources) -> None:
        self._extract_features = _EXTRACTORS[manifest.architecture]
        self._classifier, self._feature_resources = read_classifier(directory)
        parser_description = manifest.config.get("parser")
        self._parser = (
            load_saved_parser(directory, parser_description) if parser_description else None
        )

    def predict(self, requests: Sequence[Request]) -> list[RuntimeOutput]:
        mentions = [(text, spans or ()) for text, spans, _ in requests]
        logits = (
            self._classifier.compute_logits(
                self._extract_features(context, self._feature_resources)
            )
            for context in extract_contexts(mentions, self._parser)
        )
        return [
            RuntimeOutput(spans, np.stack([*islice(logits, len(spans))])) for _, spans in mentions
        ]


open_runtime = LinearRuntime
