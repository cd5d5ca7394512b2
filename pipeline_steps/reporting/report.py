"""One page with everything in it, pictures included."""

import base64
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from pipeline_steps.corpora import CORPORA
from pipeline_steps.corpus import Corpus
from pipeline_steps.reporting import figures, tables
from pipeline_steps.reporting.scores import Score, gather, interval
from pipeline_steps.step import Result
from protocat.media.clip import from_jpeg

SAMPLE_WORDS, SAMPLE_FRAMES = 6, 10
MOST_LISTED = 200


def sample_crops(corpus: Corpus) -> dict[str, bytes]:
    """A strip of frames for each of a few words, from the first shard."""
    strips: dict[str, bytes] = {}
    index = corpus.index
    with corpus.shards.file(index["shard"][0]).open("rb") as shard:
        for row in np.flatnonzero(index["shard"] == index["shard"][0]):
            if len(strips) < SAMPLE_WORDS and (word := str(index["word"][row])) not in strips:
                shard.seek(index["jpg_offset"][row])
                video = from_jpeg(shard.read(index["jpg_size"][row]))
                picks = np.linspace(0, len(video) - 1, SAMPLE_FRAMES).round().astype(int)
                strips[word] = cv2.imencode(".png", np.hstack(list(video[picks])))[1].tobytes()
    return strips


def gaps_to_best(scores: list[Score]) -> dict[str, Any]:
    best = max(scores, key=lambda score: score["h_mean_calibrated"])
    gaps = {
        s["method"]: s.samples("h_mean_calibrated") - best.samples("h_mean_calibrated")
        for s in scores
        if s is not best
    }
    return {"best": best, "gaps": {name: (gap.mean(), interval(gap)) for name, gap in gaps.items()}}


def section(runs: dict[str, list[Result]], settings: dict[str, Any]) -> dict[str, Any]:
    """One corpus. Tables cover every repeat; curves and pictures are of the first."""
    corpus = Corpus(runs["shards"][0])
    title = corpus.about["title"]
    scores, swept, stressed = (gather(runs[role]) for role in ("scores", "sweeps", "stressed"))
    main = [
        score
        for score in scores
        if score["modality"] == max((s["modality"] for s in scores), key=len)
    ]
    curves = {run.settings["method"]: run.json("curves.json") for run in reversed(runs["trained"])}
    encoders = {
        f"{run.settings['stream']}, {run.settings['encoder']['backend']}": rows
        for run in reversed(runs.get("encoders", []))
        for rows in run.json("curves.json").values()
    }
    plots = {"Base against novel accuracy": figures.base_against_novel(scores)}
    for axis, other in (("shots", "ways"), ("ways", "shots")):
        if some := [score for score in swept if score[other] == scores[0][other]]:
            plots[f"Accuracy by {axis}"] = figures.across(
                some, axis, "h_mean_calibrated", "calibrated H-mean, %"
            )
    plots["Robustness"] = figures.across(
        stressed, "condition", "h_mean_calibrated", "H-mean with the clean bias, %"
    )
    if encoders:
        plots["Pre-training"] = figures.accuracy_curves(
            title, dict(sorted(encoders.items())), min(len(encoders), 3)
        )
    if any(curves.values()):
        plots["Meta-training"] = figures.method_curves(title, dict(reversed(curves.items())))
    plots["Figure 3: transforming one kind of prototype"] = figure3(runs["variants"])
    seen = runs["attention"][0].json("attention.json")
    plots["Attention between classes in protocat (rows attend to columns; new words come last)"] = (
        figures.attention(title, **seen)
    )
    may_show = settings["crops"] or not corpus.about["licensed"]
    return {
        "about": corpus.about,
        "tables": [
            tables.table1(scores),
            tables.table2(gather(runs["ablations"]), settings["ablations"]),
        ],
        "plots": plots,
        "crops": sample_crops(corpus) if may_show else {},
        "confused": main,
        "problems": (corpus.about["skipped"] + corpus.about["flawed"])[:MOST_LISTED],
        "runs": list(
            {run.name: run.manifest.content for group in runs.values() for run in group}.values()
        ),
    } | gaps_to_best(main)


def figure3(variants: list[Result]) -> bytes:
    curves = {}
    for title, runs in grouped(variants).items():
        for side in ("novel", "base"):
            run = next(run for run in runs if run.settings["options"].get("transform") == side)
            curves[f"{title}: {side} rows only"] = run.json("curves.json")["audio-visual"]
    return figures.accuracy_curves("Transforming only novel or only base prototypes", curves, 2)


def grouped(runs: list[Result]) -> dict[str, list[Result]]:
    """By the title of their corpus."""
    groups: dict[str, list[Result]] = {}
    for run in runs:
        groups.setdefault(CORPORA[Path(run.name).parent.name].title, []).append(run)
    return groups


def page(inputs: dict[str, list[Result]], settings: dict[str, Any]) -> str:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=StrictUndefined
    )
    environment.filters["picture"] = lambda png: (
        f"data:image/png;base64,{base64.b64encode(png).decode()}"
    )
    sections = [
        section({role: grouped(runs).get(title, []) for role, runs in inputs.items()}, settings)
        for title in grouped(inputs["shards"])
    ]
    return environment.get_template("report.html").render(sections=sections)
