import shlex
import subprocess
import sys
import tomllib
from contextlib import chdir

import numpy as np
import pytest
from scipy import stats
from snakemake.cli import parse_config

from pipeline_steps.cli.compare import entries
from pipeline_steps.publish.comparison import gap, pairing
from pipeline_steps.publish.scores import Score
from tests.commands import protocat
from tests.projects import ROOT


def repeats(values, first_seed=0):
    about = {"corpus": "grid", "split": 0, "test_draw": ""}
    return Score([about | {"seed": first_seed + n, "h_mean": v} for n, v in enumerate(values)], [])


@pytest.mark.parametrize(
    ("first_seed", "kind", "oracle"),
    [
        (0, "paired over repeats", stats.ttest_rel),
        (1, "unpaired", lambda b, a: stats.ttest_ind(b, a, equal_var=False)),
    ],
)
def test_repeats_are_paired_only_with_the_same_seeds(first_seed, kind, oracle):
    a, b = [60.0, 70, 83], [62.0, 71, 99]
    pair = repeats(a), repeats(b, first_seed)
    first, second, width = gap(pair, "test", "h_mean")
    assert pairing(pair, "test") == kind
    assert second - first + np.array([-width, width]) == pytest.approx(
        list(oracle(b, a).confidence_interval())
    )


def test_settings_are_read_as_snakemake_reads_them():
    config = entries("shots=2 meta.epochs=3 meta={ways: 2} sweep.shots=1,2 methods=[feat, gru]")
    assert parse_config(config) == {
        "shots": 2,
        "meta": {"epochs": "3", "ways": "2"},
        "sweep": {"shots": "1,2"},
        "methods": ["feat", "gru"],
    }


def test_two_methods_are_paired_as_in_the_table_of_differences(built):
    with chdir(built.root):
        printed = protocat("compare", "methods=protonet", "methods=protocat")
        assert "NAME=VALUE" in protocat("compare", "", "shots", fails=True)
    validation, test = printed.split("Test:")
    assert "Validation:" in validation
    assert "unpaired" not in printed
    for row in built.rows("results/differences.csv"):
        if row["method"] == "protocat":
            cell = f"{float(row['h_mean']):+.2f} ± {row['h_mean_ci95']}"
            assert cell in test
            assert cell not in validation


def test_missing_runs_are_named_and_other_episodes_are_unpaired(copy):
    copy.set(methods=["protonet"])
    table = copy.rows()
    with chdir(copy.root):
        error = protocat("compare", "", "shots=2 sweep.episodes=3", fails=True)
        copy.run(*shlex.split(error.splitlines()[-1]))
        printed = protocat("compare", "", "shots=2 sweep.episodes=3")
        assert (printed.count("  unpaired"), printed.count("paired over")) == (6, 0)
        copy.make("runs", calibration_episodes=7)
        validation, test = protocat("compare", "", "calibration_episodes=7").split("Test:")
    assert (validation.count("  unpaired"), test.count("  paired over episodes")) == (3, 3)
    assert copy.rows() == table


def test_the_version_is_printed_with_no_heavy_import():
    command = [sys.executable, "-X", "importtime", "-m", "pipeline_steps.cli", "--version"]
    done = subprocess.run(command, capture_output=True, text=True, check=True, cwd=ROOT)
    release = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.stdout == f"protocat {release}\n"
    assert "typer" in imported
    assert not imported & {"torch", "numpy", "snakemake", "scipy"}
