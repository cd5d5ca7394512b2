"""Download or generate a corpus, unless it is there."""

from pipeline_steps.corpora import RAW, adapter
from pipeline_steps.step import Step, run


def acquire(step: Step) -> None:
    corpus = step.settings["corpus"]
    adapter(corpus).acquire(RAW / corpus, step.settings | step.local, step.threads)


if __name__ == "__main__":
    run(acquire)
