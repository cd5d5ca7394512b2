"""The bytes that a job will leave on the disk."""

import torch
from torch import nn

from pipeline_steps.corpora import adapter_of
from pipeline_steps.corpora.adapter import Extent
from pipeline_steps.doctor.probes import head_of, sizes_of
from pipeline_steps.graph.jobs import Job
from pipeline_steps.graph.work import Operation, encoders_of
from pipeline_steps.specs.evaluate import Evaluate
from pipeline_steps.specs.prepare import Acquire, WriteShards
from pipeline_steps.specs.train import Embed, EncoderSpec, MethodSpec
from protocat.encoders import Encoder

FRAME_BYTES = 2600  # a mouth's JPEG and its 40 ms of sound
EPISODE_BYTES = 30


def weight_bytes(module: nn.Module) -> int:
    return sum(tensor.nbytes for tensor in module.state_dict().values())


def bytes_of(job: Job, extent: Extent) -> float:
    """Models are built with no storage, so that their size costs nothing here."""
    with torch.device("meta"):
        match spec := job.spec:
            case Acquire() if not (adapter := adapter_of(spec)).raw_files():
                generated = adapter.synthetic * extent.clips * extent.frames * FRAME_BYTES
                return extent.download + generated
            case WriteShards():
                return extent.clips * extent.frames * FRAME_BYTES
            case EncoderSpec():
                return weight_bytes(Encoder(spec.stream, spec.encoder, extent.frames))
            case Embed() if isinstance(source := job.inputs["encoder"].spec, EncoderSpec):
                sizes = sizes_of({spec.stream: source.encoder}, extent, both_depths=True)
                front = sizes.fronts.get(spec.stream, 0)
                width = {"frontend": front or sizes.dim, "backend": sizes.dim}
                clips = sum(getattr(extent, part) for part in spec.parts) * len(spec.conditions)
                return 2 * clips * sizes.frames * width.get(spec.layer, front + sizes.dim)
            case MethodSpec():
                return sum(model_bytes(job, spec, name, extent) for name in spec.modalities)
            case Evaluate():
                return 3 * EPISODE_BYTES * sum(case.episodes for case in spec.cases)
    return 0


def model_bytes(job: Job, spec: MethodSpec, modality: str, extent: Extent) -> int:
    encoders = encoders_of(job, modality)
    parts: list[nn.Module] = [head_of(Operation("prime", encoders=encoders, spec=spec), extent)]
    if spec.trainable != "head":
        parts += [Encoder(stream, config, extent.frames) for stream, config in encoders.items()]
    return sum(map(weight_bytes, parts))
