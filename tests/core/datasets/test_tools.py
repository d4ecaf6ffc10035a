"""Label files in the shapes that tools really write."""

import io
import json
import math
import struct
import zipfile
import zlib

import cv2
import numpy as np
import pytest
from faster_coco_eval.core import mask as coco_masks

from foveate.core.errors import InvalidInput
from tests import labelled, pictures
from tests.core.datasets.reading import objects, read, reasons
from tests.labelled import BOX, OTHER, PHOTO

__all__ = ["read"]

TURNED = [45, 0, 95, 85]  # `BOX` after a quarter turn about its centre, clipped
YOLO_ROW = "0 0.35 0.35 0.5 0.5"
ROTATION = "<attributes><attribute><name>rotation</name><value>90</value></attribute></attributes>"
ROBNDBOX = f"<robndbox><cx>70</cx><cy>35</cy><w>100</w><h>50</h><angle>{math.pi / 2}</angle></robndbox>"
VIA_ELLIPSE = {"name": "ellipse", "cx": 70, "cy": 35, "rx": 25, "ry": 50, "theta": math.pi / 2}


@pytest.mark.parametrize(
    ("file", "content", "box"),
    [
        ("a.json", labelled.coco({"bbox": [0.1, 0.1, 0.5, 0.5]}), BOX),
        ("a.json", labelled.coco({"bbox": [20, 10, 100, 50], "attributes": {"rotation": 90}}), TURNED),
        ("a.b.xml", labelled.voc(corners=BOX, inside=ROTATION), TURNED),
        ("a.b.xml", f"<annotation><object><name>cat</name>{ROBNDBOX}</object></annotation>", TURNED),
        (
            "a.xml",
            labelled.cvat('<box label="cat" xtl="20" ytl="10" xbr="120" ybr="60" rotation="90"/>'),
            TURNED,
        ),
        ("a.xml", labelled.cvat('<ellipse label="cat" cx="70" cy="35" rx="50" ry="25"/>'), BOX),
        ("a.xml", labelled.cvat('<polygon label="cat" points="20,10;120,10;50,60"/>'), BOX),
        (
            "a.xml",
            labelled.cvat('<mask label="cat" rle="0, 5000" left="20" top="10" width="100" height="50"/>'),
            BOX,
        ),
        ("a.json", labelled.via(VIA_ELLIPSE), BOX),
        ("a.json", labelled.via(attributes={"quality": "good", "class": {"cat": True, "dog": False}}), BOX),
        ("a.json", f'{{"_via_settings": {{}}, "_via_img_metadata": {labelled.via()}}}', BOX),
        ("a.csv", labelled.via_csv(), BOX),
        ("a.b.txt", labelled.kitti() + labelled.kitti("DontCare", "130 10 190 60"), BOX),
    ],
    ids=lambda value: str(value)[:8],
)
def test_a_shape_gives_the_box_around_it(read, file, content, box):
    assert objects(read({file: content, "a.b.jpg": PHOTO})) == [("cat", box)]


@pytest.mark.parametrize("rest", ["7", "0.9 7", "0.2 0.2 2 0.5 0.5 1", "0.2 0.2 0.5 0.5 0.5 0.2 0.2 0.5"])
def test_track_ids_and_keypoints_are_no_polygon(read, rest):
    dataset = read({"a.b.txt": f"{YOLO_ROW} {rest}\n", "a.b.jpg": PHOTO})
    assert (objects(dataset), dataset.examples[0].outlines) == ([("0", BOX)], ())


@pytest.mark.parametrize("seed", range(12))
def test_a_run_length_mask_keeps_every_pixel(read, seed):
    blobs = cv2.resize(np.random.default_rng(seed).random((6, 12)), (200, 100), interpolation=cv2.INTER_CUBIC)
    mask = np.asfortranarray(blobs > 0.35 + 0.03 * seed, np.uint8)
    runs = coco_masks.encode(mask)
    shape = {"segmentation": runs | {"counts": runs["counts"].decode()}, "iscrowd": 1}
    [example] = read({"a.json": labelled.coco(shape), "a.b.jpg": PHOTO}).examples
    polygons = [polygon.ravel().tolist() for polygon in example.outlines[0]]
    assert np.array_equal(
        coco_masks.decode(coco_masks.merge(coco_masks.frPyObjects(polygons, 100, 200))), mask
    )


def test_a_mask_beside_individuals_is_a_crowd_unless_cvat_wrote_it(read):
    mask = {"segmentation": {"counts": [1000, 50, 18950], "size": [100, 200]}, "iscrowd": 1}
    for more, count in ({}, 1), ({"attributes": {"occluded": False}}, 2):
        labels = labelled.coco({"bbox": [20, 10, 100, 50]}, mask | more)
        assert read({"a.json": labels, "a.b.jpg": PHOTO}).boxes == count


def test_the_latest_of_label_studios_annotations_counts(read):
    def task(id, day, count):
        box = {"y": 10, "width": 5, "height": 50, "rectanglelabels": ["cat"]}
        about = {"image": "a.b.jpg", "annotation_id": id, "updated_at": f"2024-01-0{day}T00:00:00Z"}
        return about | {"label": [box | {"x": 10 * i} for i in range(count)]}

    assert read({"min.json": json.dumps([task(1, 3, 1), task(2, 2, 4)]), "a.b.jpg": PHOTO}).boxes == 1


