"""Download or generate a corpus, unless it is there."""

from pipeline_steps.corpora import adapter_of
from pipeline_steps.specs.prepare import Acquire
from pipeline_steps.step import Step, run


def acquire(step: Step[Acquire]) -> None:
    adapter_of(step.spec).acquire(step.threads)


if __name__ == "__main__":
    run(acquire)
