"""Time warping, against a search of every path."""

import math
from itertools import pairwise, product

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from protocat.methods import dtw

seeds, lengths = st.integers(0, 999), st.integers(1, 5)


def clips(seed, count, steps):
    return torch.randn(count, steps, 9, generator=torch.Generator().manual_seed(seed))


@given(seeds, st.integers(1, 4), st.integers(1, 6))
def test_the_cheapest_path_and_its_gradient_are_those_of_a_full_search(seed, rows, columns):
    table = clips(seed, rows, columns)[..., :1].abs().requires_grad_()
    paths = [
        path
        for path in product(range(columns), repeat=rows)
        if all(0 <= b - a <= dtw.LONGEST_STRIDE for a, b in pairwise(path))
    ]
    wanted = min(table[range(rows), path].sum() for path in paths)
    found = dtw.cheapest_path(table)[0]
    assert_close(found, wanted)
    assert_close(dtw.cheapest_path(table.detach())[0], wanted)
    assert_close(torch.autograd.grad(found, table), torch.autograd.grad(wanted, table))


@given(seeds, lengths, lengths, lengths)
def test_padding_order_and_batching_change_nothing(seed, steps, other_steps, padding):
    a, b = clips(seed, 2, steps), clips(seed + 1, 3, other_steps)
    wanted = dtw.likeness(a, b)
    assert_close(dtw.likeness(*(F.pad(x, (0, 0, 0, padding)) for x in (a, b))), wanted)
    assert_close(dtw.likeness(b, a).T, wanted)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(dtw, "CELLS", 1)
        assert_close(dtw.likeness(a, b), wanted)


def test_pace_and_weightless_steps_do_not_count_but_order_and_extra_words_do():
    word, other = clips(0, 2, 8).split(1)
    pause = other.clone()
    pause[..., -1] = -math.inf
    assert dtw.likeness(word.repeat_interleave(2, dim=1), word) > 0.999
    assert dtw.likeness(torch.cat([pause, word, pause], dim=1), word) > 0.999
    assert dtw.likeness(word.flip(1), word) < 0.5
    assert dtw.likeness(torch.cat([word, other], dim=1), word) < 0.7


@given(seeds, st.integers(1, 4))
def test_each_half_of_a_take_is_found_as_it_would_be_alone(seed, half):
    query, take = clips(seed, 1, 6), clips(seed + 1, 1, 2 * half)
    take[..., -1] = 0  # equal weights
    tables = (dtw.costs(part, query)[0] for part in take.split(half, dim=1))
    alone = [(dtw.cheapest_path(table) / half).log().item() / -dtw.SHARPNESS for table in tables]
    assert dtw.likeness_of_halves(query[0], take).tolist() == pytest.approx(alone, abs=1e-4)
