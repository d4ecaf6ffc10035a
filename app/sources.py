"""What Python code hands over: options, and images and data sets as paths, bytes, Pillow images or arrays."""

import io
import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image
from pydantic import BaseModel, ValidationError

from foveate.app.schemas import ExactBox, LabelledBox
from foveate.core import examples
from foveate.core.datasets.export import write_coco
from foveate.core.errors import InvalidInput, Unavailable, as_sentence
from foveate.core.examples import Example
from foveate.core.imaging import images, orientation
from foveate.core.imaging.images import Picture

FORMAT_SUFFIXES = images.SUFFIXES | {
    ".safetensors", ".onnx", ".pt", ".pth", ".torchscript", ".tflite", ".pb", ".h5", ".keras", ".engine",
    ".mlmodel", ".mlpackage", ".pkl", ".npz", ".zip", ".tar", ".gz", ".tgz", ".7z", ".rar", ".json", ".xml",
    ".csv", ".yaml", ".pdf", ".svg",
}  # fmt: skip


File = str | os.PathLike[str] | bytes | IO[bytes]
ImageLike = File | Image.Image | NDArray[Any] | Picture
"""An array is RGB, RGBA or grey, with the rows first."""

Objects = Sequence[tuple[str, Sequence[float]]]
Labelled = tuple[ImageLike, Objects | None]
DatasetLike = str | os.PathLike[str] | bytes | Mapping[str, Iterable[ImageLike]] | Iterable[Labelled]
"""A folder or zip; `{label: images}`; or pairs of a photo and its objects, `[(label, xyxy), …]`, or None
if it is unlabelled."""


def checked[Checked: BaseModel](kind: type[Checked], /, **values: Any) -> Checked:
    """A request's options. None stands for the default."""
    try:
        return kind(**{name: value for name, value in values.items() if value is not None})
    except ValidationError as error:
        first = error.errors()[0]
        raise InvalidInput(as_sentence(first, first["loc"][:1])) from None


def labelled_boxes(objects: Objects) -> list[LabelledBox]:
    return [LabelledBox(label=label, box=ExactBox.of(map(float, box))) for label, box in objects]


def named_as(path: str | os.PathLike[str], *suffixes: str) -> Path:
    """The path of a file to write, unless its name promises another format than these."""
    if (suffix := Path(path).suffix.lower()) in FORMAT_SUFFIXES and suffix not in suffixes:
        raise InvalidInput(
            f"Foveate writes {' or '.join(suffixes)} here, and cannot write {suffix}. Change the file's name."
        )
    return Path(path)


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A file to write. Unless the block ends well, an older one of the same name is left as it was."""
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with draft.open("wb") as file:
            yield file
        draft.replace(path)
    except OSError as error:
        raise Unavailable(f"Cannot write {str(path)!r}: {error.strerror}.") from error
    finally:
        draft.unlink(missing_ok=True)


def file_bytes(file: File) -> bytes:
    if isinstance(file, bytes | bytearray | memoryview):
        return bytes(file)
    if not isinstance(file, str | os.PathLike):
        if not hasattr(file, "read"):
            raise InvalidInput(
                f"Give a path, bytes, a Pillow image or an array, not a {type(file).__name__}."
            )
        return file.read()
    try:
        return Path(file).expanduser().read_bytes()
    except OSError as error:
        raise InvalidInput(f"Cannot read {os.fspath(file)!r}: {error.strerror}.") from error


def load(image: ImageLike) -> bytes | Picture:
    """A file's bytes, which are decoded only as far as a model needs; or pixels, which need no decoding."""
    if isinstance(image, Picture):
        return image
    if isinstance(image, np.ndarray):
        return _from_array(image)
    if not isinstance(image, Image.Image):
        return file_bytes(image)
    if not image.mode.startswith(("I", "F")):
        return images.from_pillow(image)
    return _deep_file(np.asarray(image), orientation.of(image))


def as_file(image: bytes | Picture) -> bytes:
    """Pixels are saved without loss, so that a server sees what a local model would."""
    return image if isinstance(image, bytes) else images.encode(image.rgb, "png", image.alpha)


@contextmanager
def dataset_path(dataset: DatasetLike) -> Iterator[Path]:
    """A folder or zip. What is in memory goes to a zip that lasts for the block."""
    if isinstance(dataset, str | os.PathLike):
        yield Path(dataset).expanduser()
        return
    with tempfile.TemporaryDirectory() as folder:
        with (path := Path(folder) / "dataset.zip").open("wb") as file:
            if isinstance(dataset, bytes):
                file.write(dataset)
            else:
                write_coco(_examples(dataset), file)
        yield path


def _examples(dataset: Mapping[str, Iterable[ImageLike]] | Iterable[Labelled]) -> list[Example]:
    if isinstance(dataset, Mapping):
        listed = [
            (f"{label}/{n}", label, i) for label, each in dataset.items() for n, i in enumerate(_many(each))
        ]
        return examples.of_one_kind(
            [examples.single(as_file(load(i)), name, label) for name, label, i in listed]
        )
    return [_photo(as_file(load(image)), str(n), objects) for n, (image, objects) in enumerate(dataset)]


def _photo(data: bytes, name: str, objects: Objects | None) -> Example:
    if objects is None:
        return examples.single(data, name, examples.UNLABELLED)
    return examples.photo(data, name, [box for _, box in objects], [label for label, _ in objects])


def _many(each: Iterable[ImageLike]) -> Iterable[ImageLike]:
    if isinstance(each, str | bytes | os.PathLike | Image.Image) or getattr(each, "ndim", 4) < 4:
        raise InvalidInput("Give a list of images for each label, even of one.")
    return each


def _from_array(array: NDArray[Any]) -> bytes | Picture:
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    if not array.size or not (array.ndim == 2 or (array.ndim == 3 and array.shape[2] in (3, 4))):
        raise InvalidInput(
            f"An image has the shape (height, width) or (height, width, 3 or 4), not {array.shape}."
        )
    if array.dtype.kind == "f":
        if not 0 <= array.min() <= array.max() <= 1:
            raise InvalidInput(
                f"An image's floats are from 0 to 1. These are from {array.min()} to {array.max()}: "
                "clip or scale them."
            )
        array = np.rint(array * 255).astype(np.uint8)
    if array.dtype == np.uint8 and array.shape[2:] == (3,):
        return Picture.of(np.ascontiguousarray(array))
    if array.dtype.kind == "u" and array.itemsize == 2:
        return _deep_file(array)
    if array.dtype != np.uint8 and not (array.ndim == 2 and array.dtype == np.bool_):
        raise InvalidInput(
            f"An image's values are uint8, uint16, or floats from 0 to 1. These are {array.dtype}."
        )
    return images.from_pillow(Image.fromarray(array))


def _deep_file(values: NDArray[Any], turn: int = 1) -> bytes:
    """Values of more than 8 bits stay as they are, since each model has its own black and white."""
    import tifffile

    file, photometric = io.BytesIO(), "rgb" if values.ndim == 3 else "minisblack"
    tifffile.imwrite(
        file, values, photometric=photometric, extratags=[(ExifTags.Base.Orientation, "H", 1, turn, False)]
    )
    return file.getvalue()
