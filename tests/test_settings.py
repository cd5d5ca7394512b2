import pytest

from pipeline_steps.settings import PRESETS, load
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
        ("video: {hidden: 8}", "must be equal"),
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
