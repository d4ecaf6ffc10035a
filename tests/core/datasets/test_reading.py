import base64
import io
import json

import numpy as np
import pytest
from PIL import Image

from foveate.core.datasets.export import write_coco
from foveate.core.errors import InvalidInput
from tests import labelled, pictures
from tests.core.datasets.reading import objects, read, reasons
from tests.labelled import BOX, OTHER, PHOTO

__all__ = ["read"]

FORMATS = labelled.every_format()
HEADER = labelled.CSV_HEADER


def from_mac(files):
    wrapped = {f"My Data/{name}": content for name, content in files.items()}
    return wrapped | {f"__MACOSX/My Data/._{name}": b"\0\5" for name in files} | {"My Data/.DS_Store": b"\0"}


def from_windows(files):
    saved = {n: "\ufeff" + c.replace("\n", "\r\n") if isinstance(c, str) else c for n, c in files.items()}
    return {name.replace("/", "\\"): content for name, content in saved.items()} | {"Thumbs.db": b"\0"}


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("zipper", [dict, from_mac, from_windows])
def test_every_format_is_recognised_however_it_was_zipped(read, format, zipper):
    dataset = read(zipper(FORMATS[format]))
    assert (dataset.format, objects(dataset), dataset.skipped) == (format, [("cat", BOX)], [])
    assert dataset.examples[0].read() == PHOTO


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("label", ["Société", "止血钳", "a/b", "no", "007", "010", "<b>", "=1+1"])
def test_labels_stay_as_typed(read, format, label):
    assert objects(read(labelled.every_format(label)[format])) == [(label, BOX)]


@pytest.mark.parametrize("format", FORMATS)
def test_an_image_without_a_record_is_a_negative_only_in_yolo_or_as_background(read, format):
    dataset = read(FORMATS[format] | {"more/other.jpg": OTHER})
    assert (len(dataset.examples), "other.jpg" in reasons(dataset)) == (
        (2, False) if format == "yolo" else (1, True)
    )
    assert len(dataset.without_labels) == (format == "yolo")
    assert sorted(e.labels for e in read(FORMATS[format] | {"_background/o.jpg": OTHER}).examples) == [
        (),
        ("cat",),
    ]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("l.json", labelled.coco({"segmentation": [[20, 10, 120, 10, 70, 60]]})),
        (
            "l.json",
            labelled.coco(
                {"bbox": ["20", "10", "100", "50"]}, image={"id": "7", "file_name": "C:\\x\\a.b.jpg"}
            ),
        ),
        ("a.b.xml", labelled.voc(corners=("20.001", 10, 120, 60), size=(0, 0))),
        ("a.b.xml", labelled.voc(inside="<part><name>paw</name><bndbox><xmin>1</xmin></bndbox></part>")),
        ("a.b.json", labelled.labelme({"points": [[20, 10], [120, 10], [70, 60]]})),
        (
            "a.b.json",
            labelled.labelme(*({"group_id": 1, "points": [[x, 10], [x, 60], [70, 30]]} for x in (20, 120))),
        ),
        ("l.json", labelled.label_studio(image="/data/local-files/?d=my%20set%2Fa.b.jpg")),
        ("l.json", labelled.label_studio(x=60, y=10, width=25, height=100, rotation=90)),
        ("l.json", labelled.label_studio(points=[[10, 10], [60, 10], [30, 60]])),
        (
            "l.json",
            json.dumps(
                [
                    {
                        "image": "a.b.jpg",
                        "annotation_id": 1,
                        "label": [{"x": 10, "y": 10, "width": 50, "height": 50, "rectanglelabels": ["cat"]}],
                    }
                ]
            ),
        ),
        (
            "l.csv",
            'sep=;\nMy boxes;;\n\n"File";Class;XMin;YMin;XMax;YMax\n;;;\n"a.b.jpg";cat;20,0;10;120;60,00\n',
        ),
        (
            "l.csv",
            "image\tlabel\tx_min\ty_min\tx_max\ty_max\na.b.jpg\tcat\t0.1\t0.1\t0.6\t0.6".encode("utf-16"),
        ),
        ("l.csv", "label_name,bbox_x,bbox_y,bbox_width,bbox_height,image_name\ncat,20,10,100,50,a.b.jpg"),
        ("l.csv", HEADER + "a.b.jpg,200,100,cat\xa0,\uff12\uff10.0,10,120,60"),
        ("a.b.txt", "0 0.35 0.35 0.5 0.5 0.93"),
        ("a.b.txt", "0.0\t0,35\t0,35\t0,5\t0,5"),
        ("a.b.txt", "0 0.1 0.1 0.6 0.1 0.3 0.6"),
        ("a.b.txt", "0 0.1 0.3 0.3 0.1 0.6 0.4 0.4 0.6 0.88"),
    ],
    ids=lambda value: value if len(value) < 9 else "",
)
def test_other_ways_to_write_the_same_box(read, name, content):
    dataset = read({"a.b.jpg": PHOTO, "classes.txt": "cat\n", name: content})
    assert (objects(dataset), dataset.skipped) == ([("cat", BOX)], [])


