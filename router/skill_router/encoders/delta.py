"""What training adds to a model: low-rank changes to its weights, and a head for its tokens.

A delta holds `<layer>.a` and `<layer>.b`, whose product is added to that layer's weight, and
`tokens`, which maps a token's state to a short vector and, in its last column, an importance.
"""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from skill_router.errors import SkillRouterError

Delta = dict[str, NDArray[np.float32]]
FORMAT = "1"


def write(delta: Delta, path: Path) -> None:
    """Store each matrix as int8, with one scale a matrix."""
    tensors = {}
    for name, matrix in delta.items():
        scale = np.abs(matrix).max(keepdims=True).clip(min=1e-12) / 127
        tensors[name] = np.ascontiguousarray(np.round(matrix / scale), np.int8)
        tensors[f"{name}/scale"] = scale
    save_file(tensors, path, metadata={"format": FORMAT})


def read(path: Path) -> Delta:
    try:
        with safe_open(path, "numpy") as file:
            if (file.metadata() or {}).get("format") != FORMAT:
                raise SafetensorError(f"its format is not {FORMAT}")
            names = [name for name in file.keys() if "/" not in name]  # noqa: SIM118
            return {n: file.get_tensor(n) * file.get_tensor(f"{n}/scale") for n in names}
    except (SafetensorError, OSError) as error:
        raise SkillRouterError(
            f"{path} is not an encoder delta ({error}). Make it again with `skill-router tune`."
        ) from error


def merged(weights: Delta, delta: Delta) -> Delta:
    """A model's weights with the delta added, and its token head."""
    layers = (name.removesuffix(".a") for name in delta if name.endswith(".a"))
    changed = {
        f"{n}.weight": weights[f"{n}.weight"] + delta[f"{n}.a"] @ delta[f"{n}.b"] for n in layers
    }
    return {**weights, **changed, "tokens": delta["tokens"]}
