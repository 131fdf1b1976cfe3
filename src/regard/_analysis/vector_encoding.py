"""A compact text form of a vector's direction, for JSON files such as the journal."""

import base64

import numpy as np
from numpy.typing import NDArray


def encode_vector(vector: NDArray[np.float32]) -> str:
    """Quantize the non-zero `vector` to 8 bits a component, and return those as Base64."""
    quantized = np.round(vector * (127 / np.abs(vector).max())).astype(np.int8)
    return base64.b64encode(quantized.tobytes()).decode()


def decode_vector(encoded: str) -> NDArray[np.float32]:
    """Return the unit vector in the direction that `encode_vector` stored."""
    vector = np.frombuffer(base64.b64decode(encoded), np.int8).astype(np.float32)
    return vector / np.linalg.norm(vector)
