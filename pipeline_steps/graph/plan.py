"""From settings to every job, and to the targets that users ask for."""

from collections.abc import Callable, Iterable
from typing import Any

from pipeline_steps.graph.experiment import Experiment
from pipeline_steps.graph.jobs import Graph, Job
from pipeline_steps.graph.shard_sets import ShardSets
from pipeline_steps.settings import Settings
from pipeline_steps.specs.publish import (
    Breakdown,
    Publish,
    PublishModel,
    Report,
    RobustnessTable,
    SweepTable,
    Table1,
    Table2,
    TransferTable,
)
from pipeline_steps.specs.train import Pretrain
from pipeline_steps.store.published import FILES
from protocat.errors import InputError
from protocat.methods import ABLATIONS

Groups = dict[str, list[Job]]  # a published file's inputs, by role


class Plan:
    """Planning changes no file, unless `record` lets it note the raw data's fingerprints."""

    def __init__(self, settings: Settings, record: bool = False) -> None:
        self.settings, self.graph = settings, Graph()
        self.shard_sets = [ShardSets(self.graph, settings, c, record) for c in settings.corpora]
        next_seed, next_split = int(settings.vary != "split"), int(settings.vary != "seed")
        self.experiments = [
            Experiment(shard_sets, settings.seed + n * next_seed, settings.split + n * next_split)
            for shard_sets in self.shard_sets
            for n in range(settings.repeats)
        ]
        self.shards = self.each(lambda e: [e.shards])
        self.runs = self.each(lambda e: map(e.scores, settings.methods))
        self.has_ablations = (
            "protocat" in settings.methods and "audio-visual" in settings.modalities
        )
        self.outputs = self.plan_tables()
        self.models = self.plan_models()
        self.outputs |= {job.folder.name: job for job in self.models}

    @property
    def jobs(self) -> dict[str, Job]:
        return self.graph.jobs

    @property
    def experiment(self) -> list[str]:
        """The names of all that these settings can publish."""
        return [job.name for job in self.outputs.values()]

    def each(self, jobs_of: Callable[[Experiment], Iterable[Job]]) -> list[Job]:
        return list(dict.fromkeys(job for e in self.experiments for job in jobs_of(e)))

    def publishing(self, spec: Publish, groups: Groups) -> Job:
        inputs = {f"{role}/{n}": job for role in groups for n, job in enumerate(groups[role])}
        return self.graph.add(spec, spec.rule(), inputs, FILES[spec.rule()])

    def plan_tables(self) -> dict[str, Job]:
        settings, methods = self.settings, self.settings.methods
        trained = self.each(lambda e: map(e.trained, methods))
        table1 = {"scores": self.runs, "trained": trained}
        sweep = {"sweep": self.each(lambda e: map(e.sweep, methods))}
        robustness = {"robustness": self.each(lambda e: map(e.robustness, methods))}
        report = table1 | sweep | robustness
        report |= {"shards": self.shards, "split": self.each(lambda e: [e.split])}
        encoders = (job for run in trained for job in run.inputs.values())
        report["encoder"] = [j for j in dict.fromkeys(encoders) if isinstance(j.spec, Pretrain)]
        if "protocat" in methods:
            report["attention"] = [e.attention() for e in self.experiments[:: settings.repeats]]

        common: dict[str, Any] = {
            "main_modality": settings.main_modality,
            "reported": {name: settings.adapter(name).reported for name in settings.corpora},
        }
        crops = settings.show_licensed_crops
        breakdown = Breakdown(main_modality=settings.main_modality, show_licensed_crops=crops)
        jobs = [
            self.publishing(Table1(**common), table1),
            self.publishing(SweepTable(), sweep),
            self.publishing(RobustnessTable(), robustness),
            self.publishing(breakdown, {"scores": self.runs}),
        ]
        if bundle := settings.score_model:
            report["transfer"] = self.each(lambda e: [e.transfer(bundle)])
            jobs.append(self.publishing(TransferTable(), {"transfer": report["transfer"]}))
        if table2 := self.plan_ablations():
            jobs.append(self.publishing(Table2(**common, ablations=ABLATIONS), table2))
        if self.has_ablations:
            report |= table2
        spec = Report(**common, ablations=ABLATIONS, show_licensed_crops=crops)
        return {job.rule: job for job in [*jobs, self.publishing(spec, report)]}

    def plan_ablations(self) -> Groups:
        """Table 2 can be asked for by name even where `methods` and `modalities` leave it out."""
        try:
            ablations = self.each(lambda e: map(e.ablation, ABLATIONS))
        except InputError:  # the starting model lacks a stream
            if self.has_ablations:
                raise
            return {}
        return {"ablations": ablations, "variants": [job.inputs["trained"] for job in ablations]}

    def plan_models(self) -> list[Job]:
        models = []
        for first in self.experiments[:: self.settings.repeats]:
            if export := first.export():
                label, card = f"model-{first.corpus}", f"models/{first.corpus}/model.json"
                models.append(self.graph.add(PublishModel(), label, {"export": export}, [card]))
        return models

    def output(self, name: str) -> Job:
        if name == "transfer" and not self.settings.score_model:
            raise InputError("results/transfer.csv needs `score_model`, the folder of a model")
        if name not in self.outputs:
            made = ", ".join(job.outputs[0] for job in self.outputs.values())
            raise InputError(f"these settings make no {name}. They make: {made}")
        return self.outputs[name]

    def target(self, name: str) -> list[Job]:
        """The jobs behind a rule that only names a target."""
        if name == "model" and not self.models:
            raise InputError("methods: none of these can be exported; add one such as protonet")
        everything = [j for n, j in self.outputs.items() if n != "table2" or self.has_ablations]
        targets = {
            "all": everything,
            "shards": self.shards,
            "runs": self.runs,
            "model": self.models,
        }
        return targets.get(name, [])

    def check_raw_data(self) -> list[str]:
        """Refuse raw data that has changed under its shards, and return what else to tell."""
        for shard_sets in self.shard_sets:
            shard_sets.check_raw_data()
        return [notice for shard_sets in self.shard_sets for notice in shard_sets.notices()]


def upstream(jobs: Iterable[Job]) -> list[Job]:
    """These jobs and all that they are made from, each after its inputs."""
    found: dict[Job, None] = {}

    def visit(job: Job) -> None:
        if job not in found:
            for source in job.inputs.values():
                visit(source)
            found[job] = None

    for job in jobs:
        visit(job)
    return list(found)
