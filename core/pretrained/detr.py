"""DETR-R50 (Carion et al. 2020), as a source of boxes around things of any kind."""

import numpy as np

from foveate.core import boxes
from foveate.core.arrays import Floats, Pixels
from foveate.core.boxes import Boxes
from foveate.core.graph import Graph, Value
from foveate.core.pretrained import blocks
from foveate.core.pretrained.blocks import affine
from foveate.core.pretrained.weights import DETR, Tensors

STRIDE = 32
WIDTH = 256
HEADS = 8
DEPTH = 6
RESNET_BLOCKS = (3, 4, 6, 3)
BATCH_NORM_EPSILON = 1e-5
TEMPERATURE = 10_000


class Detr:
    def __init__(self, tensors: Tensors, *, threads: int | None = None) -> None:
        graph = Graph()
        planes = _resnet(graph, blocks.standard_image(graph), tensors)
        planes = graph.op("Conv", planes, *affine(tensors, "model.input_projection"))
        x = _transformer(graph, blocks.as_tokens(graph, planes), graph.input([None, WIDTH]), tensors)
        logits = blocks.linear(graph, x, *affine(tensors, "class_labels_classifier"))
        for layer in range(3):
            x = blocks.linear(graph, x, *affine(tensors, f"bbox_predictor.layers.{layer}"))
            x = graph.op("Relu" if layer < 2 else "Sigmoid", x)
        self._session = graph.compile(x, graph.op("Softmax", logits), threads=threads)

    def __call__(self, image: Pixels) -> tuple[Boxes, Floats]:
        """100 boxes in the image's pixels, and the chance that each holds any of COCO's classes."""
        height, width = image.shape[:2]
        [shares], [classes] = self._session(
            image[None], _positions(-(-height // STRIDE), -(-width // STRIDE))
        )
        size = np.array([width, height], np.float32)
        xyxy = boxes.around(shares[:, :2] * size, shares[:, 2:] * size)
        return boxes.clip(xyxy, width, height), 1 - classes[:, -1]


@blocks.once
def network() -> Detr:
    return Detr(DETR.load())


def _resnet(graph: Graph, x: Value, tensors: Tensors) -> Value:
    def conv(x: Value, name: str, norm: str, stride: int = 1) -> Value:
        """A convolution with its batch normalisation folded in."""
        name, norm = (f"model.backbone.conv_encoder.model.{part}" for part in (name, norm))
        gain = tensors[f"{norm}.weight"] / np.sqrt(tensors[f"{norm}.running_var"] + BATCH_NORM_EPSILON)
        bias = tensors[f"{norm}.bias"] - gain * tensors[f"{norm}.running_mean"]
        weight = tensors[f"{name}.weight"] * gain[:, None, None, None]
        return graph.op("Conv", x, weight, bias, strides=[stride] * 2, pads=[weight.shape[-1] // 2] * 4)

    x = graph.op("Relu", conv(x, "conv1", "bn1", 2))
    x = graph.op("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for stage, count in enumerate(RESNET_BLOCKS, 1):
        for block in range(count):
            name, stride = f"layer{stage}.{block}", 2 if stage > 1 and block == 0 else 1
            y = graph.op("Relu", conv(x, f"{name}.conv1", f"{name}.bn1"))
            y = graph.op("Relu", conv(y, f"{name}.conv2", f"{name}.bn2", stride))
            if block == 0:
                x = conv(x, f"{name}.downsample.0", f"{name}.downsample.1", stride)
            x = graph.op("Relu", graph.op("Add", conv(y, f"{name}.conv3", f"{name}.bn3"), x))
    return x


def _transformer(graph: Graph, cells: Value, positions: Value, tensors: Tensors) -> Value:
    def dense(x: Value, name: str) -> Value:
        return blocks.linear(graph, x, *affine(tensors, name))

    def add_and_norm(x: Value, change: Value, name: str) -> Value:
        return graph.op("LayerNormalization", graph.op("Add", x, change), *affine(tensors, name))

    def attention(x: Value, x_at: Value, source: Value, source_at: Value, name: str) -> Value:
        queries = dense(graph.op("Add", x, x_at), f"{name}.q_proj")
        keys = dense(graph.op("Add", source, source_at), f"{name}.k_proj")
        mixed = blocks.attend(graph, queries, keys, dense(source, f"{name}.v_proj"), HEADS)
        return add_and_norm(x, dense(mixed, f"{name}.out_proj"), f"{name}_layer_norm")

    def feed_forward(x: Value, name: str) -> Value:
        change = dense(graph.op("Relu", dense(x, f"{name}.fc1")), f"{name}.fc2")
        return add_and_norm(x, change, f"{name}.final_layer_norm")

    for name in (f"model.encoder.layers.{depth}" for depth in range(DEPTH)):
        cells = feed_forward(attention(cells, positions, cells, positions, f"{name}.self_attn"), name)
    learned = tensors["model.query_position_embeddings.weight"][None]
    slots, x = graph.op("Identity", learned), graph.op("Identity", np.zeros_like(learned))
    for name in (f"model.decoder.layers.{depth}" for depth in range(DEPTH)):
        x = attention(x, slots, x, slots, f"{name}.self_attn")
        x = feed_forward(attention(x, slots, cells, positions, f"{name}.encoder_attn"), name)
    return graph.op("LayerNormalization", x, *affine(tensors, "model.decoder.layernorm"))


def _positions(rows: int, columns: int) -> Floats:
    """The sine code of each cell's row, then of its column, `(rows × columns, WIDTH)`."""

    def code(count: int) -> Floats:
        turns = np.arange(1, count + 1) / count * 2 * np.pi
        angles = turns[:, None] / TEMPERATURE ** np.linspace(0, 1, WIDTH // 4, endpoint=False)
        return np.stack([np.sin(angles), np.cos(angles)], -1, dtype=np.float32).reshape(count, -1)

    return np.hstack([code(rows).repeat(columns, 0), np.tile(code(columns), (rows, 1))])
