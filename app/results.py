"""Detections as Python code wants them: the service's reply, which can also be drawn and converted."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from pydantic import PrivateAttr

from foveate.app import sources
from foveate.app.schemas import DetectResult
from foveate.app.sources import ImageLike
from foveate.core import boxes
from foveate.core.arrays import Pixels
from foveate.core.boxes import Boxes
from foveate.core.detections import Detections
from foveate.core.errors import InvalidInput
from foveate.core.imaging import drawing, images
from foveate.core.imaging.images import Picture

NOTEBOOK_SIDE = 1024


class Result(DetectResult):
    """What `detect` returns, in process and from a server alike."""

    _source: Path | bytes | Picture | None = PrivateAttr(None)
    _labels: Sequence[str] = PrivateAttr(())

    @classmethod
    def of(
        cls, reply: DetectResult, given: ImageLike, loaded: bytes | Picture, labels: Sequence[str]
    ) -> Result:
        """A file is remembered by its path, so that a list of many results does not hold their images."""
        result = cls.model_construct(None, **vars(reply))
        result._source = (
            Path(given).expanduser().absolute() if isinstance(given, str | os.PathLike) else loaded
        )
        result._labels = labels
        return result

    def __eq__(self, other: object) -> bool:
        return isinstance(other, DetectResult) and vars(self) == vars(other)

    @property
    def xyxy(self) -> Boxes:
        """The boxes as an `(n, 4)` array."""
        return boxes.as_boxes([each.box.xyxy for each in self.detections])

    def draw(self) -> Image.Image:
        """The image with its boxes and labels."""
        return Image.fromarray(self._drawn(max(self.image.width, self.image.height)))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write `draw`'s picture: as a PNG if the name says so, or else as a JPEG."""
        drawn = self._drawn(max(self.image.width, self.image.height))
        with sources.replacing(sources.named_as(path, ".jpg", ".jpeg", ".png")) as file:
            file.write(images.encode(drawn, "png" if Path(path).suffix.lower() == ".png" else "jpeg"))

    def to_supervision(self) -> Any:
        """A `supervision.Detections`, whose `class_id` counts in the model's labels."""
        import supervision

        found = self._arrays()
        names: dict[str, Any] = {"class_name": np.array(found.labels, str)}
        return supervision.Detections(
            found.xyxy, confidence=found.confidence, class_id=found.label_ids, data=names
        )

    def _repr_jpeg_(self) -> bytes | None:
        """Jupyter shows this."""
        return None if self._source is None else images.encode(self._drawn(NOTEBOOK_SIDE))

    def _drawn(self, side: int) -> Pixels:
        if self._source is None:
            raise InvalidInput("This result was not made by `detect`, so it has no image to draw on.")
        picture = self._source
        if not isinstance(picture, Picture):
            picture = images.decode(sources.file_bytes(picture), decode_scale=lambda *size: side / max(size))
        return drawing.draw_detections(Picture(images.fit(picture.rgb, side), picture.size), self._arrays())

    def _arrays(self) -> Detections:
        ids = {label: i for i, label in enumerate(dict.fromkeys([*self._labels, *sorted(self.counts)]))}
        confidence = np.array([each.confidence for each in self.detections], np.float32)
        label_ids = np.array([ids[each.label] for each in self.detections], np.int64)
        return Detections(self.xyxy, confidence, label_ids, tuple(ids))
