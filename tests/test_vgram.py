import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_diabetes, load_digits
from sklearn.model_selection import train_test_split

from alnhdl import VGRAMClassifier, VGRAMRegressor
from alnhdl.model import nearest_search

DIGITS = load_digits()
TRAIN, TEST, LABELS, TRUTH = train_test_split(DIGITS.images, DIGITS.target, random_state=0)


@given(seed=st.integers(0, 2**32), words=st.integers(1, 11), samples=st.integers(1, 600))
def test_the_search_finds_the_first_of_the_nearest(seed, words, samples):
    rng = np.random.default_rng(seed)
    stored, queries = (
        rng.integers(0, 8, (count, words), np.uint64) << np.uint64(61) for count in (50, samples)
    )
    distances = np.bitwise_count(queries[:, None] ^ stored).sum(2)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(nearest_search, "_WORDS_A_CALL", 7 * queries.size)
        assert np.array_equal(nearest_search.nearest(queries.T.copy(), stored), distances.argmin(1))


@pytest.mark.parametrize("placement", ["uniform", "gaussian"])
@pytest.mark.parametrize("cells", ["minchinton", "thermometer"])
def test_every_kind_of_synapse_learns_the_digits(cells, placement):
    estimator = VGRAMClassifier(cells=cells, placement=placement, random_state=0).fit(TRAIN, LABELS)
    assert estimator.score(TEST, TRUTH) > 0.95
    assert estimator.score(TRAIN, LABELS) == 1
    assert estimator.model_.training["memory_kib"] <= 340


def test_minchinton_cells_ignore_brightness():
    images = TRAIN.astype(np.uint8)
    estimator = VGRAMClassifier(random_state=0).fit(images, LABELS)
    assert np.array_equal(estimator.predict(3 * images[:99] + 40), estimator.predict(images[:99]))


def test_gaussian_synapses_gather_around_neurons_that_cover_the_image():
    images = np.random.default_rng(0).integers(0, 256, (8, 40, 40, 3), np.uint8)
    model = VGRAMClassifier(nodes=16, synapses=200, radius=2, random_state=0).fit(images, [0, 1] * 4).model_
    y, x, channel = np.unravel_index(model.encoder.fields[model.scorer.pins - 1], (40, 40, 3))
    assert np.allclose([y.std(1), x.std(1)], 2, atol=0.4)
    assert len({(row // 10, column // 10) for row, column in zip(y.mean(1), x.mean(1), strict=True)}) == 16
    assert set(channel.ravel()) == {0, 1, 2}


def test_a_memory_ceiling_keeps_rows_of_every_class():
    model = VGRAMClassifier(memory_kib=7, random_state=0).fit(TRAIN, LABELS).model_
    memory = model.scorer
    assert memory.pins.size * len(memory.values) / 8192 < model.training["memory_kib"] <= 7
    assert np.ptp(memory.values.sum(0)) <= 0.3 * memory.values.sum(0).mean()
    assert np.mean(model.predict(TEST) == TRUTH) > 0.8


def test_regression_averages_the_neurons():
    train, test, targets, truth = train_test_split(*load_diabetes(return_X_y=True), random_state=1)
    assert VGRAMRegressor(random_state=0).fit(train, targets).score(test, truth) > 0.3
    alone = VGRAMRegressor(nodes=1, synapses=500, random_state=0).fit(train, targets)
    assert np.allclose(alone.predict(train), targets, atol=alone.model_.head.scale / 2 + 1e-9)
