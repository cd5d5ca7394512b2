"""One page with everything in it, pictures included."""

import base64
from collections import defaultdict
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from pipeline_steps.publish import figures, tables
from pipeline_steps.publish.scores import Score, gather, interval
from pipeline_steps.publish.table2 import figure3
from pipeline_steps.specs.publish import Report
from pipeline_steps.specs.train import EncoderSpec, MethodSpec
from pipeline_steps.step import Step, run
from pipeline_steps.store.manifest import Result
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


def score_plots(scores: list[Score], runs: Runs) -> dict[str, bytes]:
    plots = {"Base against novel accuracy": figures.base_against_novel(scores)}
    sweep, measure = gather(runs["sweep"]), "h_mean_calibrated"
    for axis, other in (("shots", "ways"), ("ways", "shots")):
        if some := [score for score in sweep if score[other] == scores[0][other]]:
            plots[f"Accuracy by {axis}"] = figures.across(
                some, axis, measure, "calibrated H-mean, %"
            )
    robustness, label = gather(runs["robustness"]), "H-mean with the clean bias, %"
    return plots | {"Robustness": figures.across(robustness, "condition", measure, label)}


def training_plots(title: str, runs: Runs) -> dict[str, bytes]:
    """Of the first repeat."""
    plots = {}
    encoders: dict[str, figures.Curves] = {}
    for encoder in runs["encoder"]:
        spec = encoder.spec(EncoderSpec)
        epochs = encoder.json("curves.json")[spec.stream]
        encoders.setdefault(f"{spec.stream}, {spec.encoder.backend}", epochs)
    if encoders:
        columns = min(len(encoders), 3)
        plots["Pre-training"] = figures.accuracy_curves(
            title, dict(sorted(encoders.items())), columns
        )
    methods: dict[str, Any] = {}
    for trained in runs["trained"]:
        methods.setdefault(trained.spec(MethodSpec).method, trained.json("curves.json"))
    if any(methods.values()):
        plots["Meta-training"] = figures.method_curves(title, methods)
    if runs["variants"]:
        plots["Figure 3: transforming one kind of prototype"] = figure3(runs["variants"])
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
    may_show = spec.show_licensed_crops or not about["licensed"]
    problems = split.about["skipped"] + split.about["left_out"] + about["flawed"]
    return gaps_to_best(main) | {
        "about": about,
        "split": split.about,
        "tables": layouts,
        "plots": score_plots(scores, runs) | training_plots(about["title"], runs),
        "crops": sample_crops(split) if may_show and "video" in about["streams"] else {},
        "confused": main,
        "problems": problems[:MOST_LISTED],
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
