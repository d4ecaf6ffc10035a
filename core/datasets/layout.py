"""What the folders of an archive say: splits, classes, and which image a label file means."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import chain
from posixpath import basename, dirname, splitext
from urllib.parse import unquote

from foveate.core.datasets.archive import path_parts
from foveate.core.errors import InvalidInput
from foveate.core.examples import BACKGROUND, UNLABELLED, Split
from foveate.core.imaging import images

SPLIT_FOLDER = re.compile(  # CVAT writes `obj_train_data`
    r"(?:obj_)?(train(?:ing)?|val(?:id(?:ation)?)?|test(?:ing)?)[-_ ]?(?:\d{4}|set|data)?", re.IGNORECASE
)
SPLITS: dict[str, Split] = {"tra": "train", "val": "validation", "tes": "test"}  # by a name's first letters
# Folders of labels, and those of their images.
TWINS = (("labels", "images"), ("Annotations", "JPEGImages"), ("label_2", "image_2"))
MAX_ENDING = 4  # folders
UPLOAD_HASH = re.compile(r"^[0-9a-f]{8}(-|__)")  # Label Studio puts it before a file's name


class Layout:
    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        self._beside: dict[tuple[str, str], list[str]] = defaultdict(list)
        self._ending: dict[tuple[str, ...], list[str]] = defaultdict(list)
        self._named: dict[str, list[str]] = defaultdict(list)
        self._subfolders: dict[str, set[str]] = defaultdict(set)
        for name in names:
            *folders, file = name.split("/")
            self._beside[dirname(name), _stem(file)].append(name)
            for ending in _endings(folders, file):
                self._ending[ending].append(name)
            for key in set(_spellings(file)):
                self._named[key].append(name)
            for depth, folder in enumerate([] if is_set_apart(name) else folders):
                self._subfolders["/".join(folders[:depth])].add(folder)
        self._split_parents = {p for p, inside in self._subfolders.items() if all(map(split_named, inside))}

    def split(self, name: str) -> Split | None:
        """`train/` is a split beside `valid/`, but a class beside `car/`."""
        folders = name.split("/")[:-1]
        for depth in reversed(range(len(folders))):
            if "/".join(folders[:depth]) in self._split_parents and (split := split_named(folders[depth])):
                return split
        return None

    def classes(self) -> dict[str, str]:
        """The class of each image that has one: its folder, or with `cat/train/` the folder above."""
        names = [name for name in self._names if not is_set_apart(name)]
        root = ""
        parents = {dirname(name) for name in names}
        while root not in parents and len(inside := self._subfolders[root]) == 1:
            root = f"{root}/{min(inside)}".lstrip("/")
        classes = {}
        for name in names:
            folder = dirname(name)
            if len(parents) > 1 and dirname(folder) in self._split_parents:
                folder = dirname(folder)
            if folder and (len(parents) == 1 or folder != root):
                classes[name] = folder.rpartition("/")[2]
        return classes

    def find(self, reference: str, source: str) -> str | None:
        """The image that the label file `source` calls `reference`, perhaps a path on another machine."""
        *folders, file = path_parts(reference) or [""]
        folder = dirname(source)
        twins = [
            re.sub(rf"(.*/|^){a}(?=/|$)", rf"\g<1>{b}", folder, count=1) for a, b in TWINS if a in folder
        ]
        # Frames of many videos share their names, so the narrowest index is asked first.
        looked_up = chain(
            (
                self._beside.get(("/".join(filter(None, [f, *folders])), _stem(file)))
                for f in (*twins, folder)
            ),
            map(self._ending.get, _endings(folders, file)),
            map(self._named.get, _spellings(file)),
        )
        candidates = next(filter(None, looked_up), [])
        # `labels/val/1.txt` never means `images/train/1.jpg`, even if its own image is missing.
        split = split_named(folder.rpartition("/")[2]) or self.split(source)
        fits = sorted(
            (_fit(name, [*folders, file], source), name)
            for name in candidates
            if (folders or not split or self.split(name) in (split, None))
            and len({_hash(file), _hash(basename(name))} - {""}) < 2  # eight digits may be a date
        )
        if len(fits) > 1 and fits[-1][0] == fits[-2][0]:
            raise InvalidInput(
                f"{source} names the image {file[:120]!r}, which could be {fits[-2][1]} or {fits[-1][1]}. "
                "Rename one of them, or put each label file beside its images."
            )
        return fits[-1][1] if fits else None


def is_background(name: str) -> bool:
    return BACKGROUND in name.lower().split("/")[:-1]


def is_unlabelled(name: str) -> bool:
    """In either spelling, since a folder that is not known would become a class."""
    return UNLABELLED in name.lower().replace("_unlabeled", UNLABELLED).split("/")[:-1]


def is_set_apart(name: str) -> bool:
    return is_background(name) or is_unlabelled(name)


def split_named(folder: str) -> Split | None:
    match = SPLIT_FOLDER.fullmatch(folder)
    return SPLITS.get(match[1][:3].lower()) if match else None


def _stem(file: str) -> str:
    stem, suffix = splitext(file.casefold())
    return stem if suffix in images.SUFFIXES else stem + suffix


def _endings(folders: list[str], file: str) -> list[tuple[str, ...]]:
    """The ends of a path that have a folder in them, longest first."""
    return [(*folders[-depth:], _stem(file)) for depth in range(min(len(folders), MAX_ENDING), 0, -1)]


def _spellings(file: str) -> list[str]:
    """From the strictest to the loosest. Uploading adds a hash, escapes letters, and drops punctuation."""
    unescaped = _stem("".join(path_parts(unquote(UPLOAD_HASH.sub("", file)))[-1:]))
    return [_stem(file), f"/{unescaped}", "//" + re.sub(r"[^\w.-]", "", unescaped.replace(" ", "_"))]


def _hash(file: str) -> str:
    return file[:8] if UPLOAD_HASH.match(file) else ""


def _fit(name: str, wanted: list[str], source: str) -> tuple[int, ...]:
    """How well an image answers a reference: by its folders, its nearness to the label file, and its name."""
    *folders, file = name.split("/")
    words = set(re.split(r"[\W_]+", source.casefold())) | set(source.casefold().split("/"))
    return (
        _shared(folders[::-1], wanted[-2::-1]),
        _shared(folders, source.split("/")),
        sum(folder.casefold() in words for folder in folders),  # instances_val2017.json means val2017/
        folders[-1:] in (["JPEGImages"], ["images"]),  # not the masks of the same name
        -len(folders),
        file == wanted[-1],
        file.casefold() == wanted[-1].casefold(),
    )


def _shared(a: list[str], b: list[str]) -> int:
    return next((i for i, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))
