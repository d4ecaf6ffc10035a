"""One trial of the 2013 paper's table 1: a one-level HTM and 1-NN for each feature, on a half split."""

from typing import get_args

import numpy as np
from sklearn.neighbors import KNeighborsClassifier

from benchmarks.experiments import data
from benchmarks.experiments.data import Views
from benchmarks.experiments.measures import Figures, percent
from foveate.core.htm.network import Sensor
from foveate.core.imaging.images import Picture
from foveate.core.recipes.paper import PaperRecipe
from foveate.core.sensors.colour import ColourPatches, Rsccm
from foveate.core.sensors.spaces import Space, grey
from foveate.core.sensors.texture import Glc, Gld, GreyPatches

SPACES = dict(zip(("RGB", "I1I2I3", "UVW", "Lab"), get_args(Space), strict=True))
SENSORS: dict[str, Sensor] = {
    **{f"Colour patches, {name}": ColourPatches(space=space) for name, space in SPACES.items()},
    **{f"RSCCM, {name}": Rsccm(space=space) for name, space in SPACES.items()},
    "Grey patches": GreyPatches(),
    "GLC": Glc(),
    "GLD": Gld(),
    "GLD as a patch": Gld(form="patch"),
    "GLD as statistics": Gld(form="statistics"),
}


def classify(views: Views, seed: int) -> dict[str, Figures]:
    train, test = data.split(views, 1, 0.5, np.random.default_rng(seed))
    answers = {}
    for name, sensor in SENSORS.items():
        recipe = PaperRecipe(sensors=(sensor,), neighbours=1)
        detector = recipe.learn_windows(train.rgb, train.label_ids, train.names, np.random.default_rng(seed))
        answers[name] = [detector.classify(Picture.of(rgb)).argmax() for rgb in test.rgb]
    for name, pixels in (("No HTM, RGB", np.asarray), ("No HTM, grey", grey)):
        known, unknown = (np.array([pixels(rgb).ravel() for rgb in v.rgb], np.float32) for v in (train, test))
        answers[name] = KNeighborsClassifier(1).fit(known, train.label_ids).predict(unknown)
    return {"2013": {k: percent(np.equal(v, test.label_ids).sum(), len(test)) for k, v in answers.items()}}
