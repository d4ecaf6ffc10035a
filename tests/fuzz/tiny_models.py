"""The smallest detectors that use each kind of part. They know nothing, but load and run in milliseconds."""

from contextlib import contextmanager
from dataclasses import replace
from unittest.mock import patch

import numpy as np

from foveate.core.attention.saliency import Saliency
from foveate.core.catalogue import crop_memory
from foveate.core.catalogue.gallery import Gallery
from foveate.core.classifiers.kernel import KernelClassifier
from foveate.core.common import DetrSensor, QueryAttention, QueryClassifier, QueryMemory
from foveate.core.deep import dinov2, fcos, patch_attention
from foveate.core.deep.grid_pyramid import GridPyramid
from foveate.core.deep.patch_attention import PatchAttention
from foveate.core.deep.patch_memory import PatchMemory, TokenMemory
from foveate.core.deep.proposals import Proposer
from foveate.core.detector import Detector
from foveate.core.evaluation import Confusion, Evaluation, Mistake, Scores
from foveate.core.fast import centernet, refinement, whitened
from foveate.core.fast.foreground_memory import ForegroundMemory
from foveate.core.fast.global_memory import GlobalMemory
from foveate.core.fast.learned_attention import LearnedAttention
from foveate.core.fast.pyramid import Pyramid
from foveate.core.fast.whitened import Plan
from foveate.core.htm.architecture import LevelPlan, learn_node
from foveate.core.htm.network import Level, Network, sense
from foveate.core.htm.parallel import ParallelNetworks
from foveate.core.model import Model, Unboxed
from foveate.core.nn.conv_net import ConvNet
from foveate.core.postprocess.calibration import Calibration
from foveate.core.postprocess.nms import Nms
from foveate.core.postprocess.novelty import STATISTICS, Novelty
from foveate.core.pretrained import detr
from foveate.core.pretrained import dinov2 as network
from foveate.core.recipes.paper import PaperRecipe
from foveate.core.second_look import SecondLook
from foveate.core.sensors.colour import ColourPatches, Rsccm
from foveate.core.sensors.edges import Canny
from foveate.core.sensors.texture import Glc, Gld, GreyPatches
from tests import pictures
from tests.hub import one_person

LABELS = ("disc", "star")
EVALUATION = Evaluation(
    1, 1, 1, 0, 0.5, 1, 1, False, "A note.", {"disc": Scores(1, 1, 1, 1, 1)}, (Confusion("disc", None, 1),),
    (Mistake("missed", "id", "a.png", "disc", None, 0, (0, 0, 1, 1)),),
)  # fmt: skip


def every_kind():
    rng = np.random.default_rng(0)
    windows = np.array([pictures.scene(rng, [label], (128, 128), side=96).rgb for label in LABELS])
    fast = list(_fast(windows, rng))
    deep = list(_deep(fast[0], rng))
    detectors = [*fast, *_paper(windows, rng), *deep, _common(), _catalogue(deep[1].attention)]
    unboxed, novelty = (
        Unboxed("id", "a.png", "disc", (0, 0, 1, 1), True),
        Novelty(np.zeros((1, STATISTICS), np.float32), 1),
    )
    return [
        Model(each, "preset", "A reason.", EVALUATION, "", ("id",), novelty, (unboxed,)) for each in detectors
    ]


@contextmanager
def blank_networks():
    """Stand-ins for the published networks, which are no part of a model file and would be downloaded."""

    def tokens(image):
        cells = np.floor_divide(image.shape[:2], dinov2.CELL)
        return np.ones(network.WIDTH, np.float32), np.ones((*cells, dinov2.DEPTH), np.float32)

    with (
        patch.object(network, "network", lambda _: tokens),
        patch.object(detr, "network", lambda *_: one_person),
    ):
        yield


def _common():
    sensor = DetrSensor(128, None)
    return Detector(detr.CLASSES, QueryAttention(sensor), QueryMemory(sensor), QueryClassifier(), 0.5)