def test_labelme_circles_and_embedded_images(read):
    circle = {"shape_type": "circle", "points": [[50, 50], [56, 58]]}
    dataset = read({"a.json": labelled.labelme(circle, imageData=base64.b64encode(PHOTO).decode())})
    assert (objects(dataset), dataset.examples[0].read()) == ([("cat", [40, 40, 60, 60])], PHOTO)


def test_bad_boxes_are_clipped_or_dropped_and_listed(read):
    bad = [
        [20, 10, 100, 50],
        [20, 10, 100, 50],
        [5, 5, 0, 9],
        [300, 5, 9, 9],
        [float("nan"), 1, 2, 3],
        [150, 50, 99, 99],
    ]
    crowd = {"bbox": [0, 70, 50, 30], "iscrowd": 1, "segmentation": {"counts": "x"}}
    dataset = read({"a.b.jpg": PHOTO, "l.json": labelled.coco(*({"bbox": box} for box in bad), crowd)})
    assert objects(dataset) == [("cat", BOX), ("cat", [150, 50, 200, 100])]
    assert dataset.examples[0].crowds.tolist() == [[0, 70, 50, 100]]
    for words, each in zip(
        ("repeats", "no area", "outside", "not a number", "Clipped"), dataset.skipped, strict=True
    ):
        assert words in each.reason


@pytest.mark.parametrize("row", ["0 70 35 100 50", "5 0.5 0.5 0.1 0.1", "cat 0.5 0.5 0.1 0.1"])
def test_an_image_whose_labels_are_all_unusable_is_no_negative(read, row):
    dataset = read(FORMATS["yolo"] | {"train/images/o.jpg": OTHER, "train/labels/o.txt": row})
    assert len(dataset.examples) == 1
    assert "o.txt: Dropped line 1" in reasons(dataset)


@pytest.mark.parametrize(("orientation", "stored_box"), [(6, [10, 80, 50, 100]), (8, [40, 20, 50, 100])])
def test_boxes_on_a_rotated_photo_are_upright_unless_drawn_on_the_stored_pixels(
    read, orientation, stored_box
):
    exif = Image.Exif()
    exif[274] = orientation
    turned = {"a.b.jpg": pictures.saved(np.zeros((200, 100, 3), np.uint8), "JPEG", exif=exif)}
    on_stored = labelled.coco({"bbox": stored_box}, image={"width": 100, "height": 200})
    assert objects(read(turned | {"l.json": labelled.coco()})) == [("cat", BOX)]
    assert objects(read(turned | {"l.json": on_stored})) == [("cat", BOX)]


def test_boxes_follow_an_image_that_was_resized_after_labelling(read):
    dataset = read({"a.b.jpg": PHOTO, "l.csv": HEADER + "a.b.jpg,400,200,cat,40,20,240,120"})
    assert objects(dataset) == [("cat", BOX)]
    assert "Scaled" in reasons(dataset)


