"""The baselines: each stage done in the straightforward way, as in the authors' release.

They compute what the pipeline computes, from the same weights; tests/test_benchmarks.py shows it.
"""

import copy
import pickle
import random
import subprocess
from pathlib import Path

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from imageio_ffmpeg import get_ffmpeg_exe
from torch import Tensor, nn

from protocat.encoders import Encoder
from protocat.encoders.frontends import VideoFrontend
from protocat.methods.base import Batch
from protocat.methods.protocat import SETS, ProtoCAT
from protocat.methods.protocat_plus import Translator


def prepare(video: Path, target: Path) -> None:
    """OpenCV frames, a colour JPEG for each, and an ffmpeg process for the sound."""
    capture, frames = cv2.VideoCapture(str(video)), []
    while (frame := capture.read()[1]) is not None:
        frames.append(
            cv2.imencode(".jpg", frame[115:211, 79:175], [cv2.IMWRITE_JPEG_QUALITY, 85])[1]
        )
    command = [
        get_ffmpeg_exe(),
        "-nostdin",
        "-v",
        "error",
        "-i",
        str(video),
        "-f",
        "f32le",
        "-ar",
        "16000",
        "-",
    ]
    sound = np.frombuffer(subprocess.check_output(command), np.float32)[-19_456:]
    target.write_bytes(pickle.dumps({"video": frames, "audio": sound}))


def load(paths: list[Path]) -> tuple[Tensor, Tensor]:
    videos, sounds = [], []
    for path in paths:
        clip = pickle.loads(path.read_bytes())
        video = (
            np.stack([cv2.imdecode(frame, cv2.IMREAD_GRAYSCALE) for frame in clip["video"]]) / 255
        )
        top, left = random.randint(0, 8), random.randint(0, 8)
        video = video[:, top : top + 88, left : left + 88]
        videos.append(
            torch.FloatTensor(np.ascontiguousarray(video[..., :: random.choice([1, -1])]))
        )
        sounds.append(
            torch.from_numpy((clip["audio"] - clip["audio"].mean()) / clip["audio"].std())
        )
    return torch.stack(videos), torch.stack(sounds)


class PlainEncoder(nn.Module):
    """Eager modules in the default layout, with batch norm apart and a 3-D video stem."""

    def __init__(self, encoder: Encoder) -> None:
        super().__init__()
        self.encoder = copy.deepcopy(encoder).to(memory_format=torch.contiguous_format)

    def forward(self, clips: Tensor) -> Tensor:
        front = self.encoder.frontend
        if not isinstance(front, VideoFrontend):
            return self.encoder(clips)
        clips = front.prepared(clips)
        x = F.conv3d(clips[:, None], front.stem.conv.weight[:, None], None, (1, 2, 2), (2, 3, 3))
        x = front.stem.norm(x.flatten(2, 3)).view_as(x).relu()
        x = (
            F.max_pool3d(x, (1, 3, 3), (1, 2, 2), (0, 1, 1))
            .transpose(1, 2)
            .flatten(0, 1)
            .contiguous()
        )
        x = front.norm(front.trunk(x).mean(dim=(2, 3))).unflatten(0, clips.shape[:2])
        return self.encoder.backend(self.encoder.dropout(x))


def dense(layer: nn.Linear, x: Tensor) -> Tensor:
    return F.linear(x, layer.weight, layer.bias)


def attend(block: nn.Module, rows: Tensor, context: Tensor) -> Tensor:
    if block.over == "classes":
        rows, context = rows.transpose(0, 1), context.transpose(0, 1)
    scores = dense(block.query, rows) @ dense(block.key, context).mT / rows.shape[-1] ** 0.5
    rows = block.norm(
        rows
        + block.dropout(dense(block.output, block.softmax(scores) @ dense(block.value, context)))
    )
    return rows.transpose(0, 1) if block.over == "classes" else rows


def attend_in_heads(block: nn.Module, rows: Tensor, context: Tensor) -> Tensor:
    """[groups, length, d]."""
    queries, keys, values = (
        x.unflatten(-1, (4, -1)).transpose(1, 2)
        for x in (dense(block.query, rows), dense(block.key, context), dense(block.value, context))
    )
    mixed = torch.softmax(queries @ keys.mT / keys.shape[-1] ** 0.5, dim=-1) @ values
    return block.norm(rows + dense(block.output, mixed.transpose(1, 2).flatten(2)))


def translate(model: Translator, audio: Tensor, video: Tensor, base: int) -> Tensor:
    def feed(block: nn.Module, rows: Tensor) -> Tensor:
        return block.norm(rows + dense(block.output, dense(block.inner, rows).relu()))

    marks = model.insertion[(torch.arange(len(audio)) >= base).long()][:, None]
    source, target = model.encoder.norm(audio + marks), model.decoder.norm(video + marks)
    released = model.output is None
    source, target = (
        x.flatten(0, 1)[None] if released else x.transpose(0, 1) for x in (source, target)
    )
    memory = feed(
        model.encoder.feed_forward, attend_in_heads(model.encoder.attention, source, source)
    )
    rows = attend_in_heads(
        model.across, attend_in_heads(model.decoder.attention, target, target), memory
    )
    rows = feed(model.decoder.feed_forward, rows)
    return rows.view_as(video) if released else video + dense(model.output, rows.transpose(0, 1))


def head(model: ProtoCAT, episode: Batch) -> Tensor:
    """One episode: everything recomputed, and distances by broadcasting. [Q, classes]."""
    joint = {s: episode[s].join(base, episode[s].prototypes)[0] for s, base in model.base.items()}
    logits = []
    for name, block in model.adapters.items():
        rows, context = (joint[stream] for stream in SETS[name])
        if isinstance(block, Translator):
            prototypes = translate(block, rows, context, model.sizes.base)
        else:
            prototypes = attend(block, rows, context)
        query = episode[SETS[name][1]].query[0]
        logits.append(
            -((query[:, None] - prototypes) ** 2).sum(dim=-1).mean(dim=-1) / model.log_tau.exp()
        )
    return sum(logits) / len(logits)