def _catalogue(attention):
    mean = np.zeros((crop_memory.PATCHES, crop_memory.DEPTH), np.float16)
    memory = crop_memory.CropMemory(
        mean, mean + 1, np.eye(crop_memory.DEPTH, crop_memory.COMPONENTS, dtype=np.float16)
    )
    beliefs = [np.full(memory.dimensions, value, np.float32) for value in (0.1, -0.1)]
    gallery = Gallery.of(beliefs, [0, 1], beliefs[:1])
    attention.net.layers[-1].bias[:: fcos.CHANNELS] = 3  # so that its windows are worth naming
    return Detector(LABELS, replace(attention, proposer=None), memory, gallery, 0.5, Calibration(), Nms())


def _fast(windows, rng):
    networks = whitened.learn([Plan("edge", 4, 3, 2), Plan("colour", 4, 2, 2)], windows, rng)
    depth = whitened.depth(networks)
    glance = ConvNet.new(depth, 2, [1], centernet.CHANNELS, rng, coarser=[(2, [])])
    glance.layers[-1].bias[: len(centernet.PRIOR)] = centernet.PRIOR
    glance.layers[-1].bias[centernet.CENTRE] = 1  # so that there are windows to name
    attention = LearnedAttention(networks, glance, Pyramid(0.75, 1))
    for memory in (
        ForegroundMemory(networks, ConvNet.new(depth, 2, [1], refinement.CHANNELS, rng)),
        GlobalMemory(networks),
    ):
        yield _with_kernel(attention, memory, rng)


def _paper(windows, rng):
    def level(plan, inputs):
        return Level(plan.grid, (learn_node(rng.random((4, 4, inputs), np.float32), plan, rng),))

    def first(sensor, inference):
        inputs = sense(sensor, sensor.planes(windows[0])[None], 8).shape[-1]
        return level(LevelPlan(8, 3, 2, inference=inference), inputs)

    flat = [Network(each, (first(each, "sum"),)) for each in (Gld(), Glc(), Rsccm(), ColourPatches())]
    tall = [
        Network(each, (first(each, "max"), level(LevelPlan(4, 2, 2), 2 * 2 * 2)))
        for each in (Canny(), GreyPatches())
    ]
    for memory in (ParallelNetworks(tuple(flat)), ParallelNetworks(tuple(tall))):
        classifier = PaperRecipe().learn_classifier(memory, windows, np.arange(2), len(LABELS))
        yield Detector(LABELS, Saliency(), memory, classifier, threshold=0)


def _deep(fast, rng):
    projection = np.eye(dinov2.DEPTH, dinov2.DIMENSIONS, dtype=np.float16)
    sensor = dinov2.Dinov2Sensor(np.zeros(dinov2.DEPTH, np.float32), projection)
    attention = PatchAttention(
        sensor, ConvNet.new(patch_attention.INPUTS, 2, [], fcos.CHANNELS, rng), GridPyramid(9)
    )
    yield _with_kernel(attention, TokenMemory(), rng)
    head = ConvNet.new(2 * patch_attention.INPUTS, 2, [], fcos.SLOTS * fcos.CHANNELS, rng)
    attention = replace(attention, net=head, generic=sensor, proposer=Proposer(labels=(True, False)))
    detector = _with_kernel(attention, PatchMemory(sensor, projection[:2]), rng)
    yield replace(detector, second_look=SecondLook(fast.memory, fast.classifier, (False, True)))


def _with_kernel(attention, memory, rng):
    def drawn(kind, *shape):
        return rng.standard_normal(shape).astype(kind)

    classifier = KernelClassifier(
        drawn(np.float32, memory.dimensions),
        drawn(np.float16, memory.dimensions, 2),
        drawn(np.float16, 3, 2),
        drawn(np.float32, 3, len(LABELS) + 1),
    )
    return Detector(LABELS, attention, memory, classifier, 0.5, Calibration(), Nms())
