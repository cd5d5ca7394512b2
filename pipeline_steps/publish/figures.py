"""Plots, each as the bytes of a picture."""

import io
import warnings
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps, rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from pipeline_steps.publish.scores import Score
from protocat.methods import METHODS

Curves = list[dict[str, float]]


def panels(title: str, columns: int, rows: int = 1) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(11, 3.7 * rows + 0.7), layout="constrained")
    figure.suptitle(title)
    axes = list(figure.subplots(rows, columns, squeeze=False, sharey=True).flat)
    for plot in axes:
        plot.grid(alpha=0.3)
        plot.spines[["top", "right"]].set_visible(False)
    return figure, axes


def png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=100)
    return buffer.getvalue()


def svg(figure: Figure) -> bytes:
    """For a figure that shows users' words. They stay text, so the browser sets any script."""
    buffer = io.BytesIO()
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": ""}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        figure.savefig(buffer, format="svg", metadata={"Date": None})
    return buffer.getvalue()


def with_legend(figure: Figure) -> bytes:
    entries = {
        n: h for plot in figure.axes for h, n in zip(*plot.get_legend_handles_labels(), strict=True)
    }
    if entries:
        figure.legend(
            entries.values(), entries, loc="outside right center", frameon=False, fontsize=8
        )
    return png(figure)


def style(method: str) -> dict[str, Any]:
    """A method looks the same in every plot."""
    number = [*METHODS, method].index(method)
    ours = method.startswith("protocat")
    return {
        "label": method,
        "color": colormaps["tab10"](number % 10),
        "marker": "D" if ours else "os^"[number // 10 % 3],
        "markersize": 4,
        "linewidth": 2 if ours else 1,
    }


def by_modality(
    title: str, modalities: Sequence[str], x: str, y: str
) -> tuple[Figure, dict[str, Axes]]:
    names = list(dict.fromkeys(modalities))
    figure, axes = panels(title, len(names))
    for name, plot in zip(names, axes, strict=True):
        plot.set(title=name, xlabel=x)
    axes[0].set_ylabel(y)
    return figure, dict(zip(names, axes, strict=True))


def base_against_novel(scores: list[Score]) -> bytes:
    modalities = [score["modality"] for score in scores]
    figure, axes = by_modality(
        scores[0]["title"], modalities, "base accuracy, %", "novel accuracy, %"
    )
    for score in scores:
        look: dict[str, Any] = style(score["method"]) | {"linewidth": 0, "markersize": 7}
        axes[score["modality"]].plot(score["base"], score["novel"], **look)
        axes[score["modality"]].set(xlim=(0, 102), ylim=(-2, 102))
    return with_legend(figure)


def across(scores: list[Score], x: str, measure: str, y: str) -> bytes:
    """A line for each method, over shots, ways or conditions."""
    figure, axes = by_modality(scores[0]["title"], [score["modality"] for score in scores], x, y)
    lines = defaultdict(list)
    for score in scores:
        lines[score["modality"], score["method"]].append((str(score[x]), score[measure]))
    for (modality, method), points in lines.items():
        axes[modality].plot(*zip(*points, strict=True), **style(method))
        axes[modality].tick_params("x", labelrotation=90 if x == "condition" else 0)
    return with_legend(figure)


def draw_curve(plot: Axes, curves: Curves, measure: str, **look: Any) -> None:
    plot.plot([row["epoch"] for row in curves], [row[measure] for row in curves], **look)
    plot.xaxis.set_major_locator(MaxNLocator(integer=True))


def method_curves(title: str, curves: Mapping[str, Mapping[str, Curves]]) -> bytes:
    """`curves` is by method, then by modality."""
    modalities = [modality for each in curves.values() for modality in each]
    figure, axes = by_modality(title, modalities, "epoch", "validation H-mean, %")
    for method, each in curves.items():
        for modality, rows in each.items():
            if rows:
                draw_curve(axes[modality], rows, "h_mean", **style(method))
    return with_legend(figure)


def accuracy_curves(title: str, curves: Mapping[str, Curves], columns: int) -> bytes:
    """A panel for each run: base, novel and, where there is one, H-mean accuracy."""
    figure, axes = panels(title, columns, -(-len(curves) // columns))
    for plot, (name, rows) in zip(axes, curves.items(), strict=False):
        for measure, label in {"base": "base", "novel": "novel", "h_mean": "H-mean"}.items():
            if rows and measure in rows[0]:
                draw_curve(plot, rows, measure, label=label, marker=".")
        plot.set(title=name, xlabel="epoch", ylabel="validation accuracy, %")
    return with_legend(figure)


def attention(title: str, words: list[str], new: int, maps: Mapping[str, Any]) -> bytes:
    figure = Figure(figsize=(5.2 * len(maps) + 0.8, 5.6), layout="constrained")
    figure.suptitle(title)
    size = min(8, 280 / len(words))
    for plot, (name, weights) in zip(
        figure.subplots(1, len(maps), squeeze=False).flat, maps.items(), strict=True
    ):
        image = plot.imshow(np.array(weights), cmap="viridis", vmin=0)
        plot.set_title(name)
        plot.set_xticks(range(len(words)), words, rotation=90, fontsize=size, parse_math=False)
        plot.set_yticks(range(len(words)), words, fontsize=size, parse_math=False)
        for draw_line in (plot.axhline, plot.axvline):
            draw_line(len(words) - new - 0.5, color="white", linewidth=0.8)
        figure.colorbar(image, shrink=0.6)
    return svg(figure)
