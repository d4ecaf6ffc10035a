"""Trains the class-agnostic localizer of `fast`: its proposal head and its refinement head."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import cycle, islice

import numpy as np
from numpy.random import Generator

from foveate.core import boxes
from foveate.core.arrays import Floats, Pixels
from foveate.core.fast import centernet, learned_attention, refinement, whitened
from foveate.core.fast.foreground_memory import ForegroundMemory
from foveate.core.fast.learned_attention import LearnedAttention
from foveate.core.fast.pyramid import TYPICAL_SIZE, Pyramid
from foveate.core.fast.whitened import Networks, Plan
from foveate.core.nn.conv_net import ConvNet
from foveate.core.nn.optimiser import Loss, standardising, train, unstandardising
from foveate.core.progress import Progress, span
from foveate.core.recipes.fast import batches
from foveate.core.recipes.fast.scenes import SCENE_SIDE, Scene
from foveate.core.sampling import any_of
from foveate.core.synthesis import copy_paste
from foveate.core.synthesis.sprites import Sprite

# The stages of each U-Net, from fine to coarse. A request's time is mostly theirs.
PROPOSAL_STAGES = (24, (1, 1)), (48, (1, 1)), (80, (1, 1))
REFINEMENT_STAGES = (16, (1, 1)), (32, (1, 1)), (64, (1, 1))

STAGES = "training the proposal head", "training the refinement head"
CODEBOOK_SCENES = 32
WHITENING_BATCHES = 12
TRIALS_PER_LABEL, MIN_BOXED = 12, 0.7

Kind = Sequence[Sprite]
Targets = centernet.Targets | refinement.Targets
BatchSampler = Callable[[Generator], tuple[Pixels, Targets]]


@dataclass(frozen=True, eq=False)
class Localizer:
    """All of a `fast` detector that knows no labels."""

    networks: Networks
    proposal_head: ConvNet
    refinement_head: ConvNet

    @classmethod
    def untrained(cls, plans: Sequence[Plan], scenes: Sequence[Scene], rng: Generator) -> Localizer:
        """New HTMs, learned from the scenes, under freshly initialised heads."""
        full = [scene.rgb for scene in scenes if len(scene.rgb) == SCENE_SIDE]
        networks = whitened.learn(plans, np.array(full[:CODEBOOK_SCENES]), rng)
        depth = whitened.depth(networks)
        proposing, refining = (
            ConvNet.new(depth, *stages[0], channels, rng, coarser=stages[1:])
            for stages, channels in (
                (PROPOSAL_STAGES, centernet.CHANNELS),
                (REFINEMENT_STAGES, refinement.CHANNELS),
            )
        )
        proposing.layers[-1].bias[: len(centernet.PRIOR)] = centernet.PRIOR
        return cls(networks, proposing, refining)

    def attention(self, pyramid: Pyramid | None = None) -> LearnedAttention:
        return LearnedAttention(self.networks, self.proposal_head, pyramid or Pyramid())

    def memory(self) -> ForegroundMemory:
        return ForegroundMemory(self.networks, self.refinement_head)


@dataclass(frozen=True)
class Schedule:
    """The optimiser's steps for each head, and its learning rate."""

    proposal_steps: int
    refinement_steps: int
    rate: float

    def times(self, fraction: float) -> Schedule:
        proposing, refining = round(fraction * self.proposal_steps), round(fraction * self.refinement_steps)
        return Schedule(proposing, refining, self.rate)


def missed(localizer: Localizer, kinds: Sequence[Kind], mirror: bool, rng: Generator) -> list[Kind]:
    """The classes of cut-outs that it fails to box even on a plain background, such as loose letters."""
    attention, memory, room = localizer.attention(), localizer.memory(), 2 * TYPICAL_SIZE

    def is_boxed(sprite: Sprite, rng: Generator) -> bool:
        background = np.full((room, room, 3), rng.integers(256, size=3), np.uint8)
        scene = copy_paste.compose(background, [(sprite, TYPICAL_SIZE)], mirror, rng)
        windows = memory.extract(scene.rgb, attention.windows_at_one_level(scene.rgb))[0]
        strongest = windows.by_confidence().xyxy[:1]
        return bool(boxes.iou(strongest, scene.xyxy).max(initial=0) > 0.5)

    return [
        kind
        for kind in kinds
        if np.mean([is_boxed(sprite, rng) for sprite in islice(cycle(kind), TRIALS_PER_LABEL)]) < MIN_BOXED
    ]


def learn(
    start: Localizer,
    scenes: Sequence[Scene],
    schedule: Schedule,
    mirror: bool,
    rng: Generator,
    progress: Progress,
) -> Localizer:
    if not any(len(scene.xyxy) for scene in scenes):
        return start

    def varied(rng: Generator) -> Scene:
        scene = any_of(scenes, rng)
        return scene.mirrored() if mirror and rng.random() < 0.5 else scene

    def fitted(net: ConvNet, step: int, sample_batch: BatchSampler, steps: int, half: int) -> ConvNet:
        believe, part = batches.believer(start.networks, step), span(progress, half / 2, (half + 1) / 2)
        return fit(net, believe, sample_batch, steps, schedule.rate, rng, part, STAGES[half])

    def proposal_batch(rng: Generator) -> tuple[Pixels, Targets]:
        return batches.for_proposals(varied(rng))

    def refinement_batch(rng: Generator) -> tuple[Pixels, Targets]:
        scene = varied(rng)
        return batches.for_refinement(scene, attention.windows_at_one_level(scene.rgb).xyxy, rng)

    head = fitted(
        start.proposal_head, learned_attention.NODE_STEP, proposal_batch, schedule.proposal_steps, 0
    )
    half_way = replace(start, proposal_head=head)
    attention = half_way.attention()
    head = fitted(start.refinement_head, refinement.NODE_STEP, refinement_batch, schedule.refinement_steps, 1)
    return replace(half_way, refinement_head=head)


def fit(
    net: ConvNet,
    believe: Callable[[Pixels], Floats],
    sample_batch: BatchSampler,
    steps: int,
    rate: float,
    rng: Generator,
    progress: Progress,
    stage: str,
) -> ConvNet:
    """Train one head on whitened beliefs. The result reads plain ones."""
    mean, whitening = batches.whitening([believe(sample_batch(rng)[0]) for _ in range(WHITENING_BATCHES)])

    def whitened_batch(rng: Generator) -> tuple[Floats, Loss]:
        pixels, targets = sample_batch(rng)
        return (believe(pixels) - mean) @ whitening, targets.loss

    net = train(unstandardising(net, mean, whitening), whitened_batch, steps, rate, rng, progress, stage)
    return standardising(net, mean, whitening)