@pytest.mark.parametrize("layout", ["{0}/{1}/1.{2}", "{1}/{0}/1.{2}"])
def test_files_of_one_name_are_paired_within_their_split(read, layout):
    files = {"data.yaml": "names: {0: cat, 1: dog}"}
    for index, (split, photo) in enumerate({"train": PHOTO, "val": OTHER}.items()):
        files[layout.format(split, "images", "jpg")] = photo
        files[layout.format(split, "labels", "txt")] = f"{index} 0.5 0.5 0.2 0.2"
    assert [(e.read(), e.labels, e.split) for e in read(files).examples] == [
        (PHOTO, ("cat",), "train"), (OTHER, ("dog",), "validation"),
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"l.json": labelled.coco()[:-9], "train/a.b.jpg": PHOTO}, r"l\.json: .* line 1"),
        ({"l.json": labelled.coco(), "images/other.jpg": PHOTO}, r"'a\.b\.jpg' is missing"),
        ({"l.json": labelled.coco(), "x/a.b.jpg": PHOTO, "y/a.b.jpg": OTHER}, r"x/a\.b\.jpg or y/a\.b\.jpg"),
        (
            {"l.json": labelled.coco(categories=[{"id": 1, "name": n} for n in "ab"]), "a.b.jpg": PHOTO},
            "id 1 twice",
        ),
        ({"l.json": '{"unknown": "tool"}', "images/a.jpg": PHOTO}, "does not hold COCO"),
        ({"l.csv": HEADER + 'a.jpg,0,0,cat,1,1,"1,234",9', "a.jpg": PHOTO}, "line 2: the comma in '1,234'"),
        ({"l.csv": (HEADER + "a.jpg,0,0,é,1,1,9,9").encode("cp1252"), "a.jpg": PHOTO}, "line 2: .* UTF-8"),
        ({"a.xml": '<!DOCTYPE a [<!ENTITY e "x">]><annotation>&e;</annotation>', "a.jpg": PHOTO}, "Entities"),
        (FORMATS["yolo"] | {"other.yaml": "names: [bird]"}, "name the classes differently"),
        (FORMATS["yolo"] | {"my set.yaml": "names: [a\nb: c"}, r"set\.yaml, line 2"),
        ({"a.jpg": PHOTO}, "no class's folder"),
        ({}, "No labelled image"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_ambiguous_or_unusable_is_refused_by_name(read, files, message):
    with pytest.raises(InvalidInput, match=message):
        read(files)


@pytest.mark.parametrize(
    ("folders", "expected"),
    [
        ("logo", [("logo", None)]),
        ("train", [("train", "train")]),
        ("bus car train", [("bus", None), ("car", None), ("train", None)]),
        ("train/car train/train valid/car", [("car", "train"), ("train", "train"), ("car", "validation")]),
        ("cat/test cat/train dog/train", [("cat", "test"), ("cat", "train"), ("dog", "train")]),
        ("_background logo", [("", None), ("logo", None)]),
        (". cat dog", [("cat", None), ("dog", None)]),
    ],
)
@pytest.mark.parametrize("zipper", [dict, from_mac])
def test_folders_are_classes_or_splits(read, folders, expected, zipper):
    cutouts = pictures.cutout_files(["star"], 3, side=24).values()
    dataset = read(zipper({f"{f}/1.png": data for f, data in zip(folders.split(), cutouts, strict=False)}))
    made = sorted(dataset.examples, key=lambda example: example.name)
    assert [("".join(e.labels), e.split) for e in made] == expected


def test_the_kind_is_decided_once_for_a_set(read):
    one, three = (pictures.cutout_files(["star"], count, side=24) for count in (1, 3))
    photos = {"field/a.jpg": PHOTO, "field/b.jpg": OTHER}
    assert {e.kind for e in read(one | photos).examples} == {"window"}
    assert {e.kind for e in read(three | photos).examples} == {"cutout"}


def test_a_bad_or_repeated_file_is_skipped_alone(read):
    star = pictures.png(pictures.cutout("star", np.random.default_rng(0), 24))
    files = {
        "a/1.jpg": PHOTO,
        "a/copy.jpg": PHOTO,
        "a/cut.jpg": OTHER[:900],
        "a/big.jpg": OTHER + bytes(9999),
    }
    dataset = read(
        files | {"a/2.png": star, "b/2.png": star, "a/film.mov": b"x"}, image_bytes=len(OTHER) + 999
    )
    assert [e.name for e in dataset.examples] == ["a/1.jpg"]
    assert {each.file for each in dataset.skipped} == {
        "a/copy.jpg",
        "a/cut.jpg",
        "a/big.jpg",
        "a/2.png",
        "b/2.png",
        "a/film.mov",
    }


def test_a_yolo_file_says_which_folder_tunes_and_which_tests(read):
    files = {"data.yaml": "names: [cat]\ntrain: a/images\nval: b/images\ntest: c/images"}
    for folder, photo in {"b": PHOTO, "c": OTHER}.items():
        files |= {f"{folder}/images/1.jpg": photo, f"{folder}/labels/1.txt": "0 0.5 0.5 0.2 0.2"}
    assert [example.split for example in read(files).examples] == ["validation", "test"]


def test_an_export_reads_back_without_loss(read):
    shapes = (
        {"bbox": [0.1, 10.3, 99.7, 50], "segmentation": [[1.1, 11, 99, 11, 50, 60]]},
        {"bbox": [5, 5, 9, 9]},
    )
    photos = {
        "test/a.b.jpg": PHOTO,
        "test/l.json": labelled.coco(*shapes, shapes[1] | {"iscrowd": 1}, label="a/止"),
    }
    sets = (
        photos,
        pictures.cutout_files(count=1, side=24),
        {"field/1.jpg": OTHER, "_background/1.png": pictures.png(np.zeros((9, 9), np.uint8))},
    )
    before = [example for files in sets for example in read(files).examples]
    file = io.BytesIO()
    write_coco(before, file)
    after = read(file.getvalue())
    assert {e.id: (e.record(), e.read()) for e in after.examples} == {
        e.id: (e.record(), e.read()) for e in before
    }
    assert ({e.kind for e in before}, after.skipped) == ({"photo", "cutout", "window"}, [])
    assert before[0].split == "test"
    assert before[0].outlines[0][0].shape == (3, 2)
