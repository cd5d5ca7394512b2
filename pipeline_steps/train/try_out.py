"""Run the user's own code and options once on a little data, so that mistakes show at once."""

import inspect
import json
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import astuple
from typing import Any

import numpy as np
import torch
from pydantic import PydanticUserError, TypeAdapter, ValidationError

from pipeline_steps.fields import suggestion
from pipeline_steps.specs.train import TryOut
from pipeline_steps.step import Step, run
from pipeline_steps.store.clips import clips_of
from pipeline_steps.store.split import Split
from pipeline_steps.train.pretrain import take_statistics
from protocat.config import STREAMS, EncoderConfig, MetaRecipe
from protocat.data.embedding import Embeddings
from protocat.encoders import Encoder, for_inference
from protocat.encoders.base import Frontend
from protocat.errors import InputError
from protocat.evaluation.scoring import logits_of
from protocat.methods.base import Head, Method
from protocat.model import Architecture, Model
from protocat.registry import frontend_path, load_class, module_of, own_file
from protocat.training.metatraining import MetaTraining, Part

WAYS, CLIPS = 2, 4  # of the made-up episodes, and of each made-up word
GIVEN = {"self", "streams", "sizes", "config", "frames"}  # by us, and so not options


@contextmanager
def blaming(file: str) -> Iterator[None]:
    """Any failure as one line, at the last place in `file` that it passed through."""
    try:
        yield
    except Exception as error:
        if str(error).startswith(file):
            raise
        lines = [f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == file]
        place = f"{file}, line {lines[-1]}" if lines else file
        kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
        raise InputError(f"{place}: {kind}{error}") from None


def parameters_of(kind: type) -> Iterator[inspect.Parameter]:
    """Those of its constructor, and of any to which that passes `**options` on."""
    for parent in kind.__mro__:
        if "__init__" in vars(parent):
            if parent is torch.nn.Module:
                return
            parameters = inspect.signature(vars(parent)["__init__"]).parameters.values()
            yield from (p for p in parameters if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL))
            if all(p.kind != p.VAR_KEYWORD for p in parameters):
                return


def check_options(kind: type, options: Mapping[str, Any], section: str) -> None:
    known = {p.name: p for p in parameters_of(kind) if p.name not in GIVEN}
    for name, value in options.items():
        if name not in known:
            advice = suggestion(name, known) if known else "it takes none"
            raise InputError(f"{section}.{name}: {kind.__name__} has no such option: {advice}")
        annotation, default = known[name].annotation, known[name].default
        if annotation is inspect.Parameter.empty:
            annotation = float if type(default) is int else type(default)
            if annotation not in (float, bool, str):
                continue
        try:
            TypeAdapter(annotation).validate_json(json.dumps(value), strict=True)
        except ValidationError as error:
            raise InputError(f"{section}.{name}: {error.errors()[0]['msg']}") from None
        except PydanticUserError:  # a type that YAML cannot hold is the class's to judge
            continue


@contextmanager
def checked(path: str, package: str, options: Mapping[str, Any], section: str) -> Iterator[None]:
    parents = (Head, Method) if package == "protocat.methods" else (Frontend,)
    with blaming(own_file(path) or f"{module_of(path, package).replace('.', '/')}.py"):
        if not issubclass(kind := load_class(path, package), parents):
            names = " or ".join(f"{parent.__module__}.{parent.__name__}" for parent in parents)
            raise InputError(f"{kind.__name__} must be a subclass of {names}")
        check_options(kind, options, section)
        yield


def try_encoder(split: Split, stream: str, config: EncoderConfig) -> None:
    encoder = Encoder(stream, config, split.frames)
    frontend: Any = encoder.frontend
    training = clips_of(split, "train", stream)
    take_statistics(frontend, training, split.labels("train"))
    encoder.train()
    clips = training.read(np.arange(2))
    features = encoder.read_at("frontend")(clips)
    if list(features.shape) != (wanted := [2, frontend.steps, frontend.width]):
        raise InputError(
            f"gave {list(features.shape)} for two clips, but [clips, steps, width] is {wanted}"
        )
    if not features.isfinite().all():
        raise InputError("gave values that are not finite")
    if features.requires_grad:
        features.sum().backward()
    for_inference(encoder)(clips)


def try_method(architecture: Architecture) -> None:
    """One step of training and one test, on random embeddings."""
    sizes, streams = architecture.sizes, architecture.encoders

    def part(words: int) -> Part:
        shapes = {s: (sizes[s].frames, sizes.fronts.get(s, 0) + sizes[s].dim) for s in streams}
        tables = {s: Embeddings(torch.randn(words * CLIPS, *shapes[s])) for s in streams}
        return Part(np.arange(words).repeat(CLIPS), tables)

    method = Model(architecture, holds=dict.fromkeys(streams, "head")).head
    recipe = MetaRecipe(validation_episodes=2, ways=WAYS, queries=2)
    validation = part(sizes.base + WAYS)
    task = MetaTraining(method, {}, part(sizes.base), validation, recipe, 0)
    classifiers = {  # which only pre-training leaves
        stream: torch.randn(sizes.base, sizes[stream].dim)
        for stream, config in streams.items()
        if config.trained_part("all") != "head"
    }
    method.start(task.training_sets(classifiers))
    draw = task.validation_draw
    logits = logits_of(method, draw, validation.streams)
    if list(logits.shape) != (wanted := [*draw.query.shape, sizes.base + WAYS]):
        raise InputError(f"gave logits {list(logits.shape)}, but [E, Q, classes] is {wanted}")
    if not logits.isfinite().all():
        raise InputError("gave logits that are not finite")
    if method.role != "test" and any(weight.requires_grad for weight in method.parameters()):
        task.train()(task.load(0, np.arange(2))).backward()


def try_out(step: Step[TryOut]) -> None:
    spec, split = step.spec, Split(step.inputs)
    for stream, config in spec.encoders.items():
        path = frontend_path(stream, config)
        if own_file(path) or config.options:
            with checked(path, "protocat.encoders", config.options, f"{stream}.options"):
                try_encoder(split, stream, config)
    for name, method in spec.methods.items():
        with checked(method.path, "protocat.methods", method.options, f"method_options.{name}"):
            for modality in spec.modalities:
                encoders = {stream: spec.encoders[stream] for stream in STREAMS[modality]}
                try_method(Architecture(split.base, split.frames, encoders, *astuple(method)))


if __name__ == "__main__":
    run(try_out)
