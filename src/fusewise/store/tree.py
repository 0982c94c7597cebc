"""A saved model as a tree: dicts, lists and plain values, with NumPy arrays among its leaves.

A dict whose key "$part" names its type is a part of the model. On disk the arrays are in safetensors, and each leaves
`{"$array": its name}` in the JSON. Any other key that starts with "$", such as a column's name, gets a second "$".
"""

from typing import Any

import numpy as np
import safetensors.numpy

PART, _ARRAY = "$part", "$array"


def part(name: str, /, **fields: Any) -> dict[str, Any]:
    """The tree of one part."""
    return {PART: name, **fields}


def escape(key: str) -> str:
    return f"${key}" if key.startswith("$") else key


def unescape(key: str) -> str:
    return key.removeprefix("$")


def escaped(plain: Any) -> Any:
    """Plain JSON as a tree."""
    if isinstance(plain, dict):
        return {escape(key): escaped(value) for key, value in plain.items()}
    return [escaped(value) for value in plain] if isinstance(plain, list) else plain


def split(tree: Any) -> tuple[Any, bytes]:
    """The tree's JSON, and its arrays as safetensors."""
    arrays: dict[str, np.ndarray] = {}

    def visit(node: Any, path: str) -> Any:
        if isinstance(node, np.ndarray):
            name = path if path not in arrays else f"{path}#{len(arrays)}"
            arrays[name] = np.asarray(node, order="C")
            return {_ARRAY: name}
        if isinstance(node, dict):
            return {key: visit(value, f"{path}/{key}") for key, value in node.items()}
        if isinstance(node, list):
            return [visit(value, f"{path}/{place}") for place, value in enumerate(node)]
        return node

    plain = visit(tree, "")
    return plain, safetensors.numpy.save(arrays)


def join(plain: Any, weights: bytes) -> Any:
    """The tree that `split` took apart."""
    arrays = safetensors.numpy.load(weights)

    def visit(node: Any) -> Any:
        if isinstance(node, dict):
            return arrays[node[_ARRAY]] if _ARRAY in node else {key: visit(value) for key, value in node.items()}
        return [visit(value) for value in node] if isinstance(node, list) else node

    return visit(plain)