def test_boxes_from_a_tool_that_obeys_xmp_are_turned_back(read):
    photo = pictures.saved(np.zeros((100, 200, 3), np.uint8), "JPEG", xmp=b'<x tiff:Orientation="6"/>')
    labels = labelled.coco({"bbox": [40, 20, 50, 100]}, image={"width": 100, "height": 200})
    assert objects(read({"a.json": labels, "a.b.jpg": photo})) == [("cat", BOX)]


@pytest.mark.parametrize(
    ("label_file", "image"), [("0a1b2c3d__my cat", "my cat"), ("0a1b2c3d-caf%C3%A9%201", "café 1")]
)
def test_label_studios_names_find_their_images(read, label_file, image):
    dataset = read({f"labels/{label_file}.txt": YOLO_ROW, f"images/{image}.jpg": PHOTO})
    assert objects(dataset) == [("0", BOX)]


def test_a_label_file_without_an_image_leaves_no_photo_a_negative(read):
    files = {
        "labels/a.txt": YOLO_ROW,
        "images/a.jpg": PHOTO,
        "labels/old.txt": YOLO_ROW,
        "images/new.jpg": OTHER,
    }
    dataset = read(files)
    assert [example.name for example in dataset.examples] == ["images/a.jpg"]
    assert "labels/old.txt may be meant for it" in reasons(dataset)


@pytest.mark.parametrize(
    ("file", "content"),
    [
        ("boxes/1.txt", "cat 20 10 120 60 x\n"),
        ("boxes/gone.txt", YOLO_ROW),
        ("out.manifest", '{"source-ref": "1.jpg", "boxes": [{"left": 20, "top": 10}]}'),
        ("boxes/1.json", '{"objects": [{"points": {"exterior": [[20, 10], [120, 60]]}}]}'),
        ("labels/1.txt", ""),
        ("truth.mat", b"MATLAB 5.0"),
    ],
)
def test_labels_that_cannot_be_used_never_make_classes_of_the_folders(read, file, content):
    with pytest.raises(InvalidInput, match=f"{file}.*COCO.*KITTI"):
        read({"left/1.jpg": PHOTO, "right/2.jpg": OTHER, file: content})


def test_masks_are_no_class_but_notes_do_no_harm(read):
    with pytest.raises(InvalidInput, match=r"masks/1\.jpg"):
        read({"images/1.jpg": PHOTO, "masks/1.jpg": OTHER})
    notes = {
        "README.txt": "Taken in 2021, 2022 and 2023.",
        "cat/1.txt": "a cat",
        "about.json": '{"by": "me"}',
    }
    assert read({"cat/1.jpg": PHOTO, "dog/2.jpg": OTHER} | notes).format == "folders"


def test_class_folders_in_a_legacy_code_page_are_refused(read):
    legacy = pictures.zipped({"ABCD/1.jpg": PHOTO, "dog/2.jpg": OTHER}).replace(
        b"ABCD/", "螺丝/".encode("gbk")
    )
    with pytest.raises(InvalidInput, match=r"UTF-8 names.*zipfile -c"):
        read(legacy)


def test_a_legacy_name_is_read_from_its_unicode_field(read):
    raw, name = "螺丝/1.jpg".encode("gbk"), "螺丝/1.jpg".encode()
    entry = zipfile.ZipInfo("ABCD/1.jpg")
    entry.extra = struct.pack("<HHBI", 0x7075, 5 + len(name), 1, zlib.crc32(raw)) + name
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr(entry, PHOTO)
    assert read(file.getvalue().replace(b"ABCD/1.jpg", raw)).examples[0].labels == ("螺丝",)


YOLO_SET = {"images/a.jpg": PHOTO, "images/b.jpg": OTHER, "labels/a.txt": YOLO_ROW, "labels/b.txt": YOLO_ROW}
VOC_SET = {"JPEGImages/a.jpg": PHOTO, "JPEGImages/b.jpg": OTHER} | {
    f"Annotations/{n}.xml": labelled.voc() for n in "ab"
}


@pytest.mark.parametrize(
    "files",
    [
        YOLO_SET
        | {
            "data.yaml": "names: [cat]\ntrain: x.txt\nval: y.txt",
            "x.txt": "./images/a.jpg",
            "y.txt": "C:\\set\\images\\b.jpg",
        },
        YOLO_SET
        | {
            "obj.data": "train = data/x.txt\nvalid = data/y.txt",
            "x.txt": "images/a.jpg",
            "y.txt": "data/images/b.jpg",
        },
        VOC_SET
        | {
            f"ImageSets/Main/{name}.txt": ids
            for name, ids in [("train", "a"), ("val", "b"), ("trainval", "a\nb")]
        },
        {
            "obj_train_data/a.jpg": PHOTO,
            "obj_train_data/a.txt": YOLO_ROW,
            "obj_valid_data/b.jpg": OTHER,
            "obj_valid_data/b.txt": YOLO_ROW,
        },
        {
            "train.xml": labelled.cvat(name="a.jpg", subset="Train"),
            "images/Train/a.jpg": PHOTO,
            "x.xml": labelled.cvat(name="a.jpg", subset="Validation"),
            "images/Validation/a.jpg": OTHER,
        },
    ],
    ids=["yaml", "darknet", "voc", "cvat folders", "cvat subsets"],
)
def test_a_listed_split_is_kept(read, files):
    assert {each.read(): each.split for each in read(files).examples} == {PHOTO: "train", OTHER: "validation"}


def test_via_asks_which_attribute_is_the_label(read):
    with pytest.raises(InvalidInput, match="'colour' or 'size'"):
        read({"a.json": labelled.via(attributes={"size": "big", "colour": "red"}), "a.b.jpg": PHOTO})
