"""The registry. It names classes without importing them, so that planning needs no torch."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Entry:
    path: str  # "module:Class" in this package, or a user's "methods/NAME.py:Class"
    options: dict[str, Any] = field(default_factory=dict)
    backend: str | None = None  # of both encoders, in place of the common ones
    trains_encoders: bool = True  # where the `trainable` setting asks for it
    noisy_validation: bool = False  # fitted on validation episodes, some of them corrupted
    both_depths: bool = False  # reads the frozen front end's features too
    exportable: bool = False  # prototype-based, so that enrolment needs no training
    hears_phrases: bool = False  # takes clips of any length, and keeps no base words


def pretrained_only(backend: str) -> Entry:
    return Entry("protonet:ProtoNet", backend=backend, trains_encoders=False)


METHODS = {
    "lstm": pretrained_only("lstm"),
    "gru": pretrained_only("gru"),
    "mstcn": pretrained_only("mstcn"),
    "maml": Entry("maml:MAML"),
    "bootstrapped-maml": Entry("bootstrapped_maml:BootstrappedMAML"),
    "protonet": Entry("protonet:ProtoNet", exportable=True),
    "matchingnet": Entry("matchingnet:MatchingNet"),
    "metaoptnet": Entry("metaoptnet:MetaOptNet"),
    "deepemd": Entry("deepemd:DeepEMD"),
    "feat": Entry("feat:FEAT", exportable=True),
    "dfsl": Entry("dfsl:DFSL", exportable=True),
    "castle": Entry("castle:CASTLE", exportable=True),
    "protocat": Entry("protocat:ProtoCAT", exportable=True),
    "protocat-plus": Entry("protocat_plus:ProtoCATPlus", exportable=True),
    "protocat-released": Entry("protocat:ProtoCAT", {"released": True}, exportable=True),
    "protocat-plus-released": Entry(
        "protocat_plus:ProtoCATPlus", {"released": True}, exportable=True
    ),
    "protocat-robust": Entry(
        "protocat_robust:ProtoCATRobust",
        trains_encoders=False,
        noisy_validation=True,
        both_depths=True,
        exportable=True,
    ),
}

# The starter model's method. Having no base words, it is no row of the tables.
OTHER_METHODS = {"dtw": Entry("dtw:DTW", exportable=True, hears_phrases=True)}

# Table 2: options of `protocat`, each trained as that variant.
ABLATIONS: dict[str, dict[str, Any]] = {
    "no-transformation": {"transform": "none", "cross_modal": False},
    "intra-modal-only": {"cross_modal": False},
    "intra-and-cross-modal": {},
    "novel-only": {"transform": "novel"},
    "base-only": {"transform": "base"},
    "novel-and-base": {},
    "mean-of-probabilities": {"fuse": "probabilities"},
    "attention-over-frames": {"over": "frames"},
}
