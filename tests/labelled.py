"""One photo with one box, as each labelling tool writes it."""

import json

import numpy as np

from tests import pictures

PHOTO, OTHER = (pictures.jpeg(pictures.ground(np.random.default_rng(seed), (200, 100))) for seed in (0, 1))
CSV_HEADER = "filename,width,height,class,xmin,ymin,xmax,ymax\n"
BOX = [20, 10, 120, 60]


def coco(*annotations, label="cat", image=(), categories=None):
    shapes = annotations or [{"bbox": [20, 10, 100, 50]}]
    return json.dumps(
        {
            "images": [{"id": 7, "file_name": "a.b.jpg", "width": 200, "height": 100} | dict(image)],
            "categories": categories or [{"id": 0, "name": "unused parent"}, {"id": 90, "name": label}],
            "annotations": [{"image_id": 7, "category_id": 90} | shape for shape in shapes],
        }
    )


def voc(label="cat", corners=(21, 11, 120, 60), size=(200, 100), inside=""):
    box = "".join(f"<{k}>{v}</{k}>" for k, v in zip(("xmin", "ymin", "xmax", "ymax"), corners, strict=True))
    return (
        "<annotation><filename>stale.jpg</filename>\n"
        f"<size><width>{size[0]}</width><height>{size[1]}</height></size>\n"
        f"<object>{inside}<name><![CDATA[{label}]]></name><bndbox>{box}</bndbox></object></annotation>"
    )


def labelme(*shapes, label="cat", **fields):
    shapes = shapes or [{"shape_type": "rectangle", "points": [[120, 60], [20, 10]]}]
    return json.dumps(
        {"imagePath": "..\\old\\a.b.jpg", "shapes": [{"label": label} | s for s in shapes]} | fields
    )


def label_studio(label="cat", image="/data/upload/3/0a1b2c3d-a.b.jpg", **value):
    value = {"x": 10, "y": 10, "width": 50, "height": 50, "rectanglelabels": [label]} | value
    result = {"original_width": 200, "original_height": 100, "value": value}
    return json.dumps([{"data": {"image": image}, "annotations": [{"result": [result]}]}])


def every_format(label="cat"):
    return {
        "coco": {"annotations/all.json": coco(label=label), "pictures/a.b.jpg": PHOTO},
        "voc": {"Annotations/a.b.xml": voc(label), "JPEGImages/a.b.JPG": PHOTO},
        "labelme": {"a.b.json": labelme(label=label), "a.b.jpg": PHOTO},
        "label_studio": {"export.json": label_studio(label), "images/a.b.jpg": PHOTO},
        "csv": {
            "boxes.csv": f"{CSV_HEADER}a.b.jpg,200,100,{label},20,10,120,60\n",
            "a.b.jpg": PHOTO,
        },
        "yolo": {
            "my set.yaml": f"train: ../train/images\ndownload: exit 1\nnames:\n  - dog\n  - {label}\n",
            "train/labels/a.b.txt": "1 0.35 0.35 0.5 0.5\n\n",
            "train/images/a.b.jpg": PHOTO,
        },
    }
