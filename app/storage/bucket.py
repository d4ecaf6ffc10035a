"""Files in an S3 bucket, for several machines."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

from obstore.exceptions import BaseError, PermissionDeniedError, UnauthenticatedError
from obstore.store import S3Store

from foveate.app.storage.files import Content, Missing, Unreachable, disk_errors
from foveate.app.storage.tables import new_id
from foveate.core.errors import InvalidInput, Unavailable

RETRIES, RETRY_TIME = 5, timedelta(seconds=15)  # about a second against a store that fails at once
TRANSFER_TIME = timedelta(minutes=30)  # for one request; the default of 30 s cuts off a large zip
STALL_TIME = timedelta(seconds=30)  # by default, a silent store is given all of the time above
PARTS_AT_ONCE = 4  # of 5 MB; each must be sent within the time of a stall, and they share the line
URL = r"s3://[\w.-]+(/[^/]+)*/?"
# obstore takes these unchecked, and panics at its first request.
ENDPOINTS = ("AWS_ENDPOINT", "AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3")
WORDS = ("AWS_ACCESS_KEY_ID", "AWS_SESSION_TOKEN", "AWS_REGION", "AWS_DEFAULT_REGION")


class Bucket:
    """The endpoint, region and credentials come from the usual `AWS_*` variables."""

    def __init__(self, url: str) -> None:
        _check_settings(url)
        with _explained():
            self._store = S3Store.from_url(
                url,
                client_options={"allow_http": True, "timeout": TRANSFER_TIME, "read_timeout": STALL_TIME},
                retry_config={"retry_timeout": RETRY_TIME, "max_retries": RETRIES},
            )

    def put(self, key: str, content: Content) -> None:
        with _explained():
            self._store.put(key, content, max_concurrency=PARTS_AT_ONCE)

    def get(self, key: str) -> bytes:
        with _explained():
            return bytes(self._store.get(key).bytes())

    def path(self, key: str, scratch: Path) -> Path:
        return self.hold(key, scratch)

    def hold(self, key: str, scratch: Path) -> Path:
        path = scratch / key.replace("/", "-")
        if not path.exists():
            scratch.mkdir(parents=True, exist_ok=True)
            draft = scratch / new_id()
            try:
                with _explained(), disk_errors(), draft.open("wb") as file:
                    file.writelines(self._store.get(key).stream())
                draft.replace(path)
            finally:
                draft.unlink(missing_ok=True)
        return path

    def delete(self, keys: Sequence[str]) -> None:
        with _explained():
            self._store.delete(keys)


def _check_settings(url: str) -> None:
    if not re.fullmatch(URL, url):
        raise InvalidInput("FOVEATE_STORAGE_URL must look like s3://bucket or s3://bucket/prefix.")
    for name, value in os.environ.items():
        if name in ENDPOINTS and not re.fullmatch(r"https?://\S+", value):
            raise InvalidInput(f"{name} must look like https://host:port. Leave it out for Amazon's own S3.")
        if name in WORDS and re.search(r"\s", value):
            raise InvalidInput(f"{name} holds a space or a line break. Remove it.")


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        if "NoSuchBucket" in str(error):
            raise Unavailable("The bucket in FOVEATE_STORAGE_URL does not exist. Create it.") from error
        raise Missing from error
    except (PermissionDeniedError, UnauthenticatedError) as error:
        raise Unavailable(
            "The file store refuses the credentials. Check the AWS_* variables and the bucket's policy."
        ) from error
    except BaseError as error:
        raise Unreachable(
            "The file store fails or does not answer. Check it, AWS_ENDPOINT_URL and AWS_REGION."
        ) from error
