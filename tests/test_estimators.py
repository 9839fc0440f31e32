import pickle
from dataclasses import fields

import joblib
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_digits, load_iris, make_classification, make_multilabel_classification
from sklearn.metrics import f1_score, log_loss, recall_score
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import alnhdl
from alnhdl import (
    ALNClassifier,
    ALNRegressor,
    PLNClassifier,
    VGRAMClassifier,
    VGRAMRegressor,
    WisardClassifier,
    WisardClustering,
    WisardRegressor,
    sweep,
)
from alnhdl.estimators.recipe import Recipe
from alnhdl.learn.trainers import TRAINERS
from alnhdl.netlist.cost import count_luts
from alnhdl.netlist.family import family_named

ESTIMATORS = (
    WisardClassifier, WisardRegressor, WisardClustering, ALNClassifier, ALNRegressor, PLNClassifier,
    VGRAMClassifier, VGRAMRegressor,
)  # fmt: skip
IRIS = load_iris(return_X_y=True)


def one_pass(**settings):
    return WisardClassifier(trainer="one-pass", random_state=0, **settings)


def full(estimator):
    return pytest.param(estimator, marks=pytest.mark.full)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize(
    "estimator",
    [
        one_pass(tuple_size=12),
        WisardRegressor(trainer="one-pass", tuple_size=12),
        WisardClustering(tuple_size=12),
        VGRAMClassifier(synapses=32),
        VGRAMRegressor(synapses=32),
        *(full(kind()) for kind in ESTIMATORS),
        full(ALNClassifier(trainer="adaptive", effort="quick")),
        full(ALNRegressor(trainer="adaptive", effort="quick")),
    ],
    ids=repr,
)
def test_scikit_learn_s_own_checks(estimator):
    why = "a weight is not a repeated row: it neither moves thresholds nor changes which rows are held back"
    excepted = {f"check_sample_weight_equivalence_on_{kind}_data": why for kind in ("dense", "sparse")}
    results = check_estimator(estimator, expected_failed_checks=excepted)
    assert sum(result["status"] == "passed" for result in results) > 35


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_the_parameters_are_the_recipe_s_and_the_trainers_settings(kind):
    tasks = {"classifier": {"classify", "multilabel"}, "regressor": {"regress"}, "clusterer": {"cluster"}}
    own = tasks[kind().__sklearn_tags__().estimator_type]
    settings = {
        name for each in TRAINERS if each.model == kind.kind and own & {*each.tasks} for name in each.settings
    }
    assert kind().get_params().keys() - {field.name for field in fields(Recipe)} == settings


@pytest.mark.parametrize(
    "estimator",
    [WisardClassifier(), ALNClassifier(), one_pass(), PLNClassifier(), VGRAMClassifier()],
    ids=repr,
)
def test_a_frame_with_text_and_gaps_goes_in_and_the_saved_model_agrees(estimator, tmp_path):
    frame, labels = load_iris(return_X_y=True, as_frame=True)
    frame["size"] = pd.cut(frame["petal length (cm)"], 3, labels=["small", "medium", "large"]).astype(str)
    frame.iloc[::9, 0] = np.nan
    names = labels.map(dict(enumerate(["setosa", "versicolor", "virginica"])))
    fitted = clone(estimator).set_params(effort="quick", random_state=0).fit(frame, names)
    answers = fitted.predict(frame)
    assert np.mean(answers == names) > 0.9
    assert list(fitted.feature_names_in_) == list(frame)
    assert list(fitted.predict(frame[frame.columns[::-1]])) == list(answers)
    assert list(fitted.classes_[fitted.predict_proba(frame).argmax(1)]) == list(answers)
    assert list(pickle.loads(pickle.dumps(fitted)).predict(frame)) == list(answers)
    fitted.model_.save(tmp_path / "iris.aln")
    assert list(alnhdl.load(tmp_path / "iris.aln").predict(frame)) == list(answers)


@pytest.mark.parametrize("estimator", [one_pass(), VGRAMClassifier(random_state=0)], ids=repr)
def test_image_stacks_and_calibrated_probabilities(estimator):
    digits = load_digits()
    train, test, labels, truth = train_test_split(digits.images, digits.target, random_state=0)
    fitted = clone(estimator).fit(train, labels)
    assert fitted.model_.layout.image_shape == (8, 8)
    assert fitted.score(test, truth) > 0.93
    assert log_loss(truth, fitted.predict_proba(test)) < 0.3


@pytest.mark.parametrize(
    "estimator", [WisardClassifier(), ALNClassifier(), one_pass(), VGRAMClassifier()], ids=repr
)
def test_several_labels_from_a_sparse_matrix(estimator):
    rows, labels = make_multilabel_classification(600, n_classes=4, length=200, random_state=0)
    fitted = clone(estimator).set_params(effort="quick", random_state=0)
    fitted.fit(sparse.csr_array(rows[:400]), labels[:400])
    answers = fitted.predict(rows[400:])
    assert f1_score(labels[400:], answers, average="micro") > 0.75
    assert np.array_equal(fitted.predict_proba(rows[400:]) > 0.5, answers)


