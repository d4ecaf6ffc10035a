"""Files in an S3 bucket, for several machines."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

from obstore.exceptions import BaseError
from obstore.store import S3Store

from foveate.app.storage.files import Content, Missing, disk_errors
from foveate.app.storage.tables import new_id
from foveate.core.errors import InvalidInput, Unavailable

RETRY_TIME = timedelta(seconds=15)
TRANSFER_TIME = timedelta(minutes=30)  # for one request; the default of 30 s cuts off a large zip


class Bucket:
    """The endpoint, region and credentials come from the usual `AWS_*` variables."""

    def __init__(self, url: str) -> None:
        if not url.startswith("s3://"):
            raise InvalidInput("FOVEATE_STORAGE_URL must look like s3://bucket or s3://bucket/prefix.")
        with _explained():
            self._store = S3Store.from_url(
                url,
                client_options={"allow_http": True, "timeout": TRANSFER_TIME},
                retry_config={"retry_timeout": RETRY_TIME, "max_retries": 5},
            )

    def put(self, key: str, content: Content) -> None:
        with _explained():
            self._store.put(key, content)

    def get(self, key: str) -> bytes:
        with _explained():
            return bytes(self._store.get(key).bytes())

    def path(self, key: str, scratch: Path) -> Path:
        path = scratch / key.replace("/", "-")
        if not path.exists():
            scratch.mkdir(parents=True, exist_ok=True)
            draft = scratch / new_id()
            with _explained(), disk_errors(), draft.open("wb") as file:
                file.writelines(self._store.get(key).stream())
            draft.replace(path)
        return path

    def delete(self, keys: Sequence[str]) -> None:
        with _explained():
            self._store.delete(keys)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        if "NoSuchBucket" in str(error):
            raise Unavailable("The bucket in FOVEATE_STORAGE_URL does not exist. Create it.") from error
        raise Missing from error
    except BaseError as error:
        raise Unavailable(
            "The file store refuses or does not answer. Check FOVEATE_STORAGE_URL and the AWS_* variables."
        ) from error
