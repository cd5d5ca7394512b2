"""Why there is work to do: what sets each job apart from the nearest finished one."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from pipeline_steps.graph.jobs import Job
from pipeline_steps.graph.keeping import spec_of
from pipeline_steps.graph.schedule import Schedule
from pipeline_steps.params import leaves
from pipeline_steps.store.manifest import Manifest
from pipeline_steps.store.places import label_of
from pipeline_steps.store.published import behind_results

NEW, FOLLOWS = "nothing like it has been made before", "what it is made from is new"
OLDER = "it was made by 0.2.0, and has not been kept"
CODE = "the code of {} has changed"
MOST_SETTINGS = 3  # that are named for one job


def changed_settings(job: Job, earlier: Manifest) -> Iterator[str]:
    values, spec = job.spec.keyed(), spec_of(earlier)
    then = dict(leaves(spec.keyed())) if spec else {}
    for address, now in leaves(values):
        if spec and then.get(address) != now:
            name = ".".join(address)
            for ours, users in job.spec.user_names.items():
                if f"{name}.".startswith(f"{ours}."):
                    name = (users.format(**values) + name.removeprefix(ours)).lstrip(".")
                    break
            yield f"`{name}` was {json.dumps(then.get(address))} and is {json.dumps(now)}"


class Causes:
    def __init__(self, schedule: Schedule) -> None:
        self.schedule, self.kept = schedule, schedule.plan.graph.kept
        self.finished = cache(self.find_finished)
        self.shown = behind_results()

    def find_finished(self, label: str) -> list[Manifest]:
        folders = [*Path(label).parent.glob("*"), *self.schedule.plan.graph.pulled.values()]
        found = (Manifest.find(f) for f in folders if label_of(f.name) == Path(label).name)
        return [m for m in found if m and label_of(m.name) == label]

    def differences(self, job: Job, earlier: Manifest) -> list[str]:
        if earlier.content["format"] == 1 and earlier.name not in self.kept.latest:
            return [OLDER]
        causes = list(changed_settings(job, earlier))[:MOST_SETTINGS]
        if job.rule != "write_shards":
            then = self.kept.accepted_code(earlier)
            causes += [CODE.format(m) for m, now in job.code.items() if then.get(m, now) != now]
        return causes or [FOLLOWS]

    def of(self, job: Job) -> list[str]:
        if self.schedule.follows_force(job):
            return ["it is forced" if self.schedule.is_forced(job) else FOLLOWS]
        if job.manifest:
            return ["what it was made from has been made again"]
        if not (candidates := self.finished(label_of(job.name))):
            return [NEW]

        def distance(earlier: Manifest) -> tuple[bool, int]:
            """What the user last saw comes first."""
            others = job.keyed_inputs.items() - earlier.content["inputs"].items()
            return earlier.name not in self.shown, len(self.differences(job, earlier)) + len(others)

        return self.differences(job, min(candidates, key=distance))


def explanation(schedule: Schedule) -> list[str]:
    """Nothing for a first run, or for one that only publishes."""
    causes = Causes(schedule)
    rules: dict[str, Counter[str]] = defaultdict(Counter)
    for job in schedule.due:
        for cause in causes.of(job) if job.is_stored else []:
            rules[cause][job.rule] += 1
    if rules.keys() <= {NEW}:
        return []
    lines = ["Why there is work to do:"]
    for cause in sorted(rules, key=lambda cause: cause in (NEW, FOLLOWS)):
        lines.append(f"  {', '.join(f'{n} {rule}' for rule, n in rules[cause].items())}: {cause}")
    if any(cause == OLDER or cause.startswith(CODE.partition("{")[0]) for cause in rules):
        lines.append(
            "If the new code computes the same, `protocat keep` accepts the finished runs."
        )
    return lines
