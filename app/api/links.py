"""URLs of stored images. An `<img>` tag cannot send a key, so under a key they are signed and expire."""

import hmac
import time
from urllib.parse import parse_qs

import sqlalchemy as sa

from foveate.app.services.installation import Installation
from foveate.app.services.pictures import Link, relative_link
from foveate.app.storage import tables

SIGNING = ("expires", "signature")  # the options of a signed link


class Links:
    def __init__(self, installation: Installation) -> None:
        self._settings = settings = installation.settings
        with installation.store.reading() as connection:
            secret = connection.execute(sa.select(tables.installation.c.secret)).scalar_one()
        # The secret keeps a link from revealing a weak key, and changing a key voids every link.
        keys = [key.get_secret_value() for key in (settings.api_key, settings.read_key) if key]
        self._key = "\0".join([secret, *keys]).encode()

    def under(self, base_url: str) -> Link:
        base = (self._settings.public_url or base_url).rstrip("/")
        # Rounded, so that a link stays the same for a while and a browser can cache its image.
        period = self._settings.link_seconds
        expires = str((int(time.time()) // period + 2) * period)

        def link(key: str, side: int | None) -> str:
            url = base + relative_link(key, side)
            if not self._settings.api_key:
                return url
            signature = self._sign(relative_link(key), expires)
            return f"{url}{'&' if side else '?'}expires={expires}&signature={signature}"

        return link

    def allows(self, path: str, query: str) -> bool:
        given = parse_qs(query)
        expires, signature = (given.get(name, [""])[0] for name in SIGNING)
        genuine = hmac.compare_digest(signature.encode(), self._sign(path, expires).encode())
        return genuine and int(expires) > time.time()

    def _sign(self, path: str, expires: str) -> str:
        return hmac.new(self._key, f"{path}\0{expires}".encode(), "sha256").hexdigest()[:32]
