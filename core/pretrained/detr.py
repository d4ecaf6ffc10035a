"""DETR-R50 (Carion et al. 2020): a transformer whose 100 object queries each predict a box and a class."""

import math
from dataclasses import dataclass

import numpy as np

from foveate.core import boxes
from foveate.core.arrays import Floats, Pixels
from foveate.core.boxes import Boxes
from foveate.core.nn.graph import Graph, Value, scalar
from foveate.core.pretrained import blocks, resnet
from foveate.core.pretrained.blocks import affine
from foveate.core.pretrained.resnet import STRIDE, ByteLayers, FloatLayers, Range
from foveate.core.pretrained.weights import DETR, Tensors

BACKBONE = "model.backbone.conv_encoder.model"
WIDTH = 256
HEADS = 8
DEPTH = 6
TEMPERATURE = 10_000
MAX_ASPECT = 4  # a longer image is squeezed

# COCO numbers its 80 classes from 1 to 90, and DETR has an output for each number.
CLASS_IDS = np.setdiff1d(np.arange(1, 91), [12, 26, 29, 30, 45, 66, 68, 69, 71, 83])
CLASSES = (
    "person", "bicycle", "car", "motorcycle", "airplane", "bus", "train", "truck", "boat", "traffic light",
    "fire hydrant", "stop sign", "parking meter", "bench", "bird", "cat", "dog", "horse", "sheep", "cow",
    "elephant", "bear", "zebra", "giraffe", "backpack", "umbrella", "handbag", "tie", "suitcase", "frisbee",
    "skis", "snowboard", "sports ball", "kite", "baseball bat", "baseball glove", "skateboard", "surfboard",
    "tennis racket", "bottle", "wine glass", "cup", "fork", "knife", "spoon", "bowl", "banana", "apple",
    "sandwich", "orange", "broccoli", "carrot", "hot dog", "pizza", "donut", "cake", "chair", "couch",
    "potted plant", "bed", "dining table", "toilet", "tv", "laptop", "mouse", "remote", "keyboard",
    "cell phone", "microwave", "oven", "toaster", "sink", "refrigerator", "book", "clock", "vase", "scissors",
    "teddy bear", "hair drier", "toothbrush",
)  # fmt: skip


@dataclass(frozen=True, eq=False)
class Queries:
    """What each object query predicts. Boxes are in the pixels that the network was given.

    `objectness` is the probability of any class, and `probabilities` has a column for each of `CLASSES`.
    `attention` is the last decoder layer's cross-attention, `(queries, rows, columns)`.
    """

    xyxy: Boxes
    objectness: Floats
    probabilities: Floats
    attention: Floats


class Detr:
    """With the `ranges` of its activations, the backbone computes in 8 bits."""

    def __init__(self, tensors: Tensors, ranges: tuple[Range, ...] | None = None) -> None:
        graph = Graph()
        image = blocks.standard_image(graph)
        if ranges:
            planes = resnet.backbone(ByteLayers(graph, ranges), image, tensors, BACKBONE)
        else:
            planes = resnet.backbone(FloatLayers(graph), image, tensors, BACKBONE)
        cells = blocks.as_tokens(graph, graph.op("Conv", planes, *affine(tensors, "model.input_projection")))
        x, queries, keys = _transformer(graph, cells, graph.input([None, WIDTH]), tensors)
        logits = blocks.linear(graph, x, *affine(tensors, "class_labels_classifier"))
        for layer in range(3):
            x = blocks.linear(graph, x, *affine(tensors, f"bbox_predictor.layers.{layer}"))
            x = graph.op("Relu" if layer < 2 else "Sigmoid", x)
        attention = _attention_weights(graph, queries, keys)
        self._session = graph.compile(x, graph.op("Softmax", logits), attention, threads=None)

    def __call__(self, image: Pixels) -> Queries:
        height, width = image.shape[:2]
        rows, columns = -(-height // STRIDE), -(-width // STRIDE)
        [cxcywh], [classes], [attention] = self._session(image[None], _positions(rows, columns))
        size = np.array([width, height], np.float32)
        xyxy = boxes.clip(boxes.around(cxcywh[:, :2] * size, cxcywh[:, 2:] * size), width, height)
        return Queries(xyxy, 1 - classes[:, -1], classes[:, CLASS_IDS], attention.reshape(-1, rows, columns))


@blocks.once
def network(ranges: tuple[Range, ...] | None = None) -> Detr:
    return Detr(DETR.load(), ranges)


def input_size(width: int, height: int, side: int, multiple: int = 1) -> tuple[int, int]:
    """A size of about the image's shape, with the area of a square of `side`."""
    stretch = math.sqrt(np.clip(width / height, 1 / MAX_ASPECT, MAX_ASPECT))
    return round(side * stretch / multiple) * multiple, round(side / stretch / multiple) * multiple


def _transformer(
    graph: Graph, cells: Value, positions: Value, tensors: Tensors
) -> tuple[Value, Value, Value]:
    """The decoder's output, and the queries and keys of its last cross-attention."""
    compared: list[Value] = []

    def dense(x: Value, name: str) -> Value:
        return blocks.linear(graph, x, *affine(tensors, name))

    def add_and_norm(x: Value, change: Value, name: str) -> Value:
        return graph.op("LayerNormalization", graph.op("Add", x, change), *affine(tensors, name))

    def attention(x: Value, x_at: Value, source: Value, source_at: Value, name: str) -> Value:
        queries = dense(graph.op("Add", x, x_at), f"{name}.q_proj")
        keys = dense(graph.op("Add", source, source_at), f"{name}.k_proj")
        compared[:] = queries, keys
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
    output = graph.op("LayerNormalization", x, *affine(tensors, "model.decoder.layernorm"))
    return output, compared[0], compared[1]


def _attention_weights(graph: Graph, queries: Value, keys: Value) -> Value:
    """The mean over the heads, `(1, queries, keys)`, which the fused attention operator does not give out."""
    by_head = np.array([-1, HEADS, WIDTH // HEADS])
    left = graph.op("Transpose", graph.op("Reshape", queries, by_head), perm=[1, 0, 2])
    right = graph.op("Transpose", graph.op("Reshape", keys, by_head), perm=[1, 2, 0])
    scores = graph.op("Mul", graph.op("MatMul", left, right), scalar((WIDTH // HEADS) ** -0.5))
    return graph.op("ReduceMean", graph.op("Softmax", scores), np.array([0]))


def _positions(rows: int, columns: int) -> Floats:
    """The sine code of each cell's row, then of its column, `(rows × columns, WIDTH)`."""

    def code(count: int) -> Floats:
        turns = np.arange(1, count + 1) / count * 2 * np.pi
        angles = turns[:, None] / TEMPERATURE ** np.linspace(0, 1, WIDTH // 4, endpoint=False)
        return np.stack([np.sin(angles), np.cos(angles)], -1, dtype=np.float32).reshape(count, -1)

    return np.hstack([code(rows).repeat(columns, 0), np.tile(code(columns), (rows, 1))])
