"""One photo with one box, as each labelling tool writes it."""

import csv
import io
import json
from xml.sax.saxutils import quoteattr

import numpy as np

from tests import pictures

PHOTO, OTHER = (pictures.jpeg(pictures.ground(np.random.default_rng(seed), (200, 100))) for seed in (0, 1))
CSV_HEADER = "filename,width,height,class,xmin,ymin,xmax,ymax\n"
BOX = [20, 10, 120, 60]
VIA_BOX = {"name": "rect", "x": 20, "y": 10, "width": 100, "height": 50}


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


def cvat(*shapes, label="cat", name="a.b.jpg", subset=""):
    drawn = "".join(shapes) or f'<box label={quoteattr(label)} xtl="20" ytl="10" xbr="120" ybr="60"/>'
    image = f'<image id="0" name="{name}" subset="{subset}" width="200" height="100">{drawn}</image>'
    return f"<annotations><version>1.1</version>{image}</annotations>"


def createml(label="cat"):
    box = {"label": label, "coordinates": {"x": 70, "y": 35, "width": 100, "height": 50}}
    return json.dumps([{"image": "a.b.jpg", "annotations": [box]}])


def via(*shapes, attributes=(("kind", "cat"),)):
    regions = [{"shape_attributes": s, "region_attributes": dict(attributes)} for s in shapes or [VIA_BOX]]
    return json.dumps({"a.b.jpg123": {"filename": "a.b.jpg", "size": 123, "regions": regions}})


def via_csv(label="cat"):
    file = io.StringIO()
    header = (
        "filename,file_size,file_attributes,region_count,region_id,region_shape_attributes,region_attributes"
    )
    cells = json.dumps(VIA_BOX), json.dumps({"kind": label}, ensure_ascii=False)
    csv.writer(file).writerows([header.split(","), ["a.b.jpg", 123, "{}", 1, 0, *cells]])
    return file.getvalue()


def kitti(label="cat", box="20.00 10.00 120.00 60.00"):
    return f"{label} 0.00 0 -1.58 {box} 1.65 1.67 3.64 -0.65 1.71 46.70 -1.59\n"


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
        "cvat": {"annotations.xml": cvat(label=label), "images/a.b.jpg": PHOTO},
        "createml": {"_annotations.createml.json": createml(label), "a.b.jpg": PHOTO},
        "via": {"via_region_data.json": via(attributes={"kind": label}), "a.b.jpg": PHOTO},
        "kitti": {"training/label_2/a.b.txt": kitti(label), "training/image_2/a.b.jpg": PHOTO},
        "yolo": {
            "my set.yaml": f"train: ../train/images\ndownload: exit 1\nnames:\n  - dog\n  - {label}\n",
            "train/labels/a.b.txt": "1 0.35 0.35 0.5 0.5\n\n",
            "train/images/a.b.jpg": PHOTO,
        },
    }
