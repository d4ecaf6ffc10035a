"""Decoding within a bound on memory, and the links under which stored images are shown."""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from foveate.app.settings import Settings
from foveate.core import images
from foveate.core.datasets.archive import require_within
from foveate.core.images import Detail, Picture

KIND = "pictures"
THUMBNAIL_SIDE, VIEW_SIDE = 256, 2048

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


class Decoder:
    """Lets only so many pixels be worked on at once, however many cores there are."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._held = 0
        self._room = threading.Condition()

    @contextmanager
    def open(self, image: bytes | Picture, detail: Detail | None = None) -> Iterator[Picture]:
        """The picture, whose pixels count against the bound until the block ends."""
        if isinstance(image, Picture):
            yield image
            return
        require_within(len(image), self._settings.max_image_bytes)
        with ExitStack() as held:

            def admit(width: int, height: int) -> float:
                """`decode` asks this once it has read the header, and before it reads any pixel."""
                held.enter_context(self._holding(width * height))
                return detail(width, height) if detail else 1

            yield images.decode(image, max_pixels=self._settings.max_image_pixels, detail=admit)

    @contextmanager
    def _holding(self, pixels: int) -> Iterator[None]:
        with self._room:
            # An image larger than the whole bound gets its turn alone.
            self._room.wait_for(
                lambda: not self._held or self._held + pixels <= self._settings.max_held_pixels
            )
            self._held += pixels
        try:
            yield
        finally:
            with self._room:
                self._held -= pixels
                self._room.notify_all()
