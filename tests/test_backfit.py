import re
import subprocess
import sys
from functools import partial
from os import environ

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_digits, make_friedman1

import alnhdl
from alnhdl.flow.synthesis import synthesize
from alnhdl.gateware.core import CoreOptions
from alnhdl.gateware.cores import build_core
from alnhdl.learn.backfit.bits import empty_bits, planes_to_rows, take_rows
from alnhdl.learn.backfit.gains import draw_rows
from alnhdl.learn.backfit.histogram import correlate, sort_draws
from alnhdl.netlist.cost import count_luts
from alnhdl.netlist.family import family_named

seeds = st.integers(0, 2**32)
Wisard = partial(alnhdl.WisardClassifier, effort="quick", random_state=0)
Aln = partial(alnhdl.ALNClassifier, effort="quick", random_state=0)


@pytest.fixture(scope="module")
def digits():
    data = load_digits()
    order = np.random.default_rng(0).permutation(len(data.target))
    images, labels = data.images[order].astype(np.uint8), data.target[order]
    return (images[:1400], labels[:1400]), (images[1400:], labels[1400:])


def unpacked(words):
    return np.unpackbits(np.ascontiguousarray(words).view(np.uint8), axis=-1, bitorder="little")


def random_bits(rng, signals, rows):
    bits = empty_bits(signals, rows)
    bits.planes[:] = rng.integers(1 << 64, size=bits.planes.shape, dtype=np.uint64)
    planes_to_rows(*bits, 0, 0, rows)
    return bits, unpacked(bits.planes)[:, :rows]


@given(seeds)
def test_rows_and_planes_hold_the_same_bits(seed):
    rng = np.random.default_rng(seed)
    bits, plain = random_bits(rng, 600, 1024)
    chosen, few = rng.integers(1024, size=512), empty_bits(600, 512)
    take_rows(bits.rows, chosen, *few)
    assert np.array_equal(unpacked(few.planes), plain[:, chosen])
    assert np.array_equal(np.hstack(unpacked(few.rows))[:512].T, plain[:, chosen])


@given(seeds, st.integers(0, 1500), st.sampled_from([1, 2, 16]))
def test_the_histogram_equals_a_plain_count(seed, count, buckets):
    rng = np.random.default_rng(seed)
    bits, plain = random_bits(rng, 512, 512)
    draws, address = (
        rng.integers(1024, size=count, dtype=np.uint32),
        rng.integers(buckets, size=512, dtype=np.uint8),
    )
    ordered, starts, totals = (
        np.empty(count + 200, np.uint32),
        np.empty(buckets + 1, int),
        np.empty(buckets, int),
    )
    agreement = np.empty((buckets, 512), np.int32)
    sort_draws(draws, address, 512, ordered, starts, totals)
    correlate(bits.rows[0], ordered, starts, agreement)
    wishes = (address[draws >> 1] == np.arange(buckets)[:, None]) * np.where(draws & 1, -1, 1)
    assert np.array_equal(totals, wishes.sum(1))
    assert np.array_equal(agreement, wishes @ (2 * plain[:, draws >> 1].T.astype(int) - 1))


@given(seeds, st.integers(1, 3000))
def test_each_row_is_drawn_in_proportion_to_its_gain(seed, count):
    gains = np.random.default_rng(seed).integers(-5000, 5000, 200, dtype=np.int32)
    draws = np.empty(count + 8, np.uint32)
    draws = draws[: draw_rows(gains, int(abs(gains).sum()), count, seed, draws)]
    assert np.array_equal(draws & 1, gains[draws >> 1] < 0)
    assert abs(np.bincount(draws >> 1, minlength=200) - count * abs(gains) / abs(gains).sum()).max() < 1.001


@pytest.mark.parametrize("make", [Wisard, Aln])
def test_digits_are_learned_and_the_held_back_figure_is_honest(make, digits):
    train, test = digits
    classifier = make().fit(*train)
    assert classifier.score(*test) > 0.94
    assert classifier.model_.training["held_back"] == pytest.approx(classifier.score(*test), abs=0.04)


def test_random_labels_get_no_credit_on_held_back_rows():
    rng = np.random.default_rng(0)
    model = Wisard().fit(rng.normal(size=(1000, 5)), rng.integers(2, size=1000)).model_
    assert model.training["held_back"] < 0.6


def test_nodes_and_gates_are_ceilings(digits):
    assert 90 <= len(Wisard(nodes=100).fit(*digits[0]).model_.layers[0]) <= 100
    assert 490 <= Aln(gates=500).fit(*digits[0]).model_.layers[0].gates <= 500
    with pytest.raises(alnhdl.InputError, match="at least 10"):
        Wisard(nodes=3).fit(*digits[0])


@pytest.mark.parametrize("target", ["xc7", "ice40", "ecp5", "gowin"])
@pytest.mark.parametrize("make", [Wisard, Aln])
def test_a_budget_is_filled_and_never_passed(make, target, digits):
    model = make(luts=400, target=target).fit(*digits[0]).model_
    assert 360 <= count_luts(model, family_named(target)) <= 400


