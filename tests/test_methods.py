"""What must hold for every method in the registry."""

import copy
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from protocat.config import STREAMS, EpisodeShape
from protocat.data.embedding import Embeddings
from protocat.data.episodes import Sampler
from protocat.evaluation import scoring
from protocat.methods import METHODS
from protocat.methods.base import Sizes, TrainingSet, products
from tests.episodes import BOTH, SIZES, batch, episodes, method

every_method = pytest.mark.parametrize("name", METHODS)


def changed(episodes, **changes):
    return {
        s: replace(e, **{k: change(getattr(e, k)) for k, change in changes.items()})
        for s, e in episodes.items()
    }


@every_method
@pytest.mark.parametrize("modality", STREAMS)
@pytest.mark.parametrize(("ways", "shots"), [(1, 1), (4, 3)])
def test_logits_cover_base_and_novel_words(name, modality, ways, shots):
    logits = method(name, STREAMS[modality])(batch(STREAMS[modality], ways=ways, shots=shots))
    assert logits.shape == (2, 6, SIZES.base + ways)
    assert logits.isfinite().all()


@every_method
def test_a_query_does_not_depend_on_other_queries(name):
    model, episodes = method(name), batch()
    assert_close(
        model(changed(episodes, query=lambda query: query[:, 2:3])), model(episodes)[:, 2:3]
    )


@every_method
def test_evaluation_changes_no_state(name):
    model = method(name)
    before, first = copy.deepcopy(model.state_dict()), model(batch())
    model(batch(ways=2, shots=1))
    assert_close(model.state_dict(), before, rtol=0, atol=0)
    assert torch.equal(model(batch()), first)


@every_method
def test_permuting_the_new_words_permutes_their_logits(name):
    model, episodes, order = method(name), batch(shots=1), torch.tensor([2, 0, 1])
    columns = torch.cat([torch.arange(SIZES.base), SIZES.base + order])
    assert_close(
        model(changed(episodes, support=lambda s: s[:, order])), model(episodes)[..., columns]
    )


@every_method
def test_batched_and_cached_evaluation_equals_one_plain_episode_at_a_time(name):
    labels = np.repeat(np.arange(SIZES.base + 4), 4)
    torch.manual_seed(2)
    tables = {s: Embeddings(torch.randn(len(labels), SIZES.frames, SIZES.dim).half()) for s in BOTH}
    draw = Sampler(labels, SIZES.base, EpisodeShape(3, 2, 2), "test").draw(
        5, np.random.default_rng(0)
    )
    model = method(name).float()
    for number, fast in enumerate(scoring.logits_of(model, draw, tables)):
        one = draw[number : number + 1]
        parts = (
            {s: tables[s].read(rows[0]).float() for s in BOTH} for rows in (one.support, one.query)
        )
        plain = changed(scoring.as_batch(one, *parts, "test"), query_ids=lambda ids: None)
        assert_close(fast, model(plain)[0], rtol=1e-3, atol=1e-3)


@every_method
def test_training_reaches_the_embeddings_and_every_parameter(name):
    """Several ranks would hang on a parameter with no gradient."""
    model = method(name).train()
    replaced = torch.tensor([[4, 0, 2], [1, 5, 3]]) if model.role == "generalised" else None
    episodes = changed(batch(role=model.role, replaced=replaced), query=torch.Tensor.requires_grad_)
    model.loss(episodes, torch.tensor([[0, 0, 1, 1, 2, -1]] * 2)).backward()
    assert all(e.query.grad.abs().sum() > 0 for e in episodes.values())
    assert all(
        p.grad is not None and p.grad.isfinite().all()
        for p in model.parameters()
        if p.requires_grad
    )


@pytest.mark.parametrize("name", [name for name in METHODS if METHODS[name].exportable])
@pytest.mark.parametrize("labels", [[], [0, 1, 1, 1, 2, 0]])
def test_exportable_methods_take_no_words_or_uneven_ones(name, labels):
    labels = torch.tensor(labels, dtype=torch.long)
    episodes = changed(batch(), support=lambda s: s[:, : len(labels)], labels=lambda _: labels)
    logits = method(name)(episodes)
    assert logits.shape[-1] == SIZES.base + len(labels.unique())
    assert logits.isfinite().all()


@every_method
@pytest.mark.parametrize("audio", [(5, 12), (1, 4)])
def test_the_streams_may_differ_in_steps_and_width(name, audio):
    sizes = Sizes(SIZES.base, *audio, by_stream={"video": (SIZES.frames, SIZES.dim)})
    model = method(name, sizes=sizes).float()
    labels = torch.arange(sizes.base).repeat(4)
    clips = {s: torch.randn(24, *sizes[s].shape[1:]) for s in BOTH}
    model.start({s: TrainingSet(partial(iter, [clips[s]]), labels) for s in BOTH})
    model.double()
    logits = model({s: episodes(sizes=sizes[s]) for s in BOTH})
    assert logits.shape == (2, 6, SIZES.base + 3) and logits.isfinite().all()
    replaced = torch.tensor([[4, 0, 2], [1, 5, 3]]) if model.role == "generalised" else None
    training = {s: episodes(sizes=sizes[s], role=model.role, replaced=replaced) for s in BOTH}
    training = changed(training, query=torch.Tensor.requires_grad_)
    model.train().loss(training, torch.tensor([[0, 0, 1, 1, 2, -1]] * 2)).backward()
    assert all(e.query.grad.abs().sum() > 0 for e in training.values())
    assert all(p.grad is not None for p in model.parameters() if p.requires_grad)


def test_bootstrapping_joins_streams_of_different_shapes_into_their_fusion():
    sizes = Sizes(SIZES.base, 5, 12, by_stream={"video": (3, 8)})
    model = method("bootstrapped-maml", sizes=sizes)
    both = {stream: episodes(sizes=sizes[stream]) for stream in BOTH}
    weights, query = model.side_by_side(both)
    assert_close(products(query, weights), model(both))
