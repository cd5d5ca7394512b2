"""Commands that check, keep and tidy what a working folder has stored."""

import sys
from collections import defaultdict
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from pipeline_steps.cli.project import require_project

app = typer.Typer()

Yes = Annotated[bool, Option("--yes", help="Do not ask before deleting.")]
Preset = Annotated[str | None, Option(help="In place of the one in params.yaml.")]


def delete(folders: list[Path], yes: bool) -> None:
    from pipeline_steps.store import tidying

    with tidying.idle():
        if folders and not yes:
            typer.confirm(f"Delete these {len(folders)} folders?", abort=True)
        for folder in folders:
            tidying.delete(folder)
    if folders:
        print(f"Deleted {len(folders)} folders.")


@app.command()
def verify(
    repair: Annotated[
        bool, Option("--repair", help="Delete what is damaged or stale, and any leftover lock.")
    ] = False,
    trace: Annotated[
        bool, Option("--trace", help="Print every row's settings, inputs and code.")
    ] = False,
    yes: Yes = False,
) -> None:
    """Check shards, runs and everything in results/, and trace each row to its run."""
    from pipeline_steps.params import load
    from pipeline_steps.store.tidying import why_untouchable
    from pipeline_steps.store.tracing import traces
    from pipeline_steps.store.verify import Verification

    require_project()
    checked = Verification(load({}))
    print(*traces(checked, trace), *checked.problems, sep="\n")
    counts = f"{len(checked.manifests)} folders and {len(checked.rows())} rows"
    print(f"Checked {counts}: {len(checked.problems)} problems.")
    broken = [folder for folder in checked.broken if not why_untouchable(folder)]
    if repair:
        print(*broken, sep="\n")
        delete(broken, yes)
    if repair and broken:
        print("Run `dvc pull` if your lab shares them, or else the pipeline.")
    elif broken:
        sys.exit(
            "`protocat verify --repair` deletes what is broken; "
            "the pipeline or `dvc pull` then restores it."
        )
    elif checked.problems:
        sys.exit(1)


@app.command()
def keep() -> None:
    """After a harmless edit or an upgrade, accept the finished runs as current."""
    from pipeline_steps.graph import keys
    from pipeline_steps.graph.keeping import Keeper
    from pipeline_steps.params import load
    from pipeline_steps.store.places import KEPT
    from pipeline_steps.store.sharing import take_in_pulled

    require_project()
    take_in_pulled()
    keeper = Keeper(load({}))
    causes = defaultdict(list)
    for result in keeper.keep():
        changed = keys.changed(keeper.kept.accepted_code(result))
        if result.content["format"] == 1:
            changed = ["the upgrade from 0.2.0"]
        causes[Path(result.name).parent].append(changed)
    for home, changes in causes.items():
        names = sorted({name for changed in changes for name in changed})
        print(f"Kept {len(changes)} in {home}, across: {', '.join(names) or 'new inputs'}")
    if keeper.refused:
        print(
            f"{len(keeper.refused)} runs of 0.2.0 are not kept, as the parts of their split had "
            "speech in common, or their shards are not here. They stay on disk."
        )
    print(f"Recorded in {KEPT}, which belongs in git." if causes else "Nothing needed keeping.")


def listing(preset: str | None, show_used: bool) -> list[Path]:
    """Print folders with their sizes, and return those that may go."""
    from pipeline_steps.graph.plan import Plan
    from pipeline_steps.params import load
    from pipeline_steps.store.published import behind_results
    from pipeline_steps.store.tidying import size, stored_folders, why_untouchable

    require_project()
    plan = Plan(load({"preset": preset} if preset else {}))
    used, shown = ({Path(name).name for name in names} for names in (plan.jobs, behind_results()))
    unused = []
    for folder in stored_folders():
        state = "in use" if folder.name in used else why_untouchable(folder) or "unused"
        if state == "unused":
            unused.append(folder)
        if show_used or state == "unused":
            is_needed = state == "unused" and folder.name in shown
            note = "  (the files now in results/ were made from it)" if is_needed else ""
            print(f"{size(folder) / 1e6:10.1f} MB  {state:10}  {folder}{note}")
    total = sum(map(size, unused)) / 1e6
    print(f"{total:10.1f} MB are not used by preset {plan.settings.preset} with these settings.")
    return unused


@app.command()
def storage(preset: Preset = None) -> None:
    """List shard sets, runs and caches, with their sizes."""
    listing(preset, show_used=True)


@app.command()
def clean(preset: Preset = None, yes: Yes = False) -> None:
    """Delete the shard sets, runs and caches that the current settings do not use."""
    delete(listing(preset, show_used=False), yes)
