"""`core/nn` in PyTorch, on a GPU if there is one, for the many batches of the pretrained localizer."""

from collections.abc import Callable, Iterable, Sequence
from copy import deepcopy
from dataclasses import astuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from foveate.core.arrays import Floats
from foveate.core.fast import centernet, refinement
from foveate.core.nn import optimiser
from foveate.core.nn.conv_net import CONTEXT_AT, HALF, ConvNet
from foveate.core.recipes.fast.localisation import Targets

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
torch.set_num_threads(1)  # the other cores compose scenes
MOMENTUM, DECAY = 0.93, 0.02
WARM_UP = 0.02  # of the training
TOLERANCE = 0.15  # a GPU's convolutions round to ten bits, which switches a few ReLUs

Batch = Sequence[Floats]
"""The input maps `(n, rows, columns, channels)` of some batches, then each field of their targets."""

Loss = Callable[..., Tensor]


def proposal_loss(outputs: Tensor, right: Tensor, weights: Tensor) -> Tensor:
    """`centernet.Targets.loss` in PyTorch."""
    logits, box = np.s_[..., : centernet.OFFSET.start], np.s_[..., centernet.OFFSET.start :]
    finding = functional.binary_cross_entropy_with_logits(outputs[logits], right[logits], reduction="none")
    boxing = functional.smooth_l1_loss(
        outputs[box], right[box], reduction="none", beta=centernet.SMOOTH_L1_BETA
    )
    return (torch.cat([finding, boxing], -1) * weights).sum()


def refinement_loss(outputs: Tensor, masks: Tensor, places: Tensor) -> Tensor:
    """`refinement.Targets.loss` in PyTorch."""
    entropy, side = functional.binary_cross_entropy_with_logits, refinement.CELLS
    cells = torch.arange(side, device=outputs.device)
    logits = outputs[..., refinement.EDGES]
    across = torch.stack([logits[..., edge].logsumexp(1 + edge % 2) for edge in range(4)], 1).log_softmax(2)
    edges = (1 - ((places * side - 0.5).clamp(0, side - 1)[..., None] - cells).abs()).clamp(min=0)
    shaping = entropy(outputs[..., refinement.MASK], masks, reduction="none").sum((1, 2))
    shaping = shaping - refinement.EDGE_WEIGHT * (edges * across).sum((1, 2))

    near = across.detach().exp() * ((cells - across.argmax(2, keepdim=True)).abs() <= refinement.NEAR)
    low, high = ((near * (cells + 0.5) / side).sum(2) / near.sum(2)).split(2, 1)
    high = high.maximum(low + 0.5 / side)
    sides = (high.minimum(places[:, 2:]) - low.maximum(places[:, :2])).clamp(min=0)
    shared, own, true = (
        each[:, 0] * each[:, 1] for each in (sides, high - low, places[:, 2:] - places[:, :2])
    )
    sound = (shared / (own + true - shared) - refinement.MIN_IOU) / (refinement.MAX_IOU - refinement.MIN_IOU)
    judging = entropy(outputs[..., refinement.IOU].mean((1, 2)), sound.clamp(0, 1), reduction="sum")
    return (shaping * (true > 0)).sum() + refinement.IOU_WEIGHT * judging


class Store:
    """The latest batches of one shape, from which each step draws `batch`."""

    def __init__(self, capacity: int, batch: int) -> None:
        self._fields: list[Tensor] = []
        self._capacity, self._batch, self._added = capacity, batch, 0
        self._held = torch.zeros((), device=DEVICE)

    def add(self, samples: Batch) -> None:
        capacity, count = self._capacity, len(samples[0])
        self._fields = self._fields or [
            torch.empty(capacity, *field.shape[1:], dtype=torch.half, device=DEVICE) for field in samples
        ]
        rows = (self._added + torch.arange(count, device=DEVICE)) % capacity
        for field, new in zip(self._fields, samples, strict=True):
            field[rows] = torch.from_numpy(new).to(DEVICE)
        self._added += count
        self._held.fill_(min(self._added, capacity))

    def draw(self) -> list[Tensor]:
        rows = (torch.rand(self._batch, device=DEVICE) * (self._held - 0.5)).long()
        return [field[rows].float() for field in self._fields]


