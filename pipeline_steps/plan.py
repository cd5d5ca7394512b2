"""From settings to jobs. Nothing here imports torch."""

from functools import cached_property
from typing import Any

from pipeline_steps import keys
from pipeline_steps.experiment import Experiment
from pipeline_steps.jobs import CACHE, Job
from pipeline_steps.manifest import REPAIR
from pipeline_steps.settings import Settings
from protocat.errors import InputError
from protocat.methods import ABLATIONS, METHODS


class Plan:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.jobs: dict[str, Job] = {}
        repeats = [
            (
                settings.seed + repeat * (settings.vary != "split"),
                settings.split + repeat * (settings.vary != "seed"),
            )
            for repeat in range(settings.repeats)
        ]
        self.experiments = [
            Experiment(settings, corpus, seed, split, self.jobs)
            for corpus in settings.corpora
            for seed, split in repeats
        ]
        self.shards = self.each(lambda e: [e.shards])
        self.runs = self.each(lambda e: map(e.scored, settings.methods))
        self.outputs = self.plan_outputs()
        self.refuse_stale()

    def each(self, jobs_of: Any) -> list[Job]:
        return list(dict.fromkeys(job for e in self.experiments for job in jobs_of(e)))

    def plan_outputs(self) -> dict[str, Job]:
        """The jobs behind the fixed names under results/."""
        methods = self.settings.methods
        ablations = self.each(lambda e: map(e.ablation, ABLATIONS))
        sweeps = self.each(lambda e: map(e.swept, methods))
        stressed = self.each(lambda e: map(e.stressed, methods))
        trained = self.each(lambda e: map(e.trained, methods))
        encoders = self.each(
            lambda e: [
                e.encoder(s, METHODS[m].backend)
                for m in methods
                if not e.imported(m)
                for s in e.streams
            ]
        )
        variants = self.each(lambda e: [e.ablation(name).inputs["trained"] for name in ABLATIONS])
        groups = {
            "table1": (
                [
                    "table1.csv",
                    "table1.md",
                    "table1.tex",
                    "spread.csv",
                    "differences.csv",
                    "metrics.json",
                    "curves.csv",
                ],
                {"scores": self.runs, "trained": trained},
            ),
            "table2": (
                ["table2.csv", "table2.md", "table2.tex", "figure3.png"],
                {"ablations": ablations, "variants": variants},
            ),
            "sweep": (["sweep.csv"], {"sweeps": sweeps}),
            "robustness": (["robustness.csv"], {"stressed": stressed}),
        }
        everything = {role: jobs for _, inputs in groups.values() for role, jobs in inputs.items()}
        groups["report"] = (
            ["report.html"],
            everything
            | {
                "shards": self.shards,
                "encoders": encoders,
                "attention": self.each(lambda e: [e.attention()]),
            },
        )
        outputs = {
            name: Job(
                "publish",
                CACHE / "published",
                name,
                {"what": name, "ablations": ABLATIONS, "crops": self.settings.show_licensed_crops},
                {f"{role}/{n}": job for role, jobs in inputs.items() for n, job in enumerate(jobs)},
                keys.code("pipeline_steps.publish"),
                publishes=files,
            )
            for name, (files, inputs) in groups.items()
        }
        for first in self.experiments[:: self.settings.repeats]:
            if model := first.model():
                outputs[f"model_{first.corpus}"] = model
        return outputs

    def refuse_stale(self) -> None:
        builds = {job.name: job.manifest.build for job in self.shards if job.manifest}
        for job in self.jobs.values():
            manifest = job.manifest if job.reusable and not job.publishes else None
            if manifest and (stale := manifest.staleness(builds)):
                raise InputError(f"{stale}. {REPAIR}")

    @cached_property
    def pending(self) -> dict[str, Job]:
        """By name, the jobs that get a rule: the outputs, and the unfinished ones they need."""
        found: dict[str, Job] = {}
        waiting = [*self.outputs.values(), *self.shards]
        while waiting:
            job = waiting.pop()
            if (job.publishes or not job.finished) and job.name not in found:
                found[job.name] = job
                waiting += [*job.inputs.values(), *job.after]
        return found
