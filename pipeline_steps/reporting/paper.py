"""The figures that Zhang et al. (2022) report, in percent, at 5 ways and 1 shot."""

Figures = tuple[float | None, float | None, float | None]  # base, novel, H-mean

# LRW audio H, video H, audio-visual base, novel and H; then LRW-1000 base, novel and H.
TABLE_1: dict[str, tuple[float | None, ...]] = {
    "lstm": (32.20, 8.00, 97.09, 23.76, 37.22, 71.34, 0.03, 0.07),
    "gru": (37.01, 10.58, 97.44, 27.35, 41.71, 71.34, 0.05, 0.09),
    "mstcn": (62.29, 19.06, 80.96, 51.28, 61.76, 71.55, 0.33, 0.63),
    "maml": (35.49, 10.25, 40.09, 66.70, 49.20, 29.40, 23.21, 25.83),
    "bootstrapped-maml": (33.75, 6.52, 35.29, 64.20, 45.17, 28.15, 27.98, 28.09),
    "protonet": (39.95, 14.40, 96.33, 39.23, 54.79, 69.33, 0.76, 1.47),
    "matchingnet": (36.76, 12.09, 94.54, 36.57, 52.31, 68.42, 0.95, 1.89),
    "metaoptnet": (43.81, 19.59, 88.20, 47.06, 60.73, 69.01, 1.79, 3.44),
    "deepemd": (None, 27.02, 82.53, 16.43, 27.02, 64.54, 0.80, 1.56),
    "feat": (49.90, 25.75, 96.26, 54.52, 68.83, 71.69, 2.62, 4.89),
    "dfsl": (72.13, 42.56, 66.10, 84.62, 73.81, 31.68, 68.72, 42.56),
    "castle": (75.48, 34.68, 73.50, 90.20, 80.74, 11.13, 54.07, 17.84),
    "protocat-released": (84.18, 74.55, 93.37, 91.20, 92.13, 49.70, 38.27, 42.25),
    "protocat-plus-released": (84.18, 74.55, 93.18, 90.16, 91.49, 54.55, 38.16, 43.88),
}
TABLE_2: dict[str, Figures] = {
    "no-transformation": (92.60, 44.51, 59.53),
    "intra-modal-only": (91.79, 89.55, 90.42),
    "intra-and-cross-modal": (93.37, 91.20, 92.13),
    "novel-only": (67.55, 83.41, 74.36),
    "base-only": (86.58, 72.68, 78.85),
    "novel-and-base": (93.37, 91.20, 92.13),
}
NOTHING = (None, None, None)


def table1(corpus: str, method: str, modality: str) -> Figures:
    row = TABLE_1.get(method, (None,) * 8)
    return {
        ("lrw", "audio"): (None, None, row[0]),
        ("lrw", "video"): (None, None, row[1]),
        ("lrw", "audio-visual"): (row[2], row[3], row[4]),
        ("lrw1000", "audio-visual"): (row[5], row[6], row[7]),
    }.get((corpus, modality), NOTHING)


def table2(corpus: str, variant: str) -> Figures:
    return TABLE_2.get(variant, NOTHING) if corpus == "lrw" else NOTHING
