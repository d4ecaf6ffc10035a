"""The papers' own figures, under the names that the trials give theirs."""

from benchmarks.experiments.data import CONDITIONS
from benchmarks.experiments.measures import Figures

# Tables 1, 2 and 4 to 7 of the 2018 paper: orders 1, 2, 4 and 8 on black, then on noise.
TABLES = {
    ("paper", "localisation accuracy"): (88.63, 89.23, 89.04, 87.04, 83.14, 84.09, 84.42, 83.63),
    ("paper", "overlap"): (90.26, 93.09, 94.23, 93.87, 85.63, 89.22, 91.00, 91.36),
    ("paper", "located"): (100.00, 98.24, 97.62, 95.91, 100.00, 99.98, 99.48, 93.51),
    ("paper", "clutter"): (0.00, 0.78, 2.91, 10.25, 0.00, 0.82, 3.07, 10.33),
    ("paper", "hits"): (1.11, 2.17, 4.31, 8.53, 1.22, 2.35, 4.59, 8.55),
    ("paper", "paper CDR"): (64.65, 51.01, 43.60, 37.18, 39.51, 34.57, 32.32, 29.44),
    ("paper", "paper recall"): (71.76, 55.35, 46.98, 39.64, 48.20, 40.62, 37.09, 31.46),
    ("HOG", "paper CDR"): (19.35, 18.57, 19.54, 20.78, 4.90, 6.18, 7.60, 9.63),
    ("LBP", "paper CDR"): (18.28, 17.16, 18.84, 23.26, 12.04, 13.54, 14.31, 15.13),
    ("Haar", "paper CDR"): (18.73, 17.90, 17.83, 20.00, 8.13, 10.28, 12.62, 15.14),
    ("HOG", "paper recall"): (47.03, 41.05, 35.63, 27.99, 44.24, 37.11, 30.45, 25.15),
    ("LBP", "paper recall"): (42.88, 36.92, 31.99, 25.15, 39.58, 35.45, 31.63, 25.51),
    ("Haar", "paper recall"): (59.34, 52.48, 47.36, 36.80, 56.12, 48.15, 41.50, 33.60),
    ("NCC mean", "paper CDR"): (10.06, 13.80, 17.96, 21.72, 2.51, 4.15, 7.04, 11.08),
    ("NCC max", "paper CDR"): (15.52, 20.48, 30.57, 45.52, 6.26, 9.33, 14.85, 21.99),
    ("SSD mean", "paper CDR"): (1.94, 6.46, 12.39, 19.13, 0.08, 0.10, 0.29, 0.86),
    ("SSD max", "paper CDR"): (3.25, 6.62, 12.51, 22.14, 1.90, 3.02, 5.08, 9.18),
    ("NCC mean", "paper recall"): (100.00, 69.08, 44.92, 27.16, 32.83, 27.25, 23.31, 17.13),
    ("NCC max", "paper recall"): (97.58, 84.63, 69.81, 54.10, 44.00, 35.83, 31.56, 24.68),
    ("SSD mean", "paper recall"): (31.58, 33.54, 30.00, 23.55, 8.25, 9.34, 9.77, 10.31),
    ("SSD max", "paper recall"): (81.67, 59.75, 43.44, 32.50, 29.33, 25.21, 21.77, 18.93),
}
SINGLE_OBJECTS = {"single": 91.13, "shifted": 73.23, "no attention": 10.04}
FEATURES = {
    "Colour patches, RGB": 42.9,
    "Colour patches, I1I2I3": 43.1,
    "Colour patches, UVW": 43.5,
    "Colour patches, Lab": 45.4,
    "RSCCM, RGB": 39.2,
    "RSCCM, I1I2I3": 41.6,
    "RSCCM, UVW": 43.4,
    "RSCCM, Lab": 44.4,
    "Grey patches": 39.8,
    "GLC": 40.6,
    "GLD": 45.7,
    "No HTM, RGB": 39.2,
    "No HTM, grey": 41.2,
}


def figures(method: str) -> Figures:
    if method == "2013":
        return FEATURES
    return (SINGLE_OBJECTS if method == "paper" else {}) | {
        f"{ground} {order} {measure}": value
        for (whose, measure), values in TABLES.items()
        for (ground, order), value in zip(CONDITIONS, values, strict=True)
        if whose == method
    }
