"""The commands that dvc.yaml calls, beside Snakemake."""

import json
from pathlib import Path

import typer

app = typer.Typer()

KEYS = Path("data/keys")


@app.command("plan-stages", hidden=True)
def plan_stages() -> None:
    """Check the raw data, and write the keys on which DVC's other stages depend."""
    from pipeline_steps.corpora import CORPORA
    from pipeline_steps.graph.jobs import Job
    from pipeline_steps.graph.plan import upstream
    from pipeline_steps.graph.startup import start
    from pipeline_steps.store import published, sharing
    from pipeline_steps.store.places import RUNS
    from protocat.files import write_text

    plan = start({}, record=True)

    def is_shared(job: Job) -> bool:
        if not job.is_stored:
            return False
        return plan.settings.share_licensed or not CORPORA[job.folder.parent.name].licensed

    table, runs = plan.outputs["table1"], [j for j in upstream(plan.runs) if j.spec.home == RUNS]
    for stage, jobs in {"shards": plan.shards, "runs": runs, "table": [table]}.items():
        content: dict[str, list[str]] = {"shared": [], "not shared": []}
        for job in jobs:
            content["shared" if is_shared(job) else "not shared"].append(job.name)
        write_text(KEYS / f"{stage}.json", json.dumps(content, indent=1) + "\n")
    sharing.unlink_remade()
    if table.manifest:  # DVC may find nothing to do, while git has put back an older table
        published.withdraw_outsiders(plan.experiment)


@app.command("offer", hidden=True)
def offer(stage: str) -> None:
    """Link the current shards or runs into the folder that DVC versions."""
    from pipeline_steps.store import sharing
    from pipeline_steps.store.places import RUNS, SHARDS

    names = json.loads((KEYS / f"{stage}.json").read_bytes())["shared"]
    sharing.offer(SHARDS if stage == "shards" else RUNS, names)