class Student:
    """A network in training, by the rule of `optimiser.train` with weight decay."""

    def __init__(self, start: ConvNet, loss: Loss, rate: float) -> None:
        self._net, self._loss, self._rate = deepcopy(start), loss, rate
        self._twins = {
            id(p): torch.tensor(p, device=DEVICE, requires_grad=True) for p in self._net.parameters
        }
        last = self._net.layers[-1].weights
        hidden = {id(p) for p in self._net.parameters if p.ndim > 1 and p is not last}
        self._hidden = [(twin, torch.zeros_like(twin)) for key, twin in self._twins.items() if key in hidden]
        self._pace, self._adam_pace, self.mean_loss = torch.zeros(3, device=DEVICE)
        others = [twin for key, twin in self._twins.items() if key not in hidden]
        self._adam = torch.optim.Adam(others, self._adam_pace, (MOMENTUM, 0.99), fused=True, capturable=True)
        self._step: Callable[[], None] | None = None

    def gradients(self, batches: Iterable[Sequence[Tensor]]) -> Sequence[Tensor]:
        """For each of the network's parameters."""
        loss = sum(
            self._loss(self._forward(self._net, maps.permute(0, 3, 1, 2)).permute(0, 2, 3, 1), *targets)
            for maps, *targets in batches
        )
        self.mean_loss.lerp_(torch.as_tensor(loss).detach(), 0.005)
        return list(torch.autograd.grad(loss, list(self._twins.values())))

    def study(self, stores: Sequence[Store], steps: int, done: float) -> None:
        """`done` is the fraction of the whole training that lies behind."""
        if not self._step:
            self._step = _recorded(lambda: self._train_step(store.draw() for store in stores))
        self._pace.fill_(self._rate * min(done / WARM_UP, 1 - done))
        self._adam_pace.copy_(self._pace * optimiser.ADAM_RATE_FRACTION)
        for _ in range(steps):
            self._step()

    def learned(self) -> ConvNet:
        for parameter in self._net.parameters:
            parameter[:] = self._twins[id(parameter)].numpy(force=True)
        return self._net

    def _forward(self, net: ConvNet, maps: Tensor) -> Tensor:
        for i, layer in enumerate(net.layers):
            if net.context and i == CONTEXT_AT:
                maps = maps + functional.interpolate(self._forward(net.context, maps), scale_factor=HALF)
            weights, bias = self._twins[id(layer.weights)].permute(3, 2, 0, 1), self._twins[id(layer.bias)]
            response = functional.conv2d(maps, weights, bias, layer.stride, layer.margin, layer.dilation)
            response = response + maps if net.is_residual(layer) else response
            maps = response if layer is net.layers[-1] else response.relu()
        return maps

    def _train_step(self, batches: Iterable[Sequence[Tensor]]) -> None:
        for twin, gradient in zip(self._twins.values(), self.gradients(batches), strict=True):
            twin.grad = gradient.contiguous()
        self._adam.step()
        with torch.no_grad():
            for twin, momentum in self._hidden:
                momentum.lerp_(twin.grad, 1 - MOMENTUM)
                update = twin.grad.lerp(momentum, MOMENTUM).flatten(0, 2)
                update /= update.norm() + 1e-20
                a, b, c = optimiser.QUINTIC
                for _ in range(5):
                    gram = update.T @ update
                    update = update.addmm(update, gram.addmm(gram, gram, beta=b, alpha=c), beta=a)
                twin -= self._pace * update.view_as(twin).add(twin, alpha=DECAY)


def require_agreement(net: ConvNet, loss: Loss, maps: Floats, targets: Targets, rng: Generator) -> None:
    """The networks and losses here repeat those of `core`, so their gradients must be the same."""
    net = deepcopy(net)
    for parameter in net.parameters:  # a new network's last layers are zero, and pass no gradient on
        parameter += rng.normal(0, 0.02, parameter.shape)
    outputs, tape = net.forward(maps)
    tensors = [torch.tensor(field, device=DEVICE) for field in (maps, *astuple(targets))]
    found = Student(net, loss, 0).gradients([tensors])
    for own, right in zip(found, net.backward(tape, targets.loss(outputs)[1]), strict=True):
        if np.linalg.norm(own.numpy(force=True) - right) > TOLERANCE * np.linalg.norm(right):
            raise SystemExit("The gradients on the GPU are not those of core/nn.")


def _recorded(step: Callable[[], None]) -> Callable[[], None]:
    """A step is a thousand tiny kernels, which take far longer to launch one by one than to run."""
    if DEVICE == "cpu":
        return step
    torch.set_float32_matmul_precision("high")
    torch.cuda.synchronize()
    with torch.cuda.stream(stream := torch.cuda.Stream()):
        for _ in range(3):
            step()
    torch.cuda.synchronize()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph(), stream=stream):
        step()
    replay: Callable[[], None] = graph.replay
    return replay
