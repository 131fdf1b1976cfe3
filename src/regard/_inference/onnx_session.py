"""ONNX Runtime sessions, configured identically for every runtime."""

import os
from collections.abc import Sequence
from pathlib import Path

# ONNX Runtime reads this when it initializes, and then creates no uploader or device identifier.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

from regard._core.console import log
from regard._core.errors import InputError

_PROVIDERS = {
    "cpu": "CPUExecutionProvider",
    "cuda": "CUDAExecutionProvider",
    "directml": "DmlExecutionProvider",
    "coreml": "CoreMLExecutionProvider",
}

type Session = onnxruntime.InferenceSession


def open_session(path: Path, device: str = "cpu") -> Session:
    """Open the graph at `path` in a session that runs on the calling thread.

    Callers parallelize with concurrent calls. That is faster than intra-operator threads, and makes
    the results independent of the thread count.

    Raises:
        InputError: The provider for `device` is not installed or fails to start.
    """
    available_providers = onnxruntime.get_available_providers()
    if _PROVIDERS.get(device) not in available_providers:
        available_devices = ", ".join(
            name for name, provider in _PROVIDERS.items() if provider in available_providers
        )
        raise InputError(
            f"The device {device!r} is not available; this ONNX Runtime offers: "
            f"{available_devices}. For CUDA, install onnxruntime-gpu instead of onnxruntime."
        )
    # The variable has no effect if the caller imported ONNX Runtime first, nor on Windows' ETW.
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.inter_op_num_threads = 1
    options.enable_mem_pattern = False  # It would keep a plan for every input shape.
    options.log_severity_level = 4
    providers = list(dict.fromkeys([_PROVIDERS[device], _PROVIDERS["cpu"]]))
    session = onnxruntime.InferenceSession(str(path), options, providers=providers)
    # ONNX Runtime lists a provider even if its libraries are missing, then drops it silently.
    if _PROVIDERS[device] not in session.get_providers():
        raise InputError(
            f"The device {device!r} did not start, so the model would run on the CPU. Install the "
            "driver and libraries that ONNX Runtime needs (for CUDA, also cuDNN), or use 'cpu'."
        )
    if device == "cuda" and b"MatMulInteger" in path.read_bytes():
        log.warning(
            "This model gains nothing from CUDA, which has no kernel for its int8 products: they "
            "run on the CPU. Use the device 'cpu', with more threads for more speed."
        )
    return session


def check_class_count(session: Session, labels: Sequence[str]) -> None:
    """Raise `ValueError` if a graph's logits do not match the manifest's labels."""
    class_count = session.get_outputs()[0].shape[-1]
    if isinstance(class_count, int) and class_count != len(labels):
        raise ValueError(
            f"the manifest names {len(labels)} labels, but the network has {class_count}"
        )