@pytest.mark.parametrize(
    "estimator", [WisardClassifier(), one_pass(tuple_size=4), VGRAMClassifier()], ids=repr
)
def test_weights_move_answers_toward_a_rare_class(estimator):
    rows, labels = make_classification(1500, 6, weights=[0.9], class_sep=0.5, random_state=0)
    estimator = clone(estimator).set_params(effort="quick", random_state=0)

    def recall(sample_weight=None, **settings):
        fitted = clone(estimator).set_params(**settings).fit(rows[:900], labels[:900], sample_weight)
        return recall_score(labels[900:], fitted.predict(rows[900:]))

    assert recall(class_weight="balanced") > recall() + 0.1
    assert recall(class_weight={1: 9}) == recall(np.where(labels[:900], 9, 1))


def test_a_grid_search_over_a_pipeline():
    grid = {"wisardclassifier__tuple_size": np.array([1, 12]), "wisardclassifier__bleach": [1]}
    search = GridSearchCV(make_pipeline(StandardScaler(), one_pass()), grid, cv=3).fit(*IRIS)
    assert search.best_params_["wisardclassifier__tuple_size"] == 12


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"trainer": "gradient"}, "no trainer 'gradient'"),
        ({"effort": "huge"}, "effort cannot be 'huge'"),
        ({"target": "ice41"}, "no FPGA family 'ice41'"),
        ({"board": "breadboard"}, "no board 'breadboard'"),
        ({"board": "icestick", "target": "ice40"}, "not both"),
        ({"luts": 0}, "luts cannot be 0"),
        ({"luts": 3}, "too few: the smallest"),
        ({"luts": 300, "tuple_size": 20}, "nodes that fit a LUT"),
        ({"tuple_size": 65}, "tuple_size cannot be 65"),
        ({"tuple_size": 2.5}, "tuple_size cannot be 2.5"),
        ({"nodes": 2}, "each needs one"),
        ({"entries": 1000}, "power of two"),
        ({"entries": 1024, "nodes": 300, "tuple_size": 20, "memory_kib": 1}, "past memory_kib"),
        ({"trainer": "backfit", "bleach": 2}, "has no setting 'bleach'"),
        ({"class_weight": {7: 2}}, "class that the data does not have"),
    ],
)
def test_a_bad_parameter_is_named(settings, message):
    with pytest.raises(alnhdl.InputError, match=message):
        one_pass().set_params(**settings).fit(*IRIS)


@pytest.mark.parametrize("target", ["ice40", "xc7"])
@pytest.mark.parametrize(
    ("estimator", "accuracy"),
    [(one_pass(), 0.85), (PLNClassifier(), 0.85), (VGRAMClassifier(), 0.7)],  # it has room for ten rows
    ids=repr,
)
def test_a_budget_is_kept_and_used(estimator, accuracy, target):
    fitted = clone(estimator).set_params(luts=200, target=target, effort="quick", random_state=0).fit(*IRIS)
    assert 100 < fitted.model_.training["luts"] == count_luts(fitted.model_, family_named(target)) <= 200
    assert fitted.score(*IRIS) > accuracy


def test_a_trainer_that_overshoots_its_budget_is_caught():
    large = one_pass(luts=200).fit(*IRIS)
    problem = large._problem(Recipe(), *IRIS, None)
    with pytest.raises(alnhdl.CheckFailed, match="past the budget of 50"):
        Recipe(luts=50).train(problem, lambda problem, job: large.model_)


def swept(**options):
    best = sweep(one_pass(), *IRIS, luts=[40, 120], seeds=range(3), **options)
    return {luts: fitted.model_ for luts, fitted in best.items()}


def test_a_sweep_keeps_the_best_seed_of_each_budget():
    for luts, model in swept().items():
        seeds = [one_pass(luts=luts).set_params(random_state=seed).fit(*IRIS) for seed in range(3)]
        assert model.training["luts"] <= luts
        assert model.training["held_back"] == max(each.model_.training["held_back"] for each in seeds)


@pytest.mark.full
def test_searches_spread_over_a_dask_cluster_unchanged():
    from distributed import Client, LocalCluster, get_task_stream

    def searched():
        search = GridSearchCV(one_pass(), {"luts": [40, 120], "random_state": [0, 1]}, cv=2, n_jobs=-1)
        return [model.digest for model in swept(n_jobs=-1).values()], search.fit(*IRIS).best_score_

    with joblib.parallel_config("sequential"):
        here = searched()
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with cluster, Client(cluster), get_task_stream() as tasks, joblib.parallel_config("dask"):
        assert searched() == here
    assert len({task["worker"] for task in tasks.data}) == 2
