"""Decoding within a bound on memory, and the links under which stored images are shown."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar

from foveate.app.settings import Settings
from foveate.core.datasets.archive import require_within
from foveate.core.detector import Detector
from foveate.core.imaging import images
from foveate.core.imaging.images import DecodeScale, Picture
from foveate.core.imaging.intensities import IntensityRange

KIND = "pictures"
THUMBNAIL_SIDE, VIEW_SIDE = 256, 2048
UNCOUNTED_FRACTION = 1 / 48  # of the bound; by default a 1080p frame, which then never waits for a huge photo

_may_wait = ContextVar("may_wait", default=True)

Link = Callable[[str, int | None], str]
"""From a stored file's key, and the side to reduce it to, to its URL."""


def relative_link(key: str, side: int | None = None) -> str:
    return f"/v1/{key}" if side is None else f"/v1/{key}?side={side}"


def preview(picture: Picture, side: int) -> bytes:
    """A small file that any browser shows: JPEG, or PNG where there is transparency."""
    rgb = images.fit(picture.rgb, side)
    if picture.alpha is None:
        return images.encode(rgb)
    return images.encode(rgb, "png", images.fit(picture.alpha, side))


class NoRoom(Exception):
    """Other images hold too many pixels. Try again once `has_room` says so."""

    def __init__(self, has_room: Callable[[], bool]) -> None:
        self.has_room = has_room


@contextmanager
def without_waiting_for_room() -> Iterator[None]:
    """Within this block, a `Decoder` raises `NoRoom` where it would wait."""
    token = _may_wait.set(False)
    try:
        yield
    finally:
        _may_wait.reset(token)


class Decoder:
    """Lets only so many pixels be worked on at once, however many cores there are."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._held = 0
        self._room = threading.Condition()

    @contextmanager
    def open(
        self,
        image: bytes | Picture,
        decode_scale: DecodeScale | None = None,
        intensities: IntensityRange | None = None,
    ) -> Iterator[Picture]:
        """The picture, whose pixels count against the bound until the block ends."""
        if isinstance(image, Picture):
            yield images.reduced(image, decode_scale)
            return
        require_within(len(image), self._settings.max_image_bytes)
        with ExitStack() as held:

            def admit(width: int, height: int) -> float:
                """`decode` asks this once it has read the header, and before it reads any pixel."""
                held.enter_context(self._holding(width * height))
                return decode_scale(width, height) if decode_scale else 1

            yield images.decode(
                image, max_pixels=self._settings.max_image_pixels, decode_scale=admit, intensities=intensities
            )

    def open_for(
        self, detector: Detector, image: bytes | Picture, *, as_whole: bool = False
    ) -> AbstractContextManager[Picture]:
        """The picture as a model must see it, to detect in it or to classify it `as_whole`."""
        decode_scale = detector.decode_scale_of_whole if as_whole else detector.decode_scale
        return self.open(image, decode_scale, detector.intensities)

    @contextmanager
    def _holding(self, pixels: int) -> Iterator[None]:
        def has_room() -> bool:
            # An image larger than the whole bound gets its turn alone.
            return not self._held or self._held + pixels <= self._settings.max_held_pixels

        if pixels <= UNCOUNTED_FRACTION * self._settings.max_held_pixels:
            yield
            return
        with self._room:
            if not self._room.wait_for(has_room, None if _may_wait.get() else 0):
                raise NoRoom(has_room)
            self._held += pixels
        try:
            yield
        finally:
            with self._room:
                self._held -= pixels
                self._room.notify_all()
