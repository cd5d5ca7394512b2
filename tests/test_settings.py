import pytest

from pipeline_steps.params import PRESETS, load
from protocat.errors import InputError


def loaded(tmp_path, content, **overrides):
    (path := tmp_path / "params.yaml").write_bytes(
        content if isinstance(content, bytes) else content.encode()
    )
    return load(overrides, path)


@pytest.mark.parametrize("name", [path.stem for path in PRESETS.glob("*.yaml")])
def test_every_preset_is_valid(tmp_path, name):
    assert loaded(tmp_path, f"preset: {name}").preset == name


def test_config_overrides_params_which_overrides_the_preset(tmp_path):
    settings = loaded(
        tmp_path,
        "preset: grid\nways:\nshots: 2\nmeta: {epochs: 3, rate: 1e-2}",
        meta={"epochs": "4"},
    )
    assert (settings.queries, settings.ways, settings.shots) == (8, 5, 2)
    assert (settings.meta.epochs, settings.meta.rate, settings.meta.batch) == (4, 0.01, 1)


def test_a_file_from_windows_and_a_list_typed_with_commas_read_the_same(tmp_path):
    clean = loaded(tmp_path, "shots: 2\nmethods: [protonet, feat]\n")
    assert loaded(tmp_path, b"\xef\xbb\xbfshots: 2 \r\nmethods: protonet, feat\r\n") == clean
    assert loaded(tmp_path, "shots: 2\nmethods: [protonet, feat]\n".encode("utf-16")) == clean


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("shot: 2", "shot: unknown setting: did you mean 'shots'"),
        ("meta: {epoch: 2}", "meta.epoch: unknown setting: did you mean 'epochs'"),
        ("overrides: {feat: {head_rat: 2}}", "did you mean 'head_rate'"),
        ("methods: [Proto-CAT]", "did you mean 'protocat'"),
        ("preset: gird", "did you mean 'grid'"),
        ("shots: 0", "shots: .*greater than 0"),
        ("pretrain: {batch: 0}", "pretrain.batch: .*greater than or equal to 1"),
        ("seed: 1\npretrain: {epochs:0}", "line 2: pretrain.epochs: put a space after the colon"),
        ("lrw1000: {by_track:true}", "line 1: lrw1000.by_track: put a space"),
        ("overrides:\n  feat: {epochs:1}", "line 2: overrides.feat.epochs: put a space"),
        ("overrides:\n  faet:\n", "line 2: overrides.faet: .*did you mean 'feat'"),
        ("seed: 1\nepisode:\n", "line 2: episode: unknown setting"),
        ("meta:\n  rate: 1\n  epoch:\n", "line 3: meta.epoch: unknown setting"),
        ("seed: 1\nepisodes: 10.000", "line 2: episodes: write a whole number"),
        ("sweep:\n  ways: [2, '1.000']", "line 2: sweep.ways.1: write a whole number"),
        ("sweep: {episodes: 1,000}", "line 1: sweep.0: unknown setting"),
        ("episodes: 10,000", "line 1: episodes: .*valid integer"),
        ("shots: true", "line 1: shots: expected a number"),
        ("queries: 1000000", "line 1: queries: .*less than or equal to 1000"),
        ("video: {stem: logmel}", "`stem` is a setting of `audio` alone"),
        ("shots: 1\nshots: 2", 'params.yaml, line 2: found duplicate key "shots"'),
        ("shots: 1\n\tways: 2", "params.yaml, line 2"),
        ("shots=2", "expected lines of the form"),
    ],
)
def test_a_wrong_setting_is_named(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        loaded(tmp_path, content)


@pytest.mark.parametrize(
    "content", ["lrw: {password: hunter2}", "lrw: {url: 'https://me:hunter2@example.org'}"]
)
def test_a_password_in_the_settings_is_refused_without_being_shown(tmp_path, content):
    with pytest.raises(InputError) as refusal:
        loaded(tmp_path, content)
    assert "hunter2" not in str(refusal.value)


def test_a_mistake_on_the_command_line_is_not_blamed_on_the_file(tmp_path):
    with pytest.raises(InputError, match="^--config: episodes: write a whole number"):
        loaded(tmp_path, "episodes: 50", episodes=10.0)
    with pytest.raises(InputError, match="^--config: meta.epochs: put a space"):
        loaded(tmp_path, "meta: {epochs: 2}", meta={"epochs:3": ""})


def test_numbers_that_can_be_read_in_one_way_only_are_taken(tmp_path):
    settings = loaded(
        tmp_path, "episodes: 1e4\nshots: 2.0\ncalibration_episodes: 1_000\ncrop: 1.000"
    )
    assert (settings.episodes, settings.shots, settings.calibration_episodes) == (10_000, 2, 1000)


def test_the_order_of_the_modalities_changes_nothing(tmp_path):
    one, other = (loaded(tmp_path, f"modalities: [{m}]") for m in ("audio, video", "video, audio"))
    assert one == other
