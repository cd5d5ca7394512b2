"""The jobs of one corpus, seed and class split."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from pipeline_steps import keys
from pipeline_steps.jobs import CACHE, RUNS, Job
from pipeline_steps.settings import Settings
from pipeline_steps.shard_set import plan_shards
from protocat.config import CONDITIONS, STREAMS
from protocat.errors import InputError
from protocat.methods import ABLATIONS, METHODS

# White noise is held back, to show what happens under a noise that nothing was fitted to.
FITTING_CONDITIONS = [
    name for name in CONDITIONS if CONDITIONS[name].kind not in ("clean", "white")
]


class Experiment:
    def __init__(
        self, settings: Settings, corpus: str, seed: int, split: int, jobs: dict[str, Job]
    ) -> None:
        self.settings, self.corpus, self.seed, self.jobs = settings, corpus, seed, jobs
        self.streams = streams_of(settings.modalities)
        self.shards = [self.add(job) for job in plan_shards(settings, corpus, split)][-1]
        self.checkpoints: dict[Any, Path] = settings.checkpoints.get(corpus, {})
        self.main_case = self.case(settings.ways, settings.shots, settings.episodes)
        self.checked = self.check([self.main_case])

    def add(self, job: Job) -> Job:
        return self.jobs.setdefault(job.name, job)

    def job(
        self,
        step: str,
        label: str,
        settings: dict[str, Any],
        inputs: dict[str, Job],
        uses: tuple[str, ...] = (),
        **more: Any,
    ) -> Job:
        """`uses` names methods whose code the step loads through the registry."""
        modules = [f"protocat.methods.{METHODS[name].path.partition(':')[0]}" for name in uses]
        code = keys.code(f"pipeline_steps.{step}", *modules)
        home = (CACHE if step in ("check", "embed", "attention", "export") else RUNS) / self.corpus
        return self.add(
            Job(step, home, label, settings, {"shards": self.shards} | inputs, code, **more)
        )

    def case(
        self, ways: int, shots: int, episodes: int, condition: str = "clean"
    ) -> dict[str, Any]:
        shape = {"ways": ways, "shots": shots, "queries": self.settings.queries}
        return {"shape": shape, "episodes": episodes, "condition": condition}

    def check(self, cases: list[dict[str, Any]]) -> Job:
        shapes = dict.fromkeys(self.settings.recipe(name).shape for name in self.settings.methods)
        settings = {
            "testing": [case["shape"] for case in cases],
            "training": list(map(asdict, shapes)),
            "fewest_queries": self.settings.fewest_queries,
            "published_only": bool(self.checkpoints) and not self.settings.allow_other_split,
        }
        return self.job("check", "check", settings, {})

    def encoder(self, stream: str, backend: str | None = None) -> Job:
        config, recipe = self.settings.encoder(stream, backend), self.settings.pretrain
        settings: dict[str, Any] = {"stream": stream, "encoder": asdict(config)}
        is_common = config == self.settings.encoder(stream)
        label = f"encoder-{stream}-{config.backend}"
        if is_common and stream in self.checkpoints:
            return self.importing(label, settings, self.checkpoints[stream])
        settings |= {"recipe": asdict(recipe), "seed": self.seed}
        local = {}
        if is_common and (bundle := self.settings.start_from):
            settings |= starting_point(bundle, stream)
            local = {"start_from": str(bundle)}
        return self.job(
            "pretrain",
            label,
            settings,
            {},
            local=local,
            after=[self.checked],
            most_ranks=recipe.batch,
        )

    def importing(
        self, label: str, settings: dict[str, Any], path: Path, uses: tuple[str, ...] = ()
    ) -> Job:
        if not path.is_file():
            raise InputError(f"checkpoints: {path} is not a file")
        settings = settings | {"checkpoint": keys.fingerprint(path, [path])}
        local = {"checkpoint": str(path)}
        return self.job(
            "import_checkpoint", label, settings, {}, uses, local=local, after=[self.checked]
        )

    def embedded(self, encoder: Job, layer: str, parts: list[str], conditions: list[str]) -> Job:
        stream = encoder.settings["stream"]
        settings = {"stream": stream, "layer": layer, "parts": parts, "conditions": conditions}
        return self.job("embed", f"embeddings-{stream}", settings, {"encoder": encoder})

    def features(self, method: str, trainable: str, streams: list[str]) -> dict[str, Job]:
        """The encoders, and the output of whatever part of them stays frozen."""
        inputs, entry = {}, METHODS[method]
        layer = "both" if entry.both_depths else "backend" if trainable == "head" else "frontend"
        for stream in streams:
            inputs[f"encoder/{stream}"] = encoder = self.encoder(stream, entry.backend)
            if trainable != "all":
                inputs[f"clean/{stream}"] = self.embedded(
                    encoder, layer, ["train", "val", "test"], ["clean"]
                )
        return inputs

    def corrupted(
        self, inputs: dict[str, Job], parts: list[str], conditions: list[str]
    ) -> dict[str, Job]:
        """The same frozen features as in `inputs`, under those conditions that touch them."""
        jobs = {}
        for stream in self.streams:
            touching = [name for name in conditions if CONDITIONS[name].stream == stream]
            if touching and (clean := inputs.get(f"clean/{stream}")):
                layer, encoder = clean.settings["layer"], clean.inputs["encoder"]
                jobs[f"corrupted/{stream}"] = self.embedded(encoder, layer, parts, touching)
        return jobs

    def imported(self, method: str) -> bool:
        return method in self.checkpoints

    def trained(self, method: str, variant: dict[str, Any] | None = None) -> Job:
        entry, recipe = METHODS[method], self.settings.recipe(method)
        modalities = ["audio-visual"] if variant is not None else self.settings.modalities
        settings = {
            "method": method,
            "path": entry.path,
            "options": entry.options | (variant or {}),
            "modalities": modalities,
            "trainable": self.settings.trainable if entry.trains_encoders else "head",
            "seed": self.seed,
        }
        if self.imported(method):
            encoders = {stream: asdict(self.settings.encoder(stream)) for stream in self.streams}
            settings |= {"trainable": "all", "encoders": encoders}
            return self.importing(f"train-{method}", settings, self.checkpoints[method], (method,))
        settings |= {"recipe": asdict(recipe), "tuning": self.settings.tuning}
        inputs = self.features(method, str(settings["trainable"]), streams_of(modalities))
        if entry.noisy_validation:
            inputs |= self.corrupted(inputs, ["train", "val"], FITTING_CONDITIONS)
            return self.job(
                "fit_to_noise", f"train-{method}", settings, inputs, (method,), after=[self.checked]
            )
        return self.job(
            "metatrain",
            f"train-{method}",
            settings,
            inputs,
            (method,),
            after=[self.checked],
            most_ranks=min(recipe.batch, recipe.episodes),
        )

    def evaluation(self, label: str, trained: Job, cases: list[dict[str, Any]], **more: Any) -> Job:
        inputs = {
            name: job for name, job in trained.inputs.items() if not name.startswith("corrupted")
        }
        inputs |= self.corrupted(inputs, ["test"], [case["condition"] for case in cases])
        settings = {"cases": cases, "calibration_episodes": self.settings.calibration_episodes}
        uses = (trained.settings["method"],)
        return self.job(
            "evaluate",
            label,
            settings,
            inputs | {"trained": trained},
            uses,
            **{"after": [self.checked]} | more,
        )

    def scored(self, method: str) -> Job:
        return self.evaluation(method, self.trained(method), [self.main_case])

    def ablation(self, name: str) -> Job:
        if not ABLATIONS[name] and "audio-visual" in self.settings.modalities:
            return self.scored("protocat")
        return self.evaluation(
            "ablation", self.trained("protocat", ABLATIONS[name]), [self.main_case]
        )

    def attention(self) -> Job:
        return self.job("attention", "attention", {}, self.ablation("novel-and-base").inputs)

    def swept(self, method: str) -> Job:
        settings, sweep = self.settings, self.settings.sweep
        shapes = [(settings.ways, shots) for shots in sweep.shots]
        shapes += [(ways, settings.shots) for ways in sweep.ways]
        cases = [self.case(ways, shots, sweep.episodes) for ways, shots in sorted(set(shapes))]
        return self.evaluation(
            f"sweep-{method}", self.trained(method), cases, after=[self.check(cases)]
        )

    def stressed(self, method: str) -> Job:
        settings, robustness = self.settings, self.settings.robustness
        cases = [
            self.case(settings.ways, settings.shots, robustness.episodes, name)
            for name in robustness.conditions
        ]
        return self.evaluation(f"robustness-{method}", self.trained(method), cases)

    def model(self) -> Job | None:
        """The bundle of whichever prototype-based method validation prefers."""
        candidates = tuple(name for name in self.settings.methods if METHODS[name].exportable)
        inputs: dict[str, Job] = {}
        for method in candidates:
            scored = self.scored(method)
            inputs |= {f"{method}/{name}": job for name, job in scored.inputs.items()}
            inputs[f"{method}/scores"] = scored
        settings = {
            "candidates": candidates,
            "shape": self.main_case["shape"],
            "episodes": self.settings.calibration_episodes,
        }
        publishes = [f"models/{self.corpus}/model.json"]
        return (
            self.job("export", "model", settings, inputs, candidates, publishes=publishes)
            if candidates
            else None
        )


def streams_of(modalities: list[Any]) -> list[str]:
    return sorted({stream for modality in modalities for stream in STREAMS[modality]})


def starting_point(bundle: Path, stream: str) -> dict[str, Any]:
    """A bundle's encoder brings its own architecture."""
    try:
        card = json.loads((bundle / "model.json").read_bytes())
        modality = next(name for name in card["heads"] if stream in STREAMS[name])
    except (OSError, ValueError, KeyError, StopIteration):
        raise InputError(
            f"start_from: {bundle} is not a model bundle with an encoder for {stream}"
        ) from None
    start = {"modality": modality, "sha256": card["heads"][modality]["sha256"]}
    return {"encoder": card["encoders"][stream], "start": start}
