"""Plots. A few methods have a colour each, and the rest are drawn in grey behind them."""

import io
import warnings
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from pipeline_steps.publish.scores import Score, leading
from protocat.config import CONDITIONS, STREAMS

# Words and names are users' text: never a formula, and left for the browser to set in any script.
rcParams.update({"text.parse_math": False, "svg.fonttype": "none", "svg.hashsalt": ""})
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#000000")  # safe for the colour-blind
MARKERS = "os^vD"
OTHERS = "other methods"
SLANTED: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
Curves = list[dict[str, float]]


def svg(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        figure.savefig(buffer, format="svg", metadata={"Date": None})
    return buffer.getvalue()


def panels(title: str, columns: int, rows: int = 1) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(min(11, 4 + 3.5 * columns), 3.3 * rows + 0.7), layout="constrained")
    figure.suptitle(title)
    axes = list(figure.subplots(rows, columns, squeeze=False, sharey=True).flat)
    for plot in axes:
        plot.grid(alpha=0.3)
        plot.spines[["top", "right"]].set_visible(False)
    return figure, axes


def with_legend(figure: Figure) -> Figure:
    """What is drawn on top is listed first."""
    lines = sorted((line for plot in figure.axes for line in plot.lines), key=lambda x: -x.zorder)
    if entries := {str(line.get_label()): line for line in lines}:
        figure.legend(entries.values(), entries, loc="outside right center", frameon=False)
    return figure


def style(method: str, ranking: list[str]) -> dict[str, Any]:
    """A method looks the same in every plot. `ranking` has the methods, best first."""
    if method not in (leaders := leading(ranking)):
        return {"label": OTHERS, "color": "#b8bec6", "linewidth": 0.8, "marker": ".", "ms": 3}
    place = leaders.index(method)
    look = {"label": method, "color": COLOURS[place], "marker": MARKERS[place], "ms": 5}
    return look | {"linewidth": 1.8, "zorder": 10 - place}


def by_modality(
    title: str, modalities: Sequence[str], x: str, y: str
) -> tuple[Figure, dict[str, Axes]]:
    names = list(dict.fromkeys(modalities))
    figure, axes = panels(title, len(names))
    for name, plot in zip(names, axes, strict=True):
        plot.set(title=name, xlabel=x)
    axes[0].set_ylabel(y)
    return figure, dict(zip(names, axes, strict=True))


def base_against_novel(scores: list[Score], ranking: list[str]) -> Figure:
    modalities = [score["modality"] for score in scores]
    figure, axes = by_modality(
        scores[0]["title"], modalities, "base accuracy, %", "novel accuracy, %"
    )
    for score in scores:
        look: dict[str, Any] = style(score["method"], ranking) | {"linewidth": 0, "ms": 8}
        axes[score["modality"]].plot(score["base"], score["novel"], **look)
        axes[score["modality"]].set(xlim=(-3, 103), ylim=(-3, 103))
    return with_legend(figure)


def across(scores: list[Score], x: str, ranking: list[str]) -> Figure:
    """A line for each method, over shots or ways."""
    modalities = [score["modality"] for score in scores]
    figure, axes = by_modality(scores[0]["title"], modalities, x, "calibrated H-mean, %")
    lines = defaultdict(list)
    for s in scores:
        lines[s["modality"], s["method"]].append((str(s[x]), s["h_mean_calibrated"]))
    for (modality, method), points in lines.items():
        axes[modality].plot(*zip(*points, strict=True), **style(method, ranking))
    return with_legend(figure)


