"""One page with everything in it, pictures included."""

import base64
from collections import defaultdict
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from matplotlib.figure import Figure

from pipeline_steps.publish import breakdown, figures, tables, transfer
from pipeline_steps.publish.scores import Score, gather, interval, leading, ranked
from pipeline_steps.publish.table2 import figure3
from pipeline_steps.specs.publish import Report
from pipeline_steps.specs.train import MethodSpec
from pipeline_steps.step import Step, run
from pipeline_steps.store.manifest import Result
from pipeline_steps.store.places import label_of
from pipeline_steps.store.split import Split
from protocat.media.clip import from_jpeg

SAMPLE_WORDS, SAMPLE_FRAMES = 6, 10
MOST_LISTED = 200
Runs = dict[str, list[Result]]  # of one corpus, by role


def sample_crops(split: Split) -> dict[str, bytes]:
    """A strip of frames for each of a few base words."""
    strips = {}
    labels, firsts = np.unique(split.labels("train"), return_index=True)
    for label, row in list(zip(labels, split.rows("train")[firsts], strict=True))[:SAMPLE_WORDS]:
        video = from_jpeg(split.shards.read(row, "video"))
        picks = np.linspace(0, len(video) - 1, SAMPLE_FRAMES).round().astype(int)
        strips[split.words[label]] = cv2.imencode(".png", np.hstack(list(video[picks])))[
            1
        ].tobytes()
    return strips


def gaps_to_best(scores: list[Score]) -> dict[str, Any]:
    best = max(scores, key=lambda score: score["h_mean_calibrated"])
    gaps = {
        s["method"]: s.samples("h_mean_calibrated") - best.samples("h_mean_calibrated")
        for s in scores
        if s is not best
    }
    return {"best": best, "gaps": {name: (gap.mean(), interval(gap)) for name, gap in gaps.items()}}


def score_plots(scores: list[Score], runs: Runs, ranking: list[str]) -> dict[str, Figure]:
    plots = {"Base against novel accuracy": figures.base_against_novel(scores, ranking)}
    sweep = gather(runs["sweep"])
    for axis, other in (("shots", "ways"), ("ways", "shots")):
        if some := [score for score in sweep if score[other] == scores[0][other]]:
            plots[f"Accuracy by {axis}"] = figures.across(some, axis, ranking)
    return plots | {"Robustness": figures.conditions(gather(runs["robustness"]), ranking)}


def curves_of(run: Result) -> dict[str, figures.Curves]:
    """By stream or modality. What was not trained here, such as a hub's encoder, has none."""
    curves = run.json("curves.json") if "curves.json" in run.manifest.content["files"] else {}
    return {name: epochs for name, epochs in curves.items() if epochs}


def training_plots(about: dict[str, Any], runs: Runs, ranking: list[str]) -> dict[str, Figure]:
    """Of the first repeat."""
    plots, title = {}, about["title"]
    encoders: dict[str, figures.Curves] = {}
    for encoder in runs["encoder"]:
        for epochs in curves_of(encoder).values():
            encoders.setdefault(Path(label_of(encoder.name)).name.removeprefix("encoder-"), epochs)
    if encoders:
        columns = min(len(encoders), 3)
        plots["Pre-training"] = figures.accuracy_curves(
            title, dict(sorted(encoders.items())), columns
        )
    methods: dict[str, Any] = {}
    for trained in runs["trained"]:
        methods.setdefault(trained.spec(MethodSpec).method, curves_of(trained))
    if any(methods.values()):
        plots["Meta-training"] = figures.method_curves(title, methods, ranking)
    if runs["variants"]:
        heading = "Figure 3: transforming one kind of prototype"
        plots[heading] = figure3(runs["variants"], {about["corpus"]: title})
    if runs["attention"]:
        heading = "Attention between classes in protocat (rows attend to columns; new words last)"
        plots[heading] = figures.attention(title, **runs["attention"][0].json("attention.json"))
    return plots


def section(runs: Runs, spec: Report) -> dict[str, Any]:
    """One corpus. Tables cover every repeat; curves and pictures are of the first."""
    split = Split({role: runs[role][0] for role in ("shards", "split")})
    about, scores = split.shards.about, gather(runs["scores"])
    main = [score for score in scores if score["modality"] == spec.main_modality]
    layouts = [tables.table1(scores, spec)]
    if runs["ablations"]:
        layouts.append(tables.table2(gather(runs["ablations"]), spec.ablations, spec))
    if runs["transfer"]:
        layouts.append(transfer.layout(gather(runs["transfer"])))
    units = ["word", "speaker"] if any(split.column("test", "speaker")) else ["word"]
    ranking = ranked(scores, spec.main_modality)
    plots = score_plots(scores, runs, ranking) | training_plots(about, runs, ranking)
    has_video = "video" in about.get("streams", ["audio", "video"])
    may_show = spec.show_licensed_crops or not about["licensed"]
    problems = split.about["skipped"] + split.about["left_out"] + about["flawed"]
    return gaps_to_best(main) | {
        "about": about,
        "split": split.about,
        "tables": layouts,
        "leading": leading(ranking),
        "breakdowns": {unit: breakdown.layout(scores, unit, spec) for unit in units},
        "plots": {title: figures.svg(figure) for title, figure in plots.items()},
        "has_video": has_video,
        "crops": sample_crops(split) if has_video and may_show else {},
        "confused": main,
        "problems": problems[:MOST_LISTED] if may_show else [],
        "runs": list({r.name: r.manifest.content for some in runs.values() for r in some}.values()),
    }


def data_address(picture: bytes) -> str:
    kind = "png" if picture.startswith(b"\x89PNG") else "svg+xml"
    return f"data:image/{kind};base64,{base64.b64encode(picture).decode()}"


def report(step: Step[Report]) -> None:
    corpora: dict[str, Runs] = defaultdict(lambda: defaultdict(list))
    for role, result in step.inputs.items():
        corpora[result.corpus][role.partition("/")[0]].append(result)
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=StrictUndefined
    )
    environment.filters["picture"] = data_address
    sections = [section(runs, step.spec) for runs in corpora.values()]
    page = environment.get_template("report.html").render(sections=sections)
    (step.out / "report.html").write_text(page, encoding="utf-8")


if __name__ == "__main__":
    run(report)
