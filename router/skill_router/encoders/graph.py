"""Write a BERT model's weights as a fused int8 ONNX graph, without torch.

The graph reads one text at a time. Activations are quantised over all that a run holds, so a
batch would make a text's vector depend on its neighbours.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

Array = NDArray[Any]
_FUSED = {"BiasGelu", "DynamicQuantizeMatMul", "QAttention"}
_WEIGHT_RANGE = 63  # seven bits: eight can overflow on x86 processors without VNNI


def bert(config: Mapping[str, Any], weights: Mapping[str, Array]) -> bytes:
    """From `ids` to `states`, and to `tokens` and `weights` where there is a token head."""
    graph = _Graph(weights, config["layer_norm_eps"])
    x = graph.embeddings()
    for layer in range(config["num_hidden_layers"]):
        at = f"encoder.layer.{layer}"
        attended = graph.attention(x, f"{at}.attention.self", config["num_attention_heads"])
        x = graph.output(attended, x, f"{at}.attention.output")
        wide = graph.linear(x, f"{at}.intermediate.dense", biased=False)
        wide = graph.op("BiasGelu", wide, weights[f"{at}.intermediate.dense.bias"])
        x = graph.output(wide, x, f"{at}.output")
    outputs = [graph.op("Squeeze", x, np.array([0]))]
    if (head := weights.get("tokens")) is not None:
        outputs += [
            graph.op("LpNormalization", graph.op("MatMul", outputs[0], head[:, :-1])),
            graph.op("Sigmoid", graph.op("MatMul", outputs[0], head[:, -1])),
        ]
    model = helper.make_model(
        helper.make_graph(
            graph.nodes,
            "bert",
            [helper.make_tensor_value_info("ids", TensorProto.INT32, [1, "length"])],
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs],
            graph.constants,
        ),
        opset_imports=[helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)],
        ir_version=9,
    )
    return bytes(model.SerializeToString())


class _Graph:
    def __init__(self, weights: Mapping[str, Array], epsilon: float) -> None:
        self.weights, self.epsilon = weights, epsilon
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def op(self, kind: str, *inputs: str | Array, outputs: int = 1, **attributes: Any) -> str:
        """Add a node and return its first output's name; the others end in `.1`, `.2`."""
        name = f"{kind}{len(self.nodes)}"
        names = [i if isinstance(i, str) else self._constant(i) for i in inputs]
        results = [name, *(f"{name}.{i}" for i in range(1, outputs))]
        domain = "com.microsoft" if kind in _FUSED else ""
        self.nodes.append(helper.make_node(kind, names, results, domain=domain, **attributes))
        return name

    def embeddings(self) -> str:
        words, places, types = (
            self.weights[f"embeddings.{kind}_embeddings.weight"]
            for kind in ("word", "position", "token_type")
        )
        table, scales = _quantised(words, axis=1, limit=127)
        x = self.op("Cast", self.op("Gather", table, "ids"), to=TensorProto.FLOAT)
        x = self.op("Mul", x, self.op("Gather", scales[:, None], "ids"))
        length = self.op("Shape", "ids", start=1)
        place = self.op("Slice", (places + types[0])[None], np.array([0]), length, np.array([1]))
        return self._normalise(x, place, "embeddings")

    def attention(self, x: str, at: str, heads: int) -> str:
        weight, bias = (
            np.concatenate([self.weights[f"{at}.{p}.{kind}"] for p in ("query", "key", "value")])
            for kind in ("weight", "bias")
        )
        packed, scales = _quantised(weight.T)
        x = self.op("DynamicQuantizeLinear", x, outputs=3)
        inputs = x, packed, bias, f"{x}.1", scales, "", f"{x}.2"
        return self.op("QAttention", *inputs, num_heads=heads)

    def linear(self, x: str, at: str, biased: bool = True) -> str:
        bias = ("", self.weights[f"{at}.bias"]) if biased else ()
        weight = _quantised(self.weights[f"{at}.weight"].T)
        return self.op("DynamicQuantizeMatMul", x, *weight, *bias)

    def output(self, x: str, skip: str, at: str) -> str:
        return self._normalise(self.linear(x, f"{at}.dense"), skip, at)

    def _normalise(self, x: str, skip: str, at: str) -> str:
        """Two nodes, since the fused SkipLayerNormalization is not vectorised and costs more."""
        norm = (self.weights[f"{at}.LayerNorm.{kind}"] for kind in ("weight", "bias"))
        return self.op("LayerNormalization", self.op("Add", x, skip), *norm, epsilon=self.epsilon)

    def _constant(self, array: Array) -> str:
        name = f"constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.ascontiguousarray(array), name))
        return name


def _quantised(matrix: Array, axis: int = 0, limit: int = _WEIGHT_RANGE) -> tuple[Array, Array]:
    scales = np.abs(matrix).max(axis, keepdims=True).clip(min=1e-12) / limit
    return np.round(matrix / scales).astype(np.int8), scales.ravel()
