"""The Python API, on the tiny demo."""

import json
import shutil

import numpy as np
import pytest
from torch.utils.data import DataLoader

from pipeline_steps.api import Corpus, Shards
from protocat.errors import InputError
from tests.voices import examples


@pytest.fixture
def corpus(built, monkeypatch):
    monkeypatch.chdir(built.root)
    return Corpus()


def test_the_docs_examples_run_and_a_model_scores_as_its_run(copy, monkeypatch, capsys):
    copy.snakemake("model")
    monkeypatch.chdir(copy.root)
    for example in examples("python.md", "python"):
        exec(example, {})
    assert capsys.readouterr().out.count("'h_mean'") == 3

    corpus, path = Corpus(), copy / "results/models/demo/model.json"
    card, episodes = json.loads(path.read_text()), corpus.episodes(5)
    logits = corpus.trained(card["method"]).logits(episodes)
    np.testing.assert_allclose(corpus.model(path.parent).logits(episodes), logits, atol=1e-4)
    path.unlink()
    path.write_text(json.dumps(card | {"seen": "other"}))
    with pytest.raises(InputError, match="another corpus or split"):
        corpus.model(path.parent)


def test_a_trained_run_scores_as_in_the_table(corpus, built):
    episodes = corpus.episodes(corpus.settings.episodes)
    for row in built.rows():
        scores = corpus.trained(row["method"], row["modality"]).score(episodes)
        assert scores["h_mean"] == pytest.approx(float(row["h_mean"]), abs=0.01)


def test_a_part_streams_each_of_its_clips_once(corpus, tmp_path):
    streamed = {clip["id"]: clip for clip in corpus.stream("test")}
    assert sorted(streamed) == sorted(clip["id"] for clip in corpus.clips("test"))
    assert next(iter(streamed.values()))["video"].shape == (29, 96, 96)

    shards = Shards(shutil.copytree(corpus.shards.stored.result.folder, tmp_path / "{a,b}: #1"))
    loader = DataLoader(shards.stream(), batch_size=None, num_workers=2, collate_fn=dict)
    assert sorted(clip["id"] for clip in loader) == sorted(shards.stored.column("id"))


def test_an_encoder_that_knows_the_words_scores_full_marks(corpus):
    words = {
        np.sign(np.diff(clip["audio"].astype(int))).tobytes(): corpus.words.index(clip["word"])
        for part in ("train", "test")
        for clip in corpus.stream(part)
    }

    def oracle(sounds):
        marks = [np.sign(np.diff(sound)).astype(int).tobytes() for sound in sounds.cpu().numpy()]
        return sounds.new_tensor(np.eye(len(corpus.words))[[words[mark] for mark in marks]])

    assert corpus.untrained("protonet", audio=oracle).score(corpus.episodes(5))["h_mean"] == 100


def test_what_cannot_be_had_is_explained(corpus):
    with pytest.raises(InputError, match="3 test words, but an episode has 4 ways"):
        corpus.episodes(ways=4)
    with pytest.raises(InputError, match="not made yet.*snakemake --cores all runs"):
        Corpus(seed=7).trained("protocat")
    with pytest.raises(InputError, match="not made yet.*results/runs/demo/split-"):
        Corpus(split=7)
