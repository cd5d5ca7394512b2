"""Snakemake's `retries` repeats any failure. This keeps it to those that a retry can mend."""

import logging
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

# SLURM's states, which the executor's message quotes, for a job that was stopped from outside.
INTERRUPTED = re.compile(r"\b(TIMEOUT|PREEMPTED|NODE_FAIL|BOOT_FAIL)\b")


def retry_note(job_file: Path) -> Path:
    """A step leaves this when its failure may pass with time."""
    return job_file.with_suffix(".retry")


class Retries(logging.Handler):
    """Listens to Snakemake's log, which tells of a failure before any retry is decided."""

    def __init__(self, job_files: Mapping[Any, Path]) -> None:
        """`job_files` is by Snakemake's own jobs."""
        super().__init__()
        self.jobs = {job.jobid: (job, retry_note(file)) for job, file in job_files.items()}
        for _, note in self.jobs.values():
            note.unlink(missing_ok=True)

    def emit(self, record: logging.LogRecord) -> None:
        facts = vars(record)
        if facts.get("event") != "job_error" or facts["jobid"] not in self.jobs:
            return
        job, note = self.jobs[facts["jobid"]]
        may_pass = note.exists() or INTERRUPTED.search(facts.get("rule_msg") or "")
        note.unlink(missing_ok=True)
        if not may_pass and job.attempt <= job.restart_times:
            job.attempt = job.restart_times + 1
