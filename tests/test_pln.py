import numpy as np
import oracle
import pytest
from sklearn.datasets import load_iris
from sklearn.model_selection import train_test_split

from alnhdl import PLNClassifier
from alnhdl.learn.pln_rule import U, run_epochs


def parity(bits):
    rows = np.arange(1 << bits)[:, None] >> np.arange(bits) & 1
    return rows, rows.sum(1) % 2


@pytest.mark.parametrize("seed", range(10))
def test_four_bit_parity_is_exact(seed):
    estimator = PLNClassifier(random_state=seed).fit(*parity(4))
    assert estimator.converged_
    assert estimator.score(*parity(4)) == 1


def test_eight_bit_parity_is_exact():
    assert PLNClassifier(random_state=0).fit(*parity(8)).score(*parity(8)) == 1


def test_iris():
    train, test, labels, truth = train_test_split(*load_iris(return_X_y=True), random_state=0)
    assert PLNClassifier(tuple_size=2, random_state=0).fit(train, labels).score(test, truth) >= 0.9


def test_contradictory_rows_are_said_not_to_converge(caplog):
    rows, labels = parity(3)
    with caplog.at_level("INFO", "alnhdl"):
        estimator = PLNClassifier(tuple_size=2, epochs=7, random_state=0).fit([*rows, rows[0]], [*labels, 1])
    assert not estimator.converged_
    assert "limit of 7 epochs" in caplog.text


def one_epoch(table, desired, beta=50):
    """Show one node the address 1."""
    tables = np.array([table], np.uint8)
    settled, _, _ = run_epochs(
        np.ones((1, 1), np.uint8), np.array([desired]), 2, beta, 1, 99, tables, tables.copy(), np.inf
    )
    return tables[0].tolist(), settled


def test_the_rule_writes_a_right_guess_and_wipes_a_wrong_entry():
    assert one_epoch([U, U, U, U], 1.0) == ([U, 1, U, U], False)
    assert one_epoch([U, U, U, U], -1.0) == ([U, 0, U, U], False)
    assert one_epoch([0, 0, 1, 1], 1.0) == ([0, U, 1, 1], False)
    assert one_epoch([0, 1, U, 0], 1.0) == ([0, 1, U, 0], True)


@pytest.mark.parametrize("unknown", ["frozen", "lfsr"])
def test_a_remaining_u_is_fixed_or_drawn_and_never_touches_a_learned_row(unknown):
    rows, labels = parity(4)
    estimator = PLNClassifier(tuple_size=4, pyramids=3, unknown=unknown, random_state=0)
    model = estimator.fit(rows[:9], labels[:9]).model_
    assert estimator.converged_
    assert np.array_equal(model.predict(np.tile(rows[:9], (9, 1))), np.tile(labels[:9], 9))
    unseen = model.layout.codes(rows[[15] * 40])
    assert (len(np.unique(model.scores(unseen), axis=0)) > 1) == (unknown == "lfsr")
    assert model.output_words(unseen) == oracle.output_words(model, unseen)
