"""The jobs that score and export what is trained, for one corpus, seed and class split."""

from pathlib import Path

from pipeline_steps.graph.jobs import Job
from pipeline_steps.graph.training import Training
from pipeline_steps.specs.evaluate import Attention, Case, Evaluate, Export, ScoreModel
from pipeline_steps.specs.train import MethodSpec
from pipeline_steps.store.hashing import digest
from pipeline_steps.store.places import MODELS
from pipeline_steps.store.scored_model import read_scored
from protocat.errors import InputError
from protocat.methods import ABLATIONS, METHODS


class Experiment(Training):
    def evaluation(self, kind: str, trained: Job, cases: list[Case], check: Job) -> Job:
        assert isinstance(trained.spec, MethodSpec)
        inputs = {role: job for role, job in trained.inputs.items() if "/corrupted/" not in role}
        inputs |= self.corrupted(inputs, ["test"], [case.condition for case in cases])
        spec = Evaluate(
            paths=[trained.spec.path],
            cases=cases,
            calibration_episodes=self.settings.calibration_episodes,
        )
        label = f"{kind}-{trained.spec.method}"
        return self.add(spec, label, inputs | {"trained": trained, "check": check})

    def scores(self, method: str) -> Job:
        return self.evaluation("scores", self.trained(method), [self.main_case], **self.checked)

    def ablation(self, name: str) -> Job:
        if not ABLATIONS[name] and "audio-visual" in self.settings.modalities:
            return self.scores("protocat")
        variant = self.trained("protocat", ABLATIONS[name])
        return self.evaluation("ablation", variant, [self.main_case], **self.checked)

    def sweep(self, method: str) -> Job:
        settings, sweep = self.settings, self.settings.sweep
        shapes = [(settings.ways, shots) for shots in sweep.shots]
        shapes += [(ways, settings.shots) for ways in sweep.ways]
        cases = [self.case(ways, shots, sweep.episodes) for ways, shots in sorted(set(shapes))]
        return self.evaluation("sweep", self.trained(method), cases, self.check(cases))

    def robustness(self, method: str) -> Job:
        settings, robustness = self.settings, self.settings.robustness
        cases = [
            self.case(settings.ways, settings.shots, robustness.episodes, name)
            for name in robustness.conditions
        ]
        return self.evaluation("robustness", self.trained(method), cases, **self.checked)

    def transfer(self, bundle: Path) -> Job:
        """A finished model on this split's test episodes. Nothing is trained for it."""
        if bundle.resolve().is_relative_to(MODELS.resolve()):
            raise InputError(
                f"score_model: {bundle} is withdrawn when another experiment is published. "
                f"Name a copy of it: cp -r {bundle} my-model"
            )
        settings, (card, seen) = self.settings, read_scored(bundle, self.corpus)
        if not (modalities := [name for name in settings.modalities if name in card["heads"]]):
            raise InputError(
                f"score_model: {bundle} takes {', '.join(card['heads'])}, but the corpus and "
                f"`modalities` give {', '.join(settings.modalities)}"
            )
        spec = ScoreModel(
            paths=[METHODS[card["method"]].path] if card["method"] in METHODS else [],
            cases=[self.main_case],
            calibration_episodes=settings.calibration_episodes,
            model=digest(card),
            seen=digest(seen.as_json()),
            modalities=modalities,
            fewest_queries=settings.fewest_queries,
            seed=self.seed,
            has_copies=settings.adapter(self.corpus).is_collection,
            bundle=bundle,
        )
        return self.add(spec, "transfer", {})

    def attention(self) -> Job:
        paths, modality = [METHODS["protocat"].path], self.settings.main_modality
        spec = Attention(paths=paths, modality=modality)
        return self.add(spec, "attention", self.scores("protocat").inputs)

    def export(self) -> Job | None:
        """The bundle of whichever prototype-based method validation prefers, if there is one."""
        candidates = [name for name in self.settings.methods if METHODS[name].exportable]
        if not candidates:
            return None
        inputs = {}
        for method in candidates:
            scores = self.scores(method)
            for role, job in (scores.inputs | {"scores": scores}).items():
                if role not in ("shards", "split", "check"):
                    inputs[f"{role}/{method}"] = job
        spec = Export(
            paths=[METHODS[name].path for name in candidates],
            candidates=candidates,
            modality=self.settings.main_modality,
            shape=self.main_case.shape,
            episodes=self.settings.calibration_episodes,
        )
        return self.add(spec, "export", inputs)