def conditions(scores: list[Score], ranking: list[str]) -> Figure:
    """A heat map of methods by conditions. A modality shows only those that can touch it."""
    cells: dict[str, Any] = defaultdict(lambda: defaultdict(dict))
    for s in scores:
        cells[s["modality"]][s["condition"]][s["method"]] = s["h_mean_calibrated"]
    shown = {
        modality: [c for c in each if CONDITIONS[c].stream in (None, *STREAMS[modality])] or [*each]
        for modality, each in cells.items()
    }
    widths = list(map(len, shown.values()))
    size = (min(11, 4 + 0.5 * sum(widths)), 2 + 0.28 * len(ranking))
    figure = Figure(figsize=size, layout="constrained")
    figure.suptitle(f"{scores[0]['title']}: H-mean with the clean bias, %")
    axes = figure.subplots(1, len(shown), squeeze=False, sharey=True, width_ratios=widths)[0]
    for plot, (modality, names) in zip(axes, shown.items(), strict=True):
        values = np.array([[cells[modality][name][method] for name in names] for method in ranking])
        plot.pcolormesh(values, cmap="YlGnBu", vmin=0, vmax=100, edgecolors="white", linewidth=0.5)
        for (row, column), value in np.ndenumerate(values):
            look = {"ha": "center", "va": "center", "color": "white" if value > 55 else "black"}
            plot.text(column + 0.5, row + 0.5, f"{value:.0f}", fontsize=9, **look)
        plot.set(title=modality, ylim=(len(ranking), 0), frame_on=False)
        plot.set_xticks(np.arange(len(names)) + 0.5, names, **SLANTED)
        plot.tick_params(length=0)
    axes[0].set_yticks(np.arange(len(ranking)) + 0.5, ranking)
    for label in axes[0].get_yticklabels():
        label.set_fontweight("bold" if label.get_text() in leading(ranking) else "normal")
    return figure


def draw_curve(plot: Axes, curves: Curves, measure: str, **look: Any) -> None:
    plot.plot([row["epoch"] for row in curves], [row[measure] for row in curves], **look)
    plot.xaxis.set_major_locator(MaxNLocator(integer=True))


def method_curves(
    title: str, curves: Mapping[str, Mapping[str, Curves]], ranking: list[str]
) -> Figure:
    """`curves` is by method, then by modality."""
    modalities = [modality for each in curves.values() for modality in each]
    figure, axes = by_modality(title, modalities, "epoch", "validation H-mean, %")
    for method, each in curves.items():
        for modality, rows in each.items():
            if rows:
                look = style(method, ranking) | {"markevery": len(rows) // 10 + 1}
                draw_curve(axes[modality], rows, "h_mean", **look)
    return with_legend(figure)


def accuracy_curves(title: str, curves: Mapping[str, Curves], columns: int) -> Figure:
    """A panel for each run: base, novel and, where there is one, H-mean accuracy."""
    figure, axes = panels(title, columns, -(-len(curves) // columns))
    for plot, (name, rows) in zip(axes, curves.items(), strict=False):
        for measure, label in {"base": "base", "novel": "novel", "h_mean": "H-mean"}.items():
            if rows and measure in rows[0]:
                draw_curve(plot, rows, measure, label=label, marker=".")
        plot.set(title=name, xlabel="epoch", ylabel="validation accuracy, %")
    for plot in axes[len(curves) :]:
        plot.set_visible(False)
    return with_legend(figure)


def attention(title: str, words: list[str], new: int, maps: Mapping[str, Any]) -> Figure:
    figure = Figure(figsize=(5.2 * len(maps) + 0.8, 5.6), layout="constrained")
    figure.suptitle(title)
    size = min(8, 280 / len(words))
    # Anchored at its end, a word stays clear of the plot however wide the browser sets it.
    upright: dict[str, Any] = SLANTED | {"rotation": 90, "va": "center"}
    for plot, (name, weights) in zip(
        figure.subplots(1, len(maps), squeeze=False).flat, maps.items(), strict=True
    ):
        image = plot.imshow(np.array(weights), cmap="viridis", vmin=0)
        plot.set_title(name)
        plot.set_xticks(range(len(words)), words, fontsize=size, **upright)
        plot.set_yticks(range(len(words)), words, fontsize=size)
        for draw_line in (plot.axhline, plot.axvline):
            draw_line(len(words) - new - 0.5, color="white", linewidth=0.8)
        figure.colorbar(image, shrink=0.6)
    return figure