@pytest.mark.parametrize("target", ["xc7", "ice40"])
@pytest.mark.parametrize("make", [Wisard, Aln])
def test_an_impossible_budget_names_one_that_works(make, target, digits):
    with pytest.raises(alnhdl.InputError, match="too few") as refusal:
        make(luts=3, target=target).fit(*digits[0])
    least = int(re.findall(r"\d+", str(refusal.value))[-1])
    classifier = make(luts=least, target=target).fit(*digits[0])
    assert count_luts(classifier.model_, family_named(target)) <= least
    assert classifier.score(*digits[1]) > 0.2


@pytest.mark.parametrize("make", [alnhdl.WisardRegressor, alnhdl.ALNRegressor])
def test_regression(make):
    rows, values = make_friedman1(1500, random_state=0)
    regressor = make(luts=400, effort="quick", random_state=0).fit(rows[:1000], values[:1000])
    assert regressor.score(rows[1000:], values[1000:]) > 0.85


def test_several_labels():
    rows = np.random.default_rng(0).normal(size=(1200, 4))
    labels = np.column_stack([rows[:, 0] > rows[:, 1], rows[:, 2] > 1, np.zeros(1200)]).astype(int)
    assert np.mean(Wisard().fit(rows[:900], labels[:900]).predict(rows[900:]) == labels[900:]) > 0.97


def test_a_rare_class_in_a_skewed_column_is_found():
    rng = np.random.default_rng(0)
    rows = rng.lognormal(0, 2, (6000, 3))
    labels = np.where(rows[:, 0] < 0.015, 2, rows[:, 1] > 1)
    answers = Wisard().fit(rows[:4000], labels[:4000]).predict(rows[4000:])
    assert np.mean(answers == labels[4000:]) > 0.99
    assert np.mean(answers[labels[4000:] == 2] == 2) > 0.9


def digests_under(program, **settings):
    done = subprocess.run(
        [sys.executable, "-c", program], env=environ | settings, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert not done.stderr
    return done.stdout.split()


def test_the_number_of_cores_does_not_change_the_model():
    program = """
import alnhdl, sklearn.datasets as sets
for rows, labels in sets.load_wine(return_X_y=True), (sets.load_digits().images, sets.load_digits().target):
    print(alnhdl.WisardClassifier(effort="quick", random_state=1).fit(rows, labels).model_.digest.hex())
"""
    one, three = (digests_under(program, NUMBA_NUM_THREADS=n, OMP_NUM_THREADS=n) for n in "13")
    assert len(one) == 2
    assert one == three


@pytest.mark.parametrize("estimator", ["WisardClassifier(nodes=4", "ALNClassifier(gates=9"])
@pytest.mark.full
def test_plain_python_trains_and_predicts_the_same(estimator):
    program = f"""
import alnhdl, sklearn.datasets as sets
rows, labels = sets.load_iris(return_X_y=True)
classifier = alnhdl.{estimator}, effort="quick", random_state=0).fit(rows, labels)
print(classifier.model_.digest.hex(), *classifier.predict(rows))
"""
    compiled = digests_under(program)
    assert len(set(compiled[1:])) == 3
    assert digests_under(program, NUMBA_DISABLE_JIT="1") == compiled


def test_a_column_of_many_categories_is_learned():
    rng = np.random.default_rng(0)
    kinds = rng.integers(150, size=2500)
    rows, labels = pd.DataFrame({"kind": [f"k{kind}" for kind in kinds]}), rng.integers(2, size=150)[kinds]
    assert Wisard().fit(rows[:2000], labels[:2000]).score(rows[2000:], labels[2000:]) > 0.95


def test_one_telling_column_among_hundreds_is_found():
    rows = np.random.default_rng(0).normal(size=(600, 300))
    labels = rows[:, 7] > 0.3
    assert Wisard().fit(rows[:200], labels[:200]).score(rows[200:], labels[200:]) > 0.93


def test_images_are_also_learned_unsmoothed():
    labels = np.arange(300) % 2
    images = np.random.default_rng(0).integers(128, size=(300, 16, 16, 3), dtype=np.uint8)
    images[labels == 1, 4:9, 4:9, 1] += 100
    assert Wisard().fit(images[:200], labels[:200]).score(images[200:], labels[200:]) > 0.95


def test_one_wild_target_does_not_flatten_the_rest():
    rows = np.random.default_rng(0).normal(size=(700, 3))
    values = np.where(np.arange(700) == 3, 1e6, rows[:, 0])
    regressor = alnhdl.WisardRegressor(effort="quick", random_state=0).fit(rows[:500], values[:500])
    assert regressor.score(rows[500:], values[500:]) > 0.85


@pytest.mark.full
def test_a_budget_holds_with_the_front_end_of_a_very_wide_row():
    rng, labels = np.random.default_rng(0), np.arange(120) % 3
    images = rng.integers(160, size=(120, 96, 96), dtype=np.uint8)
    for label in range(3):
        images[labels == label, 32 * label : 32 * label + 32] += 30
    model = Wisard(luts=150, target="ice40").fit(images, labels).model_
    size = synthesize(build_core(model, CoreOptions(family=family_named("ice40")))).luts
    assert size == model.training["luts"] <= 150
