"""Loading the authors' checkpoints, by translating our tensor names into theirs."""

import pickle
import re
from collections.abc import Mapping
from pathlib import Path

import torch
from torch import Tensor, nn

from protocat.encoders import Encoder
from protocat.errors import InputError

ATTENTION = [
    (r"query\.", "w_qs."),
    (r"key\.", "w_ks."),
    (r"value\.", "w_vs."),
    (r"output\.", "fc."),
    (r"\bnorm\.", "layer_norm."),
]
HEAD_NAMES = [
    (r"^base\.", "share_prototypes_"),
    (r"feed_forward\.inner", "layer_stack.0.pos_ffn.w_1"),
    (r"feed_forward\.output", "layer_stack.0.pos_ffn.w_2"),
    (r"feed_forward", "layer_stack.0.pos_ffn"),
    (r"attention", "layer_stack.0.slf_attn"),
    (r"across", "decoder.layer_stack.0.enc_attn"),
    (r"^adapters\.cross\.(?=(en|de)coder)", "trans_1."),
    (r"^adapters\.cross", "slf_attn_crs"),
    (r"^adapters\.", "slf_attn_"),
    *ATTENTION,
]
BLOCK_NAMES = [
    (r"first\.conv", "conv1"),
    (r"first\.norm", "bn1"),
    (r"second\.conv", "conv2"),
    (r"second\.norm", "bn2"),
    (r"shortcut\.conv", "downsample.0"),
    (r"shortcut\.norm", "downsample.1"),
    (r"backend\.rnn", "gru"),  # also where it is an LSTM
]
# Constants of ours that the release has no tensor for.
NOT_STORED = ("log_tau", "insertion", "num_batches_tracked")


def renamed(name: str, rules: list[tuple[str, str]]) -> str:
    for ours, theirs in rules:
        name = re.sub(ours, theirs, name)
    return name


def encoder_name(stream: str, name: str) -> str:
    stem, trunk = ("frontend3D", "resnet18") if stream == "video" else ("frontend1D", "resnet")
    name = re.sub(
        r"frontend\.trunk\.(\d+)",
        lambda block: f"{stream}_cnn.{trunk}.layer{int(block[1]) // 2 + 1}.{int(block[1]) % 2}",
        name,
    )
    front = [
        (r"frontend\.stem\.conv", f"{stream}_cnn.{stem}.0"),
        (r"frontend\.stem\.norm", f"{stream}_cnn.{stem}.1"),
        (r"frontend\.activation", f"{stream}_cnn.{stem}.2"),
        (r"frontend\.norm", f"{stream}_cnn.{trunk}.bn"),
    ]
    return renamed(name, front + BLOCK_NAMES)


class Checkpoint:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self.tensors = flattened(torch.load(path, "cpu", weights_only=True))
        except (pickle.UnpicklingError, RuntimeError, EOFError, OSError, KeyError) as error:
            raise InputError(
                f"{path}: not a checkpoint of plain tensors, or damaged ({type(error).__name__})"
            ) from None

    def load_encoder(self, encoder: nn.Module, stream: str) -> None:
        other = "encoder_audio." if stream == "video" else "encoder_video."
        tensors = {name: tensor for name, tensor in self.tensors.items() if other not in name}
        self.load(
            encoder, {name: encoder_name(stream, name) for name in encoder.state_dict()}, tensors
        )

    def pretrained(self, encoder: Encoder, stream: str, base_words: int | None) -> nn.ModuleDict:
        """What pre-training would have saved: `encoder`, loaded, and the file's classifier.

        Its rows are the authors' base words in sorted order. `base_words` is their number, or
        None where the corpus has other base words, and then the classifier is left out.
        """
        self.load_encoder(encoder, stream)
        model = nn.ModuleDict({"encoders": encoder})
        if base_words and any(name.endswith("v_cls.weight") for name in self.tensors):
            model["head"] = nn.Linear(encoder.dim, base_words)
            self.load(model["head"], {"weight": "v_cls.weight", "bias": "v_cls.bias"}, self.tensors)
        return model

    def load_head(self, head: nn.Module) -> None:
        self.load(
            head, {name: renamed(name, HEAD_NAMES) for name in head.state_dict()}, self.tensors
        )

    def load(self, module: nn.Module, names: dict[str, str], tensors: dict[str, Tensor]) -> None:
        """Match by the ends of names, since prefixes vary, and name whatever does not fit."""
        state, problems = module.state_dict(), []
        for ours, theirs in names.items():
            if ours.endswith(NOT_STORED):
                continue
            found = [tensors[name] for name in tensors if f".{name}".endswith(f".{theirs}")]
            if len(found) != 1:
                problems.append(f"{theirs} is {'ambiguous' if found else 'missing'}")
            elif found[0].squeeze().shape != state[ours].squeeze().shape:
                problems.append(
                    f"{theirs} is {list(found[0].shape)}, not {list(state[ours].shape)}"
                )
            else:
                state[ours] = found[0].reshape(state[ours].shape)
        if problems:
            more = f"; and {len(problems) - 5} more" if len(problems) > 5 else ""
            raise InputError(
                f"{self.path}: does not fit the model: {'; '.join(problems[:5])}{more}"
            )
        module.load_state_dict(state)


def flattened(saved: object, prefix: str = "") -> dict[str, Tensor]:
    """Every tensor in nested dictionaries, without the `module.` that data parallelism adds."""
    if isinstance(saved, Tensor):
        return {re.sub(r"\bmodule\.", "", prefix[1:]): saved}
    if not isinstance(saved, Mapping):
        return {}
    parts = (flattened(value, f"{prefix}.{name}") for name, value in saved.items())
    return {name: tensor for part in parts for name, tensor in part.items()}
